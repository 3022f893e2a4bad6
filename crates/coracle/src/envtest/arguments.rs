//! Command lines as Go reads them, held against what a stand-in does with each flag.

use std::ffi::OsString;

use anyhow::{Context, Result, bail, ensure};

/// A program that this binary can play. A flag that is in none of its lists is refused.
pub struct Program {
    pub name: &'static str,
    pub version: &'static str,
    pub about: &'static str,
    pub example: &'static str,
    /// A flag that every launcher gives to this program and to no other.
    pub telltale: &'static str,
    /// The flags that are obeyed: each one's name, what its value is (nothing for a switch), and what it does.
    pub flags: &'static [(&'static str, &'static str, &'static str)],
    /// Flags that can have only this value, which is what Coracle does anyway.
    pub fixed: &'static [(&'static str, &'static str)],
    /// Flags that tune or log what is not here, between blanks. They earn a warning.
    pub idle: &'static str,
    /// The same, for those that need no value.
    pub idle_switches: &'static str,
    /// The same, for those that launchers always pass, and which earn none.
    pub routine: &'static str,
    pub serve: super::Serve,
}

pub enum Request {
    Help,
    Version,
    Serve(Arguments),
}

/// The flags to obey, in order.
pub struct Arguments(Vec<(&'static str, String)>);

enum Treatment {
    Obey(&'static str),
    Require(&'static str),
    Warn,
    Pass,
}

impl Program {
    pub fn parse(&self, words: &[OsString]) -> Result<Request> {
        let words = words.iter().map(|word| word.to_str().with_context(|| format!("{word:?} is not UTF-8")));
        let mut words = words.collect::<Result<Vec<_>>>()?.into_iter();
        let (mut obeyed, mut refused) = (Vec::new(), Vec::new());
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
                // After a refused flag, it may well be that one's value.
                ensure!(word.is_empty() || !refused.is_empty(), "{word:?} is not a flag; write --NAME=VALUE");
                continue;
            };
            let (name, attached) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let name = &*name.replace('_', "-");
            match name {
                "h" | "help" => return Ok(Request::Help),
                "version" => return Ok(Request::Version),
                _ => {}
            }
            let Some((treatment, is_switch)) = self.treatment(name) else {
                refused.push(format!("--{}", name.escape_debug()));
                continue;
            };
            let value = match attached {
                _ if is_switch => attached.map_or(Ok(true), boolean).with_context(|| format!("--{name}"))?.to_string(),
                Some(value) => value.into(),
                None => words.next().with_context(|| format!("--{name} needs a value"))?.into(),
            };
            match treatment {
                Treatment::Obey(name) => obeyed.push((name, value)),
                Treatment::Require(only) if value != only => {
                    refused.push(format!("--{name}={} (it is always {only})", value.escape_debug()));
                }
                Treatment::Warn => tracing::warn!("--{name} has no effect in Coracle"),
                Treatment::Require(_) | Treatment::Pass => {}
            }
        }
        let (name, list) = (self.name, refused.join(", "));
        ensure!(refused.is_empty(), "Coracle does not support {list}; drop that, or use a real {name} for this suite");
        Ok(Request::Serve(Arguments(obeyed)))
    }

    /// Also says whether the flag is a switch.
    fn treatment(&self, name: &str) -> Option<(Treatment, bool)> {
        let is_in = |list: &str| list.split_whitespace().any(|known| known == name);
        if let Some((name, value, _)) = self.flags.iter().find(|flag| flag.0 == name) {
            Some((Treatment::Obey(name), value.is_empty()))
        } else if let Some((_, only)) = self.fixed.iter().find(|flag| flag.0 == name) {
            Some((Treatment::Require(only), matches!(*only, "true" | "false")))
        } else if is_in(self.idle) || is_in(self.idle_switches) {
            Some((Treatment::Warn, is_in(self.idle_switches)))
        } else {
            is_in(self.routine).then_some((Treatment::Pass, false))
        }
    }

    /// envtest learns which flags exist from the lines that begin with one.
    pub fn help(&self) -> String {
        let Self { name, about, example, .. } = self;
        let flags = self
            .flags
            .iter()
            .map(|(name, value, about)| format!("  {}\n          {about}\n", format!("--{name} {value}").trim_end()));
        format!(
            "{about}\n\nUsage: {name} [FLAGS]\n\nFlags:\n{}\n\
             Flags that only tune or log earn a warning, and any other is an error. Both also go to {}.\n\n\
             Example:\n  {name} {example}",
            flags.collect::<String>(),
            super::log::DESCRIPTION,
        )
    }
}

impl Arguments {
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(other, _)| *other == name).map(|(_, value)| value.as_str())
    }

    /// The last value wins, and an empty one unsets the flag.
    pub fn last(&self, name: &str) -> Option<&str> {
        self.all(name).last().filter(|value| !value.is_empty())
    }

    /// The items of a flag that can be repeated and can have commas.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.all(name).flat_map(|value| value.split(',')).map(str::trim).filter(|item| !item.is_empty())
    }
}

pub fn boolean(text: &str) -> Result<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => bail!("{text:?} is neither true nor false"),
    }
}
