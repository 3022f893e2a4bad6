//! Probes and lifecycle hooks.

use super::complaints;
use crate::{object::Json, validation::Field};

pub(super) const FIELDS: [&str; 4] = ["lifecycle", "livenessProbe", "readinessProbe", "startupProbe"];

pub(super) fn validate(container: Field<'_>, grace_period: i64) {
    for hook in ["lifecycle.postStart", "lifecycle.preStop"].into_iter().filter_map(|name| container.get(name).if_set())
    {
        validate_handler(hook, grace_period);
    }
    for name in &FIELDS[1..] {
        let Some(probe) = container.get(name).if_set() else { continue };
        validate_handler(probe, grace_period);
        for count in ["initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"]
        {
            probe.get(count).non_negative();
        }
        let own_grace = probe.get("terminationGracePeriodSeconds");
        own_grace.within(1..=i64::MAX, "must be greater than 0");
        if *name != "readinessProbe" {
            probe.get("successThreshold").within(1..=1, "must be 1");
        } else if own_grace.is_set() {
            own_grace.invalid("must not be set for readinessProbes");
        }
    }
}

fn validate_handler(handler: Field<'_>, grace_period: i64) {
    let names = ["exec", "httpGet", "tcpSocket", "grpc", "sleep"];
    let mut given = names.into_iter().filter_map(|name| Some((name, handler.get(name).if_set()?)));
    match given.next() {
        None => handler.missing("must specify a handler type"),
        Some(("exec", action)) => action.requires(&["command"]),
        Some(("httpGet", action)) => {
            action.get("port").port();
            action.get("scheme").one_of(&["HTTP", "HTTPS"]);
            let headers = action.get("httpHeaders");
            headers.each().for_each(|header| headers.format_of(header["name"].text(), header_name));
        }
        Some(("sleep", action)) => action.holding(&action["seconds"]).within(
            0..=grace_period,
            format_args!("must be non-negative and less than terminationGracePeriodSeconds ({grace_period})"),
        ),
        Some((_, action)) => action.get("port").port(),
    }
    given.for_each(|(_, extra)| extra.forbidden("may not specify more than 1 handler type"));
}

fn header_name(name: &str) -> Vec<String> {
    let is_valid = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let rule = "a valid HTTP header must consist of alphanumeric characters or '-' (e.g. 'X-Header-Name', regex used \
                for validation is '[-A-Za-z0-9]+')";
    complaints([(!is_valid, rule)])
}
