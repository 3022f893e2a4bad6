//! An explanation as text.

use std::fmt::{Display, Formatter, Result};

use super::{
    Explanation, Verdict,
    chain::{Cause, Link, age},
    release::Release,
};
use crate::inspect::safe;

/// How many of the siblings in a fold are named.
const NAMED: usize = 5;

struct Report<'a, 'f> {
    out: &'a mut Formatter<'f>,
    releases: Vec<&'a Release>,
    hides_commands: bool,
}

impl Display for Explanation {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        let state = match self.verdict {
            Verdict::Gone => "is gone",
            Verdict::Held => "is held",
            Verdict::NotDeleted => "is not being deleted",
            Verdict::Going => "is on its way out",
        };
        let mut report = Report { out, releases: Vec::new(), hides_commands: false };
        let since = self.object.waited_seconds.map(|waited| format!(" (deleted {} ago)", age(waited)));
        report.line("", &format!("{} {state}{}", label(&self.object, ""), since.unwrap_or_default()))?;
        report.causes(&self.object, "")?;
        report.commands()
    }
}

impl<'a> Report<'a, '_> {
    fn line(&mut self, margin: &str, text: &str) -> Result {
        writeln!(self.out, "{margin}{}", safe(text))
    }

    fn causes(&mut self, link: &'a Link, margin: &str) -> Result {
        for (place, cause) in link.causes.iter().enumerate() {
            let (branch, below) = margins(margin, place + 1 == link.causes.len());
            self.cause(link, cause, &branch, "", &below)?;
        }
        Ok(())
    }

    fn cause(&mut self, holder: &Link, cause: &'a Cause, branch: &str, subject: &str, margin: &str) -> Result {
        self.releases.extend(&cause.release);
        let number = cause.release.as_ref().map(|_| format!(" [{}]", self.releases.len())).unwrap_or_default();
        self.line(branch, &format!("{subject}{}{number}", cause.message))?;
        for (place, link) in cause.waits_for.iter().enumerate() {
            self.link(
                link,
                if holder.kind == "Namespace" { &holder.name } else { &holder.namespace },
                margin,
                place + 1 == cause.waits_for.len(),
            )?;
        }
        Ok(())
    }

    fn link(&mut self, link: &'a Link, namespace: &str, margin: &str, is_last: bool) -> Result {
        let folds =
            [(&link.alike, "held in the same way"), (&link.unexamined, "with the same finalizers, not looked into")];
        let folds = Vec::from_iter(folds.into_iter().filter(|(names, _)| !names.is_empty()));
        let (branch, below) = margins(margin, is_last && folds.is_empty());
        let (label, earlier) = (label(link, namespace), self.releases.len());
        if let [cause] = &link.causes[..] {
            self.cause(link, cause, &branch, &format!("{label}: "), &below)?;
        } else {
            self.line(&branch, &label)?;
            self.causes(link, &below)?;
        }
        self.hides_commands |= !folds.is_empty() && self.releases.len() > earlier;
        for (place, (names, likeness)) in folds.iter().enumerate() {
            let (named, rest) =
                (names[..names.len().min(NAMED)].join(", "), if names.len() > NAMED { ", …" } else { "" });
            let (branch, _) = margins(margin, is_last && place + 1 == folds.len());
            self.line(&branch, &format!("{} more {likeness}: {named}{rest}", names.len()))?;
        }
        Ok(())
    }

    fn commands(self) -> Result {
        if !self.releases.is_empty() {
            writeln!(self.out, "\nIf the cause cannot be mended, this ends the wait. Nothing has been run.")?;
        }
        for (place, release) in self.releases.iter().enumerate() {
            writeln!(self.out, "\n[{}] skips {}\n{}", place + 1, safe(&release.skips), release.command)?;
        }
        if self.hides_commands {
            writeln!(self.out, "\n--all prints the commands for the folded objects too.")?;
        }
        Ok(())
    }
}

/// It names the namespace unless that is the one of the line above.
fn label(Link { kind, name, namespace, .. }: &Link, above: &str) -> String {
    if namespace.is_empty() || namespace == above {
        format!("{kind}/{name}")
    } else {
        format!("{kind}/{name} in {namespace}")
    }
}

/// What goes before a line, and before the lines under it.
fn margins(margin: &str, is_last: bool) -> (String, String) {
    let (branch, below) = if is_last { ("└─ ", "   ") } else { ("├─ ", "│  ") };
    (format!("{margin}{branch}"), format!("{margin}{below}"))
}
