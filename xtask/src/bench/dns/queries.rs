//! What a query costs a server, under `dnsperf`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::process::Command;

use super::population;
use crate::{command::Run, programs::Program, server::NameServer, workspace};

pub struct Queries {
    dnsperf: PathBuf,
    services: usize,
    folder: TempDir,
}

impl Queries {
    pub async fn new(services: usize) -> Result<Self> {
        let folder = workspace::scratch("dnsperf")?;
        fs::write(folder.path().join("queries"), population::query_file(services))?;
        Ok(Self { dnsperf: Program::Dnsperf.path().await?, services, folder })
    }

    /// Sends at least this many queries, in whole passes over the Services, and returns the CPU seconds for each.
    pub async fn send(&self, server: &NameServer, at_least: usize) -> Result<f64> {
        let passes = at_least.div_ceil(2 * self.services);
        let mut dnsperf = Command::new(&self.dnsperf);
        dnsperf.current_dir(&self.folder).args(["-d", "queries", "-n", &passes.to_string()]);
        dnsperf.args(["-s", &server.address.ip().to_string(), "-p", &server.address.port().to_string()]);
        let before = server.process.cpu_time()?;
        let report = dnsperf.read().await?;
        let cpu = server.process.cpu_time()? - before;
        check_codes(&report, passes * self.services)?;
        Ok(cpu.as_secs_f64() / (2 * passes * self.services) as f64)
    }
}

/// A lost query or a refusal is cheap, and must not pass for speed.
fn check_codes(report: &str, each: usize) -> Result<()> {
    let codes = report.lines().find_map(|line| line.trim().strip_prefix("Response codes:"));
    let codes = codes.with_context(|| format!("dnsperf counted no reply codes:\n{report}"))?.trim();
    let expected = format!("NOERROR {each} (50.00%), NXDOMAIN {each} (50.00%)");
    ensure!(codes == expected, "the replies were {codes}, and should be {expected}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_query_must_get_its_code() {
        let check = |codes| check_codes(&format!("Statistics:\n\n  Response codes:       {codes}\n"), 4).is_ok();
        assert!(check("NOERROR 4 (50.00%), NXDOMAIN 4 (50.00%)"));
        assert!(!check("NOERROR 3 (50.00%), NXDOMAIN 3 (50.00%)"));
        assert!(!check("NOERROR 4 (50.00%), REFUSED 4 (50.00%)"));
    }
}
