//! The Python package: the binary as a script, and the pytest plugin in `python/`.

use anyhow::Result;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::digest::{SHA256, digest};

use super::{Contents, VERSION, pack, pack::File, read};
use crate::workspace;

const MODULES: [&str; 4] = ["__init__.py", "_cluster.py", "_fixtures.py", "py.typed"];

pub fn build(contents: &Contents) -> Result<File> {
    let (name, tag) = (format!("coracle-{VERSION}"), format!("py3-none-{}", contents.platform.wheel_tag()));
    let (sources, info) = (workspace::root().join("python"), format!("{name}.dist-info"));
    let mut files = vec![File::program(format!("{name}.data/scripts/coracle"), contents.binary.clone())];
    for module in MODULES {
        let path = format!("pytest_coracle/{module}");
        files.push(File::text(&path, read(&sources.join(&path))?));
    }
    files.extend(contents.licences.iter().map(|file| file.inside(&format!("{info}/licenses"))));
    let wheel = format!("Wheel-Version: 1.0\nGenerator: xtask ({VERSION})\nRoot-Is-Purelib: false\nTag: {tag}\n");
    files.extend([
        File::text(format!("{info}/METADATA"), metadata(&contents.licences)),
        File::text(format!("{info}/WHEEL"), wheel),
        File::text(format!("{info}/entry_points.txt"), "[pytest11]\ncoracle = pytest_coracle\n"),
    ]);
    let record = String::from_iter(files.iter().map(record_line));
    files.push(File::text(format!("{info}/RECORD"), format!("{record}{info}/RECORD,,\n")));
    Ok(File::text(format!("{name}-{tag}.whl"), pack::zip(&files, contents.compression)?))
}

fn metadata(licences: &[File]) -> String {
    let licences = String::from_iter(licences.iter().map(|file| format!("License-File: {}\n", file.name)));
    format!(
        "Metadata-Version: 2.4
Name: coracle
Version: {VERSION}
Summary: A Kubernetes API that is ready in milliseconds, and a pytest fixture that gives each test its own
{licences}Classifier: Framework :: Pytest
Classifier: Typing :: Typed
Requires-Python: >=3.11
Provides-Extra: test
Requires-Dist: pytest>=8; extra == \"test\"
Requires-Dist: kubernetes; extra == \"test\"
"
    )
}

fn record_line(file: &File) -> String {
    let hash = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, &file.bytes));
    format!("{},sha256={hash},{}\n", file.name, file.bytes.len())
}
