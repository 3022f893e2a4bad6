//! What a piece of work costs a server.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::{
    server::Server,
    wait::{self, PATIENCE},
};

/// A server is idle once it uses less than a tenth of a core over this long. The reference never uses none.
const IDLE_WINDOW: Duration = Duration::from_millis(250);

pub struct Cost {
    operations: usize,
    cpu: Duration,
    elapsed: Duration,
}

impl Cost {
    pub fn cpu_seconds_each(&self) -> f64 {
        self.cpu.as_secs_f64() / self.operations as f64
    }

    pub fn per_second(&self) -> f64 {
        self.operations as f64 / self.elapsed.as_secs_f64()
    }
}

/// CPU is counted from idle to idle, so that work which a server does after it replies is charged to its cause.
pub async fn measure(server: &Server, operations: usize, work: impl Future<Output = Result<()>>) -> Result<Cost> {
    await_idle(server).await?;
    let (cpu_before, started) = (server.cpu_time()?, Instant::now());
    work.await?;
    let elapsed = started.elapsed();
    let cpu_after = await_idle(server).await?;
    Ok(Cost { operations, cpu: cpu_after - cpu_before, elapsed })
}

/// Returns the server's CPU time as it was when it fell idle.
pub async fn await_idle(server: &Server) -> Result<Duration> {
    let mut cpu = Duration::ZERO;
    wait::until("the server is idle", PATIENCE, async || {
        cpu = server.cpu_time()?;
        tokio::time::sleep(IDLE_WINDOW).await;
        Ok(server.cpu_time()? - cpu < IDLE_WINDOW / 10)
    })
    .await?;
    Ok(cpu)
}
