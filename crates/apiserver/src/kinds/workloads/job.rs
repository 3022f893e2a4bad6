use serde_json::Value;

use super::{Part, Rules, Selectable, Write, workload};
use crate::{
    deletion::Wishes,
    object::{Json, Object},
    validation::Problems,
};

pub(super) struct Job;

impl Rules for Job {
    /// Unless its author picks the selector, a Job selects its Pods by its own UID.
    fn prepare(&self, job: &mut Value, write: &Write<'_>) {
        if write.old.is_some() || job.at("spec.manualSelector") == true {
            return;
        }
        let (name, uid) = (job.meta()["name"].clone(), job.meta()["uid"].clone());
        let labels = job.child("spec").child("template").meta_mut().child("labels");
        for prefix in ["", "batch.kubernetes.io/"] {
            labels.set(&format!("{prefix}job-name"), name.clone());
            labels.set(&format!("{prefix}controller-uid"), uid.clone());
        }
        let labels = labels.clone();
        job.meta_mut().set_default("labels", labels);
        job.child("spec").child("selector").child("matchLabels").set("batch.kubernetes.io/controller-uid", uid);
    }

    fn validate(&self, job: &Value, write: &Write<'_>, problems: &mut Problems) {
        if write.part == Part::Main {
            workload::validate_template(job.at("spec.template"), &["OnFailure", "Never"], problems);
        }
    }

    fn selectable(&self) -> &'static [Selectable] {
        const { &[Selectable::new("status.successful").at("status.succeeded").or("0")] }
    }

    fn deletion_warning(&self, wishes: &Wishes) -> Option<&'static str> {
        wishes.propagation.is_none().then_some(
            "child pods are preserved by default when jobs are deleted; set propagationPolicy=Background to remove \
             them or set propagationPolicy=Orphan to suppress this warning",
        )
    }
}
