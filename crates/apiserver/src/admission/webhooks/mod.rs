//! Which webhooks a write is sent to, and in what order.

mod exchange;

use std::{collections::HashSet, sync::Arc};

use futures_util::future::join_all;
use serde_json::Value;

use super::{Attempt, matching, policies::MatchConditions};
use crate::{
    Server,
    derived::Derived,
    error::Result,
    fields::{self, folded},
    object::{Json, Object},
};

#[derive(Default)]
pub(super) struct State {
    mutating: Derived<Vec<Webhook>>,
    validating: Derived<Vec<Webhook>>,
}

struct Webhook {
    settings: Value,
    conditions: MatchConditions,
    is_mutating: bool,
}

/// By the name of their configuration, and then as they are listed in it.
fn registered(server: &Server, attempt: &Attempt<'_>, is_mutating: bool) -> Option<Arc<Vec<Webhook>>> {
    let State { mutating, validating } = &server.admission.webhooks;
    let (kept, plugin, collection) = match is_mutating {
        true => (mutating, "MutatingAdmissionWebhook", "mutatingwebhookconfigurations.admissionregistration.k8s.io"),
        false => {
            (validating, "ValidatingAdmissionWebhook", "validatingwebhookconfigurations.admissionregistration.k8s.io")
        }
    };
    let all = kept.get(&server.store, &[collection], |_| {
        let snapshot = server.store.snapshot(collection);
        let listed = snapshot.range("").flat_map(|(_, stored)| stored.value()["webhooks"].items().to_vec());
        listed
            .map(|settings| Webhook {
                conditions: MatchConditions::new(&settings["matchConditions"]),
                settings,
                is_mutating,
            })
            .collect()
    });
    (!all.is_empty() && server.options.admission.runs(plugin) && !matching::is_exempt(attempt)).then_some(all)
}

/// Calls the mutating webhooks one by one. If any changed the object, `again` runs, and then once more each webhook that
/// asked for it and has been overruled. `object` is `None` for a deletion.
pub(super) async fn mutate(
    server: &Server,
    attempt: &Attempt<'_>,
    mut object: Option<&mut Value>,
    again: impl Fn(&mut Value) -> Result<()>,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let Some(webhooks) = registered(server, attempt, true) else { return Ok(()) };
    // What a webhook returns is compared with it.
    object.iter_mut().for_each(|object| folded::unfold(object));
    // Those that would want another turn, and those that are due one.
    let (mut content, mut overruled) = (Vec::new(), HashSet::new());
    for is_first_round in [true, false] {
        let mut is_changed = false;
        for (index, webhook) in webhooks.iter().enumerate() {
            if !is_first_round && !overruled.contains(&index) {
                continue;
            }
            let Some(changed) = webhook.admit(server, attempt, object.as_deref(), warnings).await? else { continue };
            if let Some((object, mut changed)) =
                object.as_deref_mut().zip(changed).filter(|(object, changed)| **object != *changed)
            {
                if changed.meta()["managedFields"] != object.meta()["managedFields"] {
                    fields::restore_if_damaged(&mut changed, object, warnings);
                }
                (*object, is_changed) = (changed, true);
                overruled.extend(content.drain(..));
            }
            content.extend((webhook.settings["reinvocationPolicy"] == "IfNeeded").then_some(index));
        }
        let Some(object) = object.as_deref_mut().filter(|_| is_first_round && is_changed) else { break };
        let before = object.clone();
        again(object)?;
        if *object != before {
            overruled.extend(content.drain(..));
        }
    }
    Ok(())
}

/// Calls the validating webhooks all at once.
pub(super) async fn validate(
    server: &Server,
    attempt: &Attempt<'_>,
    object: Option<&Value>,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let Some(webhooks) = registered(server, attempt, false) else { return Ok(()) };
    let calls = webhooks.iter().map(|webhook| async move {
        let mut warnings = Vec::new();
        (webhook.admit(server, attempt, object, &mut warnings).await.map(drop), warnings)
    });
    let (verdicts, said): (Vec<_>, Vec<_>) = join_all(calls).await.into_iter().unzip();
    warnings.extend(said.into_iter().flatten());
    verdicts.into_iter().collect()
}
