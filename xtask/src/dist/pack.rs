//! Archives that record no time, owner or umask.

use std::io::Write;

use anyhow::Result;
use bytes::Bytes;
use flate2::{
    Compression,
    write::{DeflateEncoder, GzEncoder},
};
use rawzip::{CompressionMethod, ZipArchiveWriter, time::UtcDateTime};
use ring::digest::{Algorithm, digest};

/// The start of 2000. Zip has no time before 1980, and some programs take 0 for an error.
const MODIFIED: u32 = 946_684_800;
const REGULAR_FILE: u32 = 0o100_000;

#[derive(Clone)]
pub struct File {
    pub name: String,
    pub bytes: Bytes,
    mode: u32,
}

impl File {
    pub fn text(name: impl Into<String>, bytes: impl Into<Bytes>) -> Self {
        Self { name: name.into(), bytes: bytes.into(), mode: 0o644 }
    }

    pub fn program(name: impl Into<String>, bytes: impl Into<Bytes>) -> Self {
        Self { mode: 0o755, ..Self::text(name, bytes) }
    }

    pub fn inside(&self, folder: &str) -> Self {
        Self { name: format!("{folder}/{}", self.name), bytes: self.bytes.clone(), mode: self.mode }
    }

    pub fn hex(&self, algorithm: &'static Algorithm) -> String {
        String::from_iter(digest(algorithm, &self.bytes).as_ref().iter().map(|byte| format!("{byte:02x}")))
    }
}

/// Folders have no entries, so unpacking into a prefix leaves the modes of its folders alone.
pub fn tar_gz(folder: &str, files: &[File], compression: Compression) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for file in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(file.bytes.len() as u64);
        header.set_mode(file.mode);
        header.set_mtime(MODIFIED.into());
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, file.inside(folder).name, &file.bytes[..])?;
    }
    let mut compressed = GzEncoder::new(Vec::new(), compression);
    compressed.write_all(&archive.into_inner()?)?;
    Ok(compressed.finish()?)
}

pub fn zip(files: &[File], compression: Compression) -> Result<Vec<u8>> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for file in files {
        let (mut entry, config) = archive
            .new_file(file.name.as_str())
            .compression_method(CompressionMethod::DEFLATE)
            .last_modified(UtcDateTime::from_unix(MODIFIED.into()))
            .unix_permissions(REGULAR_FILE | file.mode)
            .start()?;
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, compression));
        writer.write_all(&file.bytes)?;
        let (encoder, descriptor) = writer.finish()?;
        encoder.finish()?;
        entry.finish(descriptor)?;
    }
    Ok(archive.finish()?)
}
