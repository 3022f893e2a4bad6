//! `coracle tree`

use std::process::ExitCode;

use clap::{Args, ValueEnum};
use coracle_client::Propagation;
use coracle_controllers::inspect::{self, Format, Scope, Style, Target, TargetError};

use super::{Session, Subject, conclude, print, wants_colour};
use crate::reach::Reach;

/// Shows who owns what: the owners and dependents of one object, or all of a namespace
///
/// [controller] marks a dependent that its owner manages, and [blocks] one that its owner's foreground deletion waits
/// for. An owner that a reference does not lead to is shown with the reason.
///
/// It only reads. The exit status is 3 if some kind could not be read, so that the answer may be incomplete.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  coracle tree deployment/web\n  coracle tree deployment/web --if-deleted --cascade orphan\n  coracle tree -n shop -o svg > shop.svg"
)]
pub struct Tree {
    #[command(flatten)]
    subject: Subject,
    /// Shows the whole cluster. With an object, also looks in other namespaces for references to it
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// What to write
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Output,
    /// Shows every object, where five or more like siblings would be one line
    #[arg(long)]
    unfold: bool,
    /// Shows what deleting the object would do to it and to all that it owns or holds. Nothing is deleted
    #[arg(long, requires = "object")]
    if_deleted: bool,
    /// The delete's policy, as in kubectl
    #[arg(long, default_value = "background", value_name = "POLICY", requires = "if_deleted")]
    cascade: Cascade,
    #[command(flatten)]
    reach: Reach,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Json,
    Dot,
    Svg,
}

#[derive(Clone, Copy, ValueEnum)]
enum Cascade {
    Background,
    Foreground,
    Orphan,
}

impl Tree {
    pub fn show(self) -> anyhow::Result<ExitCode> {
        super::run(async {
            let session = Session::open(&self.reach)?;
            let target = if self.subject.is_given() { Some(session.find(&self.subject).await?) } else { None };
            let scope = match &target {
                _ if self.all_namespaces => Scope::Cluster,
                Some(target) => target.scope(),
                None => Scope::Namespace(session.namespace.clone()),
            };
            let mut survey = session.showing_progress(session.survey(scope)).await?;
            if let Some(target) = &target {
                survey.include(target);
            }
            let tree = match &target {
                Some(target) if self.if_deleted => inspect::Tree::if_deleted(&survey, target, self.cascade.into()),
                Some(target) => inspect::Tree::around(&survey, target),
                None => inspect::Tree::whole(&survey),
            };
            if tree.is_empty() && !self.all_namespaces {
                explain_emptiness(&session, survey.is_complete()).await?;
            }
            let mut style = Style::default();
            (style.colour, style.unfold) = (wants_colour(), self.unfold);
            print(&tree.render(self.output.into(), style))?;
            Ok(conclude(survey.gaps()))
        })
    }
}

/// A list in a namespace that does not exist is merely empty, which would hide a slip of the finger.
async fn explain_emptiness(Session { client, namespace, .. }: &Session, is_complete: bool) -> anyhow::Result<()> {
    if let Err(missing @ TargetError::Missing(_)) = Target::find(client, "namespaces", namespace, "").await {
        return Err(missing.into());
    }
    if is_complete {
        crate::complain(format_args!("found no objects in the namespace {namespace:?}"));
    }
    Ok(())
}

impl From<Cascade> for Propagation {
    fn from(cascade: Cascade) -> Self {
        match cascade {
            Cascade::Background => Self::Background,
            Cascade::Foreground => Self::Foreground,
            Cascade::Orphan => Self::Orphan,
        }
    }
}

impl From<Output> for Format {
    fn from(output: Output) -> Self {
        match output {
            Output::Text => Self::Text,
            Output::Json => Self::Json,
            Output::Dot => Self::Dot,
            Output::Svg => Self::Svg,
        }
    }
}
