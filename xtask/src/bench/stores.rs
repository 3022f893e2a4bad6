//! The durable stores: what a replica on etcd spends beside kube-apiserver, and how soon each is back after a kill.

use std::num::NonZeroUsize;

use anyhow::Result;

use super::{
    Subject, cores,
    figures::{median, seconds, three_digits, verdict},
    load::concurrently,
    meter,
    pods::{Encoding, Pods},
};
use crate::server::{Etcd, Reference, Server, Store};

const TARGET: f64 = 5.0;

#[derive(clap::Args)]
pub struct Options {
    /// Pods to create
    #[arg(long, value_name = "N", default_value = "10000")]
    pods: NonZeroUsize,
    /// How often each side is measured
    #[arg(long, value_name = "N", default_value = "3")]
    rounds: NonZeroUsize,
    #[command(flatten)]
    subject: Subject,
}

pub async fn run(options: Options) -> Result<()> {
    let (coracle, reference) = (options.subject.build().await?, Reference::install().await?);
    // For each row, the reference's samples and Coracle's.
    let [mut cpu, mut on_etcd, mut whole]: [[Vec<f64>; 2]; 3] = Default::default();
    for round in 1..=options.rounds.get() {
        eprintln!("round {round} of {}", options.rounds);
        let mut filled = Filled::new(reference.start().await?, options.pods).await?;
        cpu[0].push(filled.cpu_each);
        on_etcd[0].push(filled.restart(false).await?);
        whole[0].push(filled.restart(true).await?);
        drop(filled);

        let etcd = Etcd::start().await?;
        let mut filled = Filled::new(coracle.start_on(&etcd, &[]).await?, options.pods).await?;
        cpu[1].push(filled.cpu_each);
        on_etcd[1].push(filled.restart(false).await?);
        drop((filled, etcd));

        whole[1].push(Filled::new(coracle.start(Store::File).await?, options.pods).await?.restart(true).await?);
    }
    println!("| Measure | Reference | Coracle | Better by | Target |\n|---|--:|--:|--:|---|");
    for (label, samples) in [
        ("The API server's own CPU per create, on etcd", cpu),
        ("Restart to first full list: the API server alone, on etcd", on_etcd),
        ("Restart to first full list: with etcd, or on the file store", whole),
    ] {
        let [reference, coracle] = samples.map(|samples| median(&samples));
        let (ratio, verdict) = (three_digits(reference / coracle), verdict(reference / coracle >= TARGET));
        println!("| {label} | {} | {} | {ratio}× | {TARGET}×, {verdict} |", seconds(reference), seconds(coracle));
    }
    println!(
        "\nMedians of {} rounds with {} Pods. {}; {}.",
        options.rounds,
        options.pods,
        cores(),
        reference.versions()
    );
    Ok(())
}

struct Filled {
    server: Server,
    pods: Pods,
    /// Seconds of the API server's own CPU for each create.
    cpu_each: f64,
}

impl Filled {
    async fn new(mut server: Server, count: NonZeroUsize) -> Result<Self> {
        server.await_controllers().await?;
        let pods = Pods::in_new_namespace(&server.api, "stored", Encoding::Json).await?;
        meter::await_idle(&server).await?;
        let before = server.api_cpu_time()?;
        concurrently(count, async |index| pods.create(&server.api, index, |_| {}).await).await?;
        meter::await_idle(&server).await?;
        let cpu_each = (server.api_cpu_time()? - before).as_secs_f64() / count.get() as f64;
        server.stop_controller_manager();
        Ok(Self { server, pods, cpu_each })
    }

    async fn restart(&mut self, with_etcd: bool) -> Result<f64> {
        meter::await_idle(&self.server).await?;
        let (list, elapsed) = self.server.restart(with_etcd, &self.pods.path).await?;
        self.pods.check_list(&list)?;
        Ok(elapsed.as_secs_f64())
    }
}
