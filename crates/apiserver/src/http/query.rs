//! The query string, read as Kubernetes reads it.

use std::time::Duration;

use coracle_store::Revision;
use jiff::SignedDuration;

use crate::error::{ApiError, Result};

pub(super) struct Query(Vec<(String, String)>);

impl Query {
    pub(super) fn parse(query: Option<&str>) -> Self {
        Self(form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned().collect())
    }

    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The first value, or `""`.
    pub(super) fn text(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    /// Anything but `0` and `false` is true.
    pub(super) fn flag(&self, name: &str) -> Option<bool> {
        self.all(name).next().map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    pub(super) fn integer(&self, name: &str) -> Result<Option<i64>> {
        let invalid = |text| ApiError::bad_request(format_args!("{name}: parsing {text:?}: invalid syntax"));
        self.all(name).next().map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }

    /// How long the client will wait, given as Go writes a duration. Zero and less mean no limit.
    pub(super) fn patience(&self) -> Result<Duration> {
        match self.text("timeout") {
            "" | "0" => Ok(Duration::MAX),
            text => match text.parse::<SignedDuration>() {
                Ok(limit) => Ok(if limit.is_positive() { limit.unsigned_abs() } else { Duration::MAX }),
                Err(_) => Err(ApiError::bad_request(format_args!(
                    "invalid timeout specified in the request URL - time: invalid duration {text:?}"
                ))),
            },
        }
    }

    pub(super) fn revision(&self) -> Result<Option<Revision>> {
        let invalid = |text| ApiError::bad_request(format_args!("invalid resource version: {text:?} is not a number"));
        let given = Some(self.text("resourceVersion")).filter(|text| !text.is_empty());
        given.map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }
}
