use std::{path::PathBuf, process::ExitCode, sync::Mutex, time::Duration};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use coracle_store::Folder;

use super::{check, progress::Progress, report};
use crate::etcd::EtcdFlags;

const ETCD_PATIENCE: Duration = Duration::from_secs(10);
const AFTER_HELP: &str = "\
For a cluster in memory, give the file to `coracle up --store memory --snapshot` or `coracle run --snapshot`.

Examples:
  coracle snapshot restore backup.snapshot --dir /var/lib/coracle
  coracle snapshot restore backup.snapshot --store etcd --etcd-servers http://127.0.0.1:2379";

/// Fill a store that holds nothing from a snapshot
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Restore {
    /// The file to read, or - for standard input
    file: PathBuf,
    /// The store to fill
    #[arg(long, default_value = "file")]
    store: Store,
    /// The folder of the file store [default: that of `coracle up`]
    #[arg(long)]
    dir: Option<PathBuf>,
    #[command(flatten)]
    etcd: EtcdFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Store {
    /// The data file in --dir
    File,
    /// The prefix in --etcd-servers
    Etcd,
}

impl Restore {
    pub async fn execute(self) -> Result<ExitCode> {
        ensure!(
            !self.etcd.sets_compaction(),
            "a restore compacts nothing; give --etcd-compaction-interval to `coracle up`"
        );
        let mut etcd = self.etcd.options(self.store == Store::Etcd)?;
        if let Some(etcd) = &mut etcd {
            etcd.patience = Some(ETCD_PATIENCE);
        }
        ensure!(etcd.is_none() || self.dir.is_none(), "restoring into etcd uses no folder; drop --dir");
        let snapshot = check(&self.file)?;
        let (summary, progress) = (snapshot.summary().clone(), Mutex::new(Progress::new()));
        let snapshot = snapshot.on_progress(move |objects| {
            if let Ok(mut progress) = progress.lock() {
                progress.show(format_args!("Restored {} of {} objects", objects.min(summary.objects), summary.objects));
            }
        });
        let place = match etcd {
            Some(etcd) => snapshot.restore_etcd(&etcd).await.map(|()| format!("etcd, under {:?}", etcd.prefix))?,
            None => {
                let path = crate::folders::of_cluster(self.dir)?;
                snapshot.restore_file(&Folder::lock(&path)?).map(|()| format!("{path:?}"))?
            }
        };
        // The line of progress goes with it.
        drop(snapshot);
        report(format_args!("Restored {} objects into {place}", summary.objects), &summary.notes, &summary.gaps);
        Ok(ExitCode::SUCCESS)
    }
}
