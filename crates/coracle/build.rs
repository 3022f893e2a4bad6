//! Has the linker put the functions that every start runs side by side.
//!
//! Linux maps code 64 KiB at a time, so scattered they would make most of the binary resident. The list only orders the
//! code: a stale one costs memory, and `cargo xtask layout` writes it again.

use std::{env, fs, io, path::Path};

const LIST: &str = "startup-functions.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={LIST}");
    let variable = |name| env::var(name).unwrap_or_default();
    // Rust's own choices read linker scripts, but gold and mold do not.
    let has_usual_linker = variable("RUSTC_LINKER").is_empty()
        && variable("MOLD_PATH").is_empty()
        && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" || !has_usual_linker {
        return Ok(());
    }
    let mut script = "SECTIONS { .text.startup : { *(\n".to_owned();
    for prefix in fs::read_to_string(LIST)?.lines().filter(|line| !line.starts_with('#')) {
        script += &format!(".text.{prefix}* .text.unlikely.{prefix}*\n");
    }
    let path = Path::new(&variable("OUT_DIR")).join("startup.ld");
    fs::write(&path, script + ") } } INSERT BEFORE .text;\n")?;
    println!("cargo::rustc-link-arg-bins=-T{}", path.display());
    Ok(())
}
