//! The syntax of a CronJob's schedule, as its controller reads it.

const DESCRIPTORS: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const DAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const DURATION_UNITS: [&str; 8] = ["ns", "us", "µs", "μs", "ms", "s", "m", "h"];

struct Bounds {
    least: i64,
    most: i64,
    /// For the numbers from `least` on.
    names: &'static [&'static str],
}

const FIELDS: [Bounds; 5] = [
    Bounds { least: 0, most: 59, names: &[] },
    Bounds { least: 0, most: 23, names: &[] },
    Bounds { least: 1, most: 31, names: &[] },
    Bounds { least: 1, most: 12, names: &MONTHS },
    Bounds { least: 0, most: 6, names: &DAYS },
];

pub(super) fn check(schedule: &str) -> Result<(), String> {
    let schedule = match schedule.split_once(' ') {
        Some((zone, rest)) if zone.starts_with("TZ=") || zone.starts_with("CRON_TZ=") => rest.trim(),
        _ => schedule,
    };
    match schedule.strip_prefix("@every ") {
        Some(period) if is_duration(period) => Ok(()),
        Some(_) => Err(format!("failed to parse duration {schedule}")),
        None if DESCRIPTORS.contains(&schedule) => Ok(()),
        None if schedule.starts_with('@') => Err(format!("unrecognized descriptor: {schedule}")),
        None => match schedule.split_whitespace().collect::<Vec<_>>() {
            fields if fields.len() == FIELDS.len() => fields.iter().zip(&FIELDS).try_for_each(|(field, bounds)| {
                field.split(',').filter(|range| !range.is_empty()).try_for_each(|range| check_range(range, bounds))
            }),
            fields => Err(format!("expected exactly 5 fields, found {}: [{}]", fields.len(), fields.join(" "))),
        },
    }
}

fn check_range(expression: &str, bounds: &Bounds) -> Result<(), String> {
    let Bounds { least, most, names } = *bounds;
    let named = |text: &str| match names.iter().zip(least..).find(|(name, _)| name.eq_ignore_ascii_case(text)) {
        Some((_, value)) => Ok(value),
        None => number(text),
    };
    let (range, step) = expression.split_once('/').map_or((expression, None), |(range, step)| (range, Some(step)));
    let (start, end) = match range.split('-').collect::<Vec<_>>()[..] {
        ["*" | "?", ..] => (least, most),
        [only] => (named(only)?, if step.is_some() { most } else { named(only)? }),
        [start, end] => (named(start)?, named(end)?),
        _ => return Err(format!("too many hyphens: {expression}")),
    };
    let step = match step {
        Some(step) if step.contains('/') => return Err(format!("too many slashes: {expression}")),
        step => step.map_or(Ok(1), number)?,
    };
    let fault = match () {
        () if start < least => format!("beginning of range ({start}) below minimum ({least})"),
        () if end > most => format!("end of range ({end}) above maximum ({most})"),
        () if start > end => format!("beginning of range ({start}) beyond end of range ({end})"),
        () if step == 0 => "step of range should be a positive number".into(),
        () => return Ok(()),
    };
    Err(format!("{fault}: {expression}"))
}

fn number(text: &str) -> Result<i64, String> {
    match text.parse() {
        Ok(value @ 0..) => Ok(value),
        Ok(value) => Err(format!("negative number ({value}) not allowed: {text}")),
        Err(_) => Err(format!("failed to parse int from {text}: strconv.Atoi: parsing {text:?}: invalid syntax")),
    }
}

/// As Go writes one, such as `1h30m`.
fn is_duration(text: &str) -> bool {
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut amounts = text.split(|c| !is_numeric(c)).filter(|amount| !amount.is_empty());
    let mut units = text.split(is_numeric).filter(|unit| !unit.is_empty());
    text == "0"
        || text.starts_with(is_numeric)
            && !text.ends_with(is_numeric)
            && amounts.all(|amount| amount.parse::<f64>().is_ok())
            && units.all(|unit| DURATION_UNITS.contains(&unit))
}
