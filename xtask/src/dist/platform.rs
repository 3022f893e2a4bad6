//! Where a binary runs, as the binary itself says.

use anyhow::{Context, Result, bail, ensure};
use object::{
    Endianness, elf,
    read::elf::{FileHeader, SectionTable},
};

type Header = elf::FileHeader64<Endianness>;

/// Those of manylinux's libraries that a Rust program can come to need.
const EVERYWHERE: [&str; 8] = [
    "ld-linux-aarch64.so.1",
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
];
/// The minor version of the oldest glibc that Rust supports.
const OLDEST_GLIBC: u32 = 17;

pub struct Platform {
    /// As `uname -m` prints it.
    pub processor: &'static str,
    pub go_processor: &'static str,
    /// The minor version of the oldest glibc that is enough, unless it needs more than manylinux promises.
    glibc: Option<u32>,
}

impl Platform {
    pub fn of(binary: &[u8]) -> Result<Self> {
        let header = Header::parse(binary).ok().context("it is not a 64-bit Linux program")?;
        let endian = header.endian()?;
        let (processor, go_processor) = match header.e_machine(endian) {
            elf::EM_X86_64 => ("x86_64", "amd64"),
            elf::EM_AARCH64 => ("aarch64", "arm64"),
            _ => bail!("it is for neither x86_64 nor aarch64"),
        };
        let sections = header.sections(endian, binary)?;
        // Otherwise it would seem to need nothing.
        ensure!(!sections.is_empty(), "it has no section headers");
        let dynamic = sections.dynamic_table(endian, binary)?;
        let mut libraries = Vec::new();
        for entry in dynamic.iter().filter(|entry| entry.tag == elf::DT_NEEDED) {
            libraries.push(str::from_utf8(dynamic.string(entry)?)?);
        }
        let glibc = oldest_glibc(&libraries, &symbol_versions(&sections, endian, binary)?);
        Ok(Self { processor, go_processor, glibc })
    }

    /// Plain `linux` promises nothing.
    pub fn wheel_tag(&self) -> String {
        match self.glibc {
            Some(minor) => format!("manylinux_2_{minor}_{}", self.processor),
            None => format!("linux_{}", self.processor),
        }
    }
}

fn symbol_versions<'a>(
    sections: &SectionTable<'a, Header>,
    endian: Endianness,
    binary: &'a [u8],
) -> Result<Vec<&'a str>> {
    let mut names = Vec::new();
    if let Some((mut libraries, link)) = sections.gnu_verneed(endian, binary)? {
        let strings = sections.strings(endian, binary, link)?;
        while let Some((_, mut versions)) = libraries.next()? {
            while let Some(version) = versions.next()? {
                names.push(str::from_utf8(version.name(endian, strings)?)?);
            }
        }
    }
    Ok(names)
}

fn oldest_glibc(libraries: &[&str], versions: &[&str]) -> Option<u32> {
    let needs = |version: &str| match version.split_once('_')? {
        ("GLIBC", "ABI_DT_RELR") => Some(36),
        ("GLIBC", number) => number.strip_prefix("2.")?.split('.').next()?.parse().ok(),
        // Every system with the oldest glibc has these of libgcc.
        ("GCC", number) if number.starts_with("3.") || number.starts_with("4.") => Some(OLDEST_GLIBC),
        _ => None,
    };
    let oldest = versions.iter().try_fold(OLDEST_GLIBC, |oldest, version| Some(oldest.max(needs(version)?)));
    oldest.filter(|_| libraries.iter().all(|library| EVERYWHERE.contains(library)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_symbol_decides() {
        let libraries = ["libc.so.6", "libgcc_s.so.1"];
        assert_eq!(oldest_glibc(&libraries, &["GLIBC_2.2.5", "GLIBC_2.34", "GLIBC_2.9", "GCC_4.2.0"]), Some(34));
        assert_eq!(oldest_glibc(&libraries, &["GLIBC_2.34", "GLIBC_ABI_DT_RELR"]), Some(36));
        assert_eq!(oldest_glibc(&[], &[]), Some(17));
    }

    #[test]
    fn anything_else_is_not_manylinux() {
        assert_eq!(oldest_glibc(&["libc.so.6", "libssl.so.3"], &["GLIBC_2.17"]), None);
        assert_eq!(oldest_glibc(&["libc.musl-x86_64.so.1"], &[]), None);
        assert_eq!(oldest_glibc(&["libc.so.6"], &["GLIBC_PRIVATE"]), None);
        assert_eq!(oldest_glibc(&["libgcc_s.so.1"], &["GCC_12.0.0"]), None);
    }

    #[test]
    fn a_script_is_refused() {
        assert!(Platform::of(b"#!/bin/sh\n").is_err());
    }
}
