//! The files that `cargo xtask dist` writes, in a folder and on a loopback server.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use anyhow::Result;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::page::{self, Terminal};
use crate::server::Coracle;

/// Runs this xtask on the binary under test, where the page's command would build both.
const CARGO: &str = r#"cargo() { [ "$1" = xtask ]; shift; "$XTASK" "$@" --trial --coracle "$BINARY"; }"#;

pub struct Release {
    folder: TempDir,
    url: String,
    _server: JoinSet<()>,
}

impl Release {
    pub async fn build(coracle: &Coracle) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let folder = dist(coracle, &url).await?;
        let mut server = JoinSet::new();
        server.spawn(serve(listener, folder.path().into()));
        Ok(Self { folder, url, _server: server })
    }

    pub async fn build_again(&self, coracle: &Coracle) -> Result<TempDir> {
        dist(coracle, &self.url).await
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn terminal(&self) -> Result<Terminal> {
        let mut terminal = Terminal::new()?;
        terminal.set("DIST", self.folder()).set("DIST_URL", &self.url);
        Ok(terminal)
    }
}

async fn dist(coracle: &Coracle, url: &str) -> Result<TempDir> {
    let (folder, mut terminal) = (TempDir::with_prefix("dist-")?, Terminal::new()?);
    terminal.set("XTASK", env::current_exe()?).set("BINARY", coracle.path());
    terminal.set("DIST", folder.path()).set("DIST_URL", url);
    terminal.run("sh", &format!("{CARGO}\n{}", page::commands("Making a release", "sh")?)).await?;
    Ok(folder)
}

async fn serve(listener: TcpListener, folder: PathBuf) {
    while let Ok((stream, _)) = listener.accept().await {
        // The client reports what went wrong.
        let _ = answer(stream, &folder).await;
    }
}

async fn answer(mut stream: TcpStream, folder: &Path) -> io::Result<()> {
    let mut lines = BufReader::new(&mut stream).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let name = request.split(' ').nth(1).and_then(|path| Path::new(path).file_name());
    let (status, body) = match name.and_then(|name| fs::read(folder.join(name)).ok()) {
        Some(body) => ("200 OK", body),
        None => ("404 Not Found", Vec::new()),
    };
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    stream.write_all(head.as_bytes()).await?;
    stream.write_all(&body).await
}
