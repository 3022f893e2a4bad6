//! The files of a release. The same binary and checkout always give the same bytes.

mod envtest;
mod manual;
mod notices;
mod pack;
mod platform;
mod wheel;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use flate2::Compression;
use tokio::process::Command;

use self::{pack::File, platform::Platform};
use crate::{
    command::Run,
    server::Coracle,
    workspace::{self, Profile},
};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SIZE_LIMIT: usize = 40_000_000;

/// Each shell, and where it looks under a prefix. PowerShell has no such place.
const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "share/bash-completion/completions/coracle"),
    ("fish", "share/fish/vendor_completions.d/coracle.fish"),
    ("powershell", "share/coracle/completion.ps1"),
    ("zsh", "share/zsh/site-functions/_coracle"),
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cargo xtask dist --base-url https://example.com/coracle/0.1.0")]
pub struct Options {
    /// Pack this binary instead of building one
    #[arg(long, value_name = "PATH")]
    coracle: Option<PathBuf>,
    /// Where to write the files [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Where that folder will be served, which the index tells setup-envtest
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8000", value_parser = envtest::base_url)]
    base_url: String,
    /// For a debug build: allow any size, and compress quickly
    #[arg(long, requires = "coracle")]
    trial: bool,
}

/// What every package holds.
struct Contents {
    binary: Bytes,
    platform: Platform,
    licences: [File; 2],
    compression: Compression,
}

pub async fn run(options: Options) -> Result<()> {
    let coracle = Coracle::given_or_built(options.coracle.as_deref(), Profile::Release).await?;
    let path = coracle.path();
    let binary = read(path)?;
    if !options.trial {
        check_size(binary.len())?;
    }
    let platform = Platform::of(&binary).with_context(|| format!("cannot pack {}", path.display()))?;
    let version = ask(path, &["--version"]).await?;
    let expected = format!("coracle {VERSION}");
    ensure!(version.trim_end() == expected, "{} is not {expected}; build it from this checkout", path.display());
    let licences = [
        File::text("LICENSE", read(&workspace::root().join("LICENSE"))?),
        File::text("THIRD-PARTY.txt", notices::gather().await?),
    ];
    let compression = if options.trial { Compression::fast() } else { Compression::best() };
    let contents = Contents { binary, platform, licences, compression };

    let mut files = vec![archive(&contents, path).await?, wheel::build(&contents)?];
    files.extend(envtest::build(&contents, &options.base_url)?);
    let sums = files.iter().map(|file| format!("{}  {}\n", file.hex(&ring::digest::SHA256), file.name));
    files.push(File::text("SHA256SUMS", String::from_iter(sums)));

    let out = options.out.unwrap_or_else(|| workspace::target().join("dist"));
    fs::create_dir_all(&out).with_context(|| format!("cannot make {}", out.display()))?;
    for file in files {
        let path = out.join(file.name);
        fs::write(&path, file.bytes).with_context(|| format!("cannot write {}", path.display()))?;
        println!("{}", path.display());
    }
    Ok(())
}

fn check_size(bytes: usize) -> Result<()> {
    ensure!(
        bytes <= SIZE_LIMIT,
        "the binary has {bytes} bytes, and a release may have {SIZE_LIMIT}; for a debug build, add --trial"
    );
    Ok(())
}

/// Laid out as a prefix, so that unpacking it installs it.
async fn archive(contents: &Contents, coracle: &Path) -> Result<File> {
    let mut files = vec![
        File::program("bin/coracle", contents.binary.clone()),
        File::text("share/man/man1/coracle.1", manual::write(coracle).await?),
        File::text("share/doc/coracle/README.md", read(&workspace::root().join("README.md"))?),
    ];
    files.extend(contents.licences.iter().map(|file| file.inside("share/doc/coracle")));
    for (shell, path) in COMPLETIONS {
        files.push(File::text(path, ask(coracle, &["completion", shell]).await?));
    }
    let name = format!("coracle-{VERSION}-linux-{}", contents.platform.processor);
    Ok(File::text(format!("{name}.tar.gz"), pack::tar_gz(&name, &files, contents.compression)?))
}

/// Without variables, since help shows their values.
async fn ask(coracle: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(coracle);
    command.arg0("coracle").env_clear().args(arguments).read().await
}

fn read(path: &Path) -> Result<Bytes> {
    Ok(fs::read(path).with_context(|| format!("cannot read {}", path.display()))?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_may_have_forty_megabytes() {
        assert!(check_size(40_000_000).is_ok());
        assert!(check_size(40_000_001).is_err());
    }
}
