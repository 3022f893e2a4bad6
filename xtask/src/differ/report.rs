//! The text that a run prints.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use anyhow::Result;

use super::{
    explore::Findings,
    kinds::Kind,
    pair::{Case, Pair},
    places::FieldId,
    shrink::shrink,
};

#[derive(Clone, Copy)]
pub struct Agreement {
    agreed: usize,
    compared: usize,
}

impl Agreement {
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Findings<'a>>) -> Self {
        findings.into_iter().fold(Self { agreed: 0, compared: 0 }, |sum, each| Self {
            agreed: sum.agreed + each.compared - each.disagreements.len(),
            compared: sum.compared + each.compared,
        })
    }

    pub fn percent(self) -> f64 {
        percent(self.agreed, self.compared)
    }
}

impl fmt::Display for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} objects ({:.1}%)", self.agreed, self.compared, self.percent())
    }
}

/// Rounded down to a tenth, so that 100 means all.
fn percent(part: usize, whole: usize) -> f64 {
    (part * 1000 / whole.max(1)) as f64 / 10.0
}

/// Every group of differences, the first `shown` of them with a shrunk example.
pub async fn differences(pair: &Pair<'_>, findings: &[Findings<'_>], shown: usize) -> Result<String> {
    let mut groups = BTreeMap::<&str, Vec<(&Kind, &Case)>>::new();
    for Findings { kind, disagreements, .. } in findings {
        for (case, differences) in disagreements {
            for group in differences.iter().map(|difference| difference.group.as_str()).collect::<BTreeSet<_>>() {
                groups.entry(group).or_default().push((kind, case));
            }
        }
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, cases)| Reverse(cases.len()));

    let mut text = String::new();
    for (rank, (group, cases)) in groups.iter().enumerate() {
        let mut kinds: Vec<_> = cases.iter().map(|(kind, _)| kind.label.as_str()).collect();
        kinds.dedup();
        text += &format!("{} x {group} [{:.100}]\n", cases.len(), kinds.join(", "));
        let simplest = cases.iter().min_by_key(|(_, case)| (case.patch.is_some(), case.object.to_string().len()));
        if let Some(&(kind, case)) = simplest.filter(|_| rank < shown) {
            text += &example(pair, kind, case, group).await?;
        }
    }
    Ok(if text.is_empty() { text } else { text + "\n" })
}

async fn example(pair: &Pair<'_>, kind: &Kind, case: &Case, group: &str) -> Result<String> {
    let (case, answers) = shrink(pair, kind, case.clone(), group).await?;
    let mut text = format!("    create: {}\n", case.object);
    if let Some(patch) = &case.patch {
        text += &format!("    then merge into its {}: {patch}\n", case.subresource.unwrap_or("main resource"));
    }
    let difference = answers.differences.iter().find(|difference| difference.group == group);
    text += &match difference.map(|difference| &difference.detail) {
        Some(Some(detail)) => format!("    {detail}\n\n"),
        Some(None) => format!("    Coracle: {}\n    reference: {}\n\n", answers.coracle, answers.reference),
        None => "    It did not happen a second time.\n\n".into(),
    };
    Ok(text)
}

/// A Markdown table, with a row for each kind.
pub fn table(findings: &[Findings<'_>]) -> String {
    let line = |[kind, rest @ ..]: [&str; 8]| format!("| {kind:41} |{}\n", rest.map(|c| format!(" {c:>8} |")).concat());
    let row = |label: &str, findings: &[&Findings<'_>]| {
        let sum = |count: fn(&Findings<'_>) -> usize| findings.iter().map(|each| count(each)).sum::<usize>();
        let Coverage { all, set, broken, .. } = Coverage::of(findings.iter().copied());
        line([
            label,
            &sum(|each| each.compared).to_string(),
            &sum(|each| each.updates).to_string(),
            &format!("{:.0}%", percent(sum(|each| each.accepted), sum(|each| each.compared))),
            &all.len().to_string(),
            &set.len().to_string(),
            &broken.len().to_string(),
            &format!("{:.1}%", Agreement::of(findings.iter().copied()).percent()),
        ])
    };
    let mut text = line(["Kind", "Objects", "Updates", "Valid", "Fields", "Set", "Broken", "Agree"]);
    text += &line(["---", "--:", "--:", "--:", "--:", "--:", "--:", "--:"]);
    for each in findings.iter().filter(|each| each.compared > 0) {
        text += &row(&format!("{}{}", each.kind.label, if each.kind.is_starred() { " *" } else { "" }), &[each]);
    }
    text + &row("All", &findings.iter().collect::<Vec<_>>()) + "\n"
}

pub fn coverage(findings: &[Findings<'_>], list_gaps: bool) -> String {
    let Coverage { all, set, broken, sent } = Coverage::of(findings);
    let mut text = format!(
        "Of {} fields, {} were sent, {} were set in an object that the reference accepted, and {} were broken so that \
         it refused.\n",
        all.len(),
        sent.len(),
        set.len(),
        broken.len(),
    );
    if list_gaps {
        let gaps: Vec<_> = all.difference(&set).map(FieldId::to_string).collect();
        text += &format!("In no accepted object: {}\n", gaps.join(" "));
    }
    text
}

#[derive(Default)]
struct Coverage {
    all: BTreeSet<FieldId>,
    sent: BTreeSet<FieldId>,
    set: BTreeSet<FieldId>,
    broken: BTreeSet<FieldId>,
}

impl Coverage {
    fn of<'a>(findings: impl IntoIterator<Item = &'a Findings<'a>>) -> Self {
        let mut coverage = Self::default();
        for each in findings {
            coverage.all.extend(each.kind.routes.keys());
            coverage.sent.extend(each.set.union(&each.refused));
            coverage.set.extend(&each.set);
            coverage.broken.extend(&each.broken);
        }
        coverage
    }
}
