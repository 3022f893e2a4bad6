//! `coracle why`.

use std::process::ExitCode;

use clap::{Args, ValueEnum};
use coracle_controllers::inspect::{Explanation, Question, TargetError, Verdict, safe};
use jiff::Timestamp;
use serde_json::json;

use super::{Session, Subject, conclude, print};
use crate::reach::Reach;

const HELD: u8 = 4;
const NOT_DELETED: u8 = 5;
const GOING: u8 = 6;

const AFTER_HELP: &str = "\
Exit status:
  0  it is gone              4  it is held
  1  an error                5  it is not being deleted
  2  a mistake in the flags  6  it is on its way out, and nothing is overdue
  3  something could not be read, so the answer is incomplete

Examples:
  coracle why namespace/shop
  coracle why deploy/web -n shop -o json";

/// Explains why an object has not gone, and prints the kubectl command that would release it. It writes nothing
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Why {
    #[command(flatten)]
    subject: Subject,
    /// The form of the answer
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,
    /// Look into and show every object, even among many like ones
    #[arg(long)]
    all: bool,
    /// The time to measure waits to, for a cluster whose clock is not this machine's, such as 2026-01-31T12:00:00Z
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,
    #[command(flatten)]
    reach: Reach,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Json,
}

impl Why {
    pub fn explain(self) -> anyhow::Result<ExitCode> {
        super::run(self.answer())
    }

    async fn answer(&self) -> anyhow::Result<ExitCode> {
        // Before the kubeconfig, whose faults would hide this one.
        self.subject.type_and_name()?;
        let session = Session::open(&self.reach)?;
        let target = match session.find(&self.subject).await {
            Ok(target) => target,
            Err(error) => {
                let Some(TargetError::Missing(message)) = error.downcast_ref() else { return Err(error) };
                let document = json!({"verdict": Verdict::Gone, "complete": true, "unread": [], "message": message});
                print(&match self.output {
                    Output::Text => format!("It is gone, or never was: {}\n", safe(message)),
                    Output::Json => format!("{document:#}\n"),
                })?;
                return Ok(ExitCode::SUCCESS);
            }
        };
        let mut question = Question::at(self.now.unwrap_or_else(Timestamp::now));
        (question.kubectl_flags, question.unfolded) = (kubectl_flags(&self.reach), self.all);
        let survey = async |scope| session.survey(scope).await;
        let explanation =
            session.showing_progress(Explanation::read(&session.client, &target, &question, survey)).await?;
        print(&match self.output {
            Output::Text => explanation.to_string(),
            Output::Json => explanation.to_json(),
        })?;
        Ok(match explanation.verdict() {
            _ if !explanation.gaps().is_empty() => conclude(explanation.gaps().to_vec()),
            Verdict::Gone => ExitCode::SUCCESS,
            Verdict::NotDeleted => NOT_DELETED.into(),
            Verdict::Going => GOING.into(),
            _ => HELD.into(),
        })
    }
}

fn kubectl_flags(Reach { kubeconfig, context, user, groups, .. }: &Reach) -> Vec<String> {
    let kubeconfig = kubeconfig.iter().map(|path| format!("--kubeconfig={}", path.display()));
    let context = context.iter().map(|name| format!("--context={name}"));
    let user = user.iter().map(|name| format!("--as={name}"));
    kubeconfig.chain(context).chain(user).chain(groups.iter().map(|name| format!("--as-group={name}"))).collect()
}
