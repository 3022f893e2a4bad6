//! Semantic versions.

use std::{cmp::Ordering, rc::Rc};

use super::{
    Arguments,
    Cost::{Flat, Scan},
    Function, function, method,
};
use crate::cel::{Error, budget::Result, value::Val};

pub(super) const FUNCTIONS: &[Function] = &[
    function("semver", "string -> semver; string, bool -> semver", Scan, parse),
    function("isSemver", "string -> bool; string, bool -> bool", Scan, |call| Ok(parse(call).is_ok().into())),
    method("major", "semver -> int", Flat, |call| Ok(Val::Int(call.semver(0)?.release[0] as i64))),
    method("minor", "semver -> int", Flat, |call| Ok(Val::Int(call.semver(0)?.release[1] as i64))),
    method("patch", "semver -> int", Flat, |call| Ok(Val::Int(call.semver(0)?.release[2] as i64))),
    method("isLessThan", "semver, semver -> bool", Flat, |call| Ok(call.order()?.is_lt().into())),
    method("isGreaterThan", "semver, semver -> bool", Flat, |call| Ok(call.order()?.is_gt().into())),
    method("compareTo", "semver, semver -> int", Flat, |call| Ok(Val::Int(call.order()? as i64))),
];

/// Without its build metadata, which does not count in comparisons.
#[derive(PartialEq, Eq)]
pub(in crate::cel) struct Semver {
    release: [u64; 3],
    prerelease: String,
}

fn parse<'a>(call: &mut Arguments<'_, 'a>) -> Result<Val<'a>> {
    let text = call.text(0)?;
    let version = if call.flag(1) == Ok(true) { Semver::parse(&normalized(text)) } else { Semver::parse(text) };
    let invalid = || Error::new(format_args!("\"{text:.64}\" is not a semantic version"));
    version.map(|version| Val::Semver(Rc::new(version))).ok_or_else(invalid)
}

/// Drops a `v` and leading zeros, and fills in a missing minor or patch.
fn normalized(text: &str) -> String {
    let unpadded = |part: &str| match part.trim_start_matches('0') {
        rest if part.len() > 1 && !rest.starts_with(|c: char| c.is_ascii_digit()) => format!("0{rest}"),
        rest if part.len() > 1 => rest.into(),
        _ => part.into(),
    };
    let mut parts: Vec<_> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(unpadded).collect();
    parts.resize(3, "0".into());
    parts.join(".")
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| text == "0" || !text.starts_with(['0', '+']))
}

impl Semver {
    fn parse(text: &str) -> Option<Self> {
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let is_label =
            |word: &str| is_word(word) && (number(word).is_some() || word.contains(|c: char| !c.is_ascii_digit()));
        let text = match text.split_once('+') {
            Some((text, build)) => build.split('.').all(is_word).then_some(text)?,
            None => text,
        };
        let (release, prerelease) = match text.split_once('-') {
            Some((release, labels)) => labels.split('.').all(is_label).then_some((release, labels))?,
            None => (text, ""),
        };
        let release = release.splitn(3, '.').map(number).collect::<Option<Vec<_>>>()?.try_into().ok()?;
        Some(Self { release, prerelease: prerelease.into() })
    }

    pub(in crate::cel) fn len(&self) -> usize {
        self.prerelease.len()
    }

    /// Numbers come before words.
    fn labels(&self) -> impl Iterator<Item = std::result::Result<u64, &str>> {
        self.prerelease.split('.').map(|label| number(label).ok_or(label))
    }
}

impl Ord for Semver {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |version: &Self| (version.release, version.prerelease.is_empty());
        rank(self).cmp(&rank(other)).then_with(|| self.labels().cmp(other.labels()))
    }
}

impl PartialOrd for Semver {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
