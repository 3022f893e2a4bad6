//! A snapshot; or, to get past its checksums, a byte for its version and then its frames, each a line that starts with
//! its tag.

#![no_main]

#[path = "../../crates/apiserver/src/snapshot/format.rs"]
#[allow(dead_code, reason = "some of it serves only the server")]
mod format;

use coracle_fuzz::mutator;
use format::{Entry, ReadError, Reader, Source, Summary, Writer};
use libfuzzer_sys::fuzz_target;
use ring::digest::{SHA256, digest};

fuzz_target!(|input: &[u8]| {
    check(input);
    check(&seal(input));
});

fn check(file: &[u8]) {
    let (source, entries, summary) = match read(file) {
        Ok(contents) => contents,
        Err(ReadError::Truncated(offset) | ReadError::Damaged { offset, .. }) => {
            return assert!(offset <= file.len() as u64);
        }
        Err(error) => return assert!(!matches!(error, ReadError::Io(_))),
    };
    assert_eq!(summary.objects, entries.len() as u64);

    let mut copy = Vec::new();
    let mut writer = Writer::new(&mut copy, source).unwrap();
    entries.iter().for_each(|entry| writer.add(&entry.collection, &entry.name, &entry.json).unwrap());
    writer.finish(summary.clone()).unwrap();
    assert_eq!(read(&copy).unwrap(), (source, entries, summary));

    // The last checksum differs from file to file, and so picks the place.
    let place = usize::from(u16::from_be_bytes(*file.last_chunk().unwrap()));
    let (byte, bit) = (place / 8 % file.len(), place % 8);
    assert!(matches!(read(&file[..byte]), Err(ReadError::Truncated(_))), "a cut at {byte} does not show");
    assert!(read(&[file, &[0]].concat()).is_err(), "an added byte does not show");
    let mut flipped = file.to_vec();
    flipped[byte] ^= 1 << bit;
    assert!(matches!(read(&flipped), Err(ReadError::Damaged { .. } | ReadError::Foreign)), "a flip at {byte}");
}

fn read(file: &[u8]) -> Result<(Source, Vec<Entry>, Summary), ReadError> {
    let mut reader = Reader::new(file)?;
    let entries = std::iter::from_fn(|| reader.next_entry().transpose()).collect::<Result<_, _>>()?;
    Ok((reader.header().source, entries, reader.summary().unwrap().clone()))
}

/// Written from the description of the format, and not with its writer.
fn seal(input: &[u8]) -> Vec<u8> {
    let (version, frames) = input.split_first().unwrap_or((&1, &[]));
    let add_check = |file: &mut Vec<u8>| file.extend_from_slice(&digest(&SHA256, file).as_ref()[..8]);
    let mut file = [&b"coracle snapshot\0\0\0"[..], &[*version]].concat();
    add_check(&mut file);
    for (tag, payload) in frames.split(|byte| *byte == b'\n').filter_map(<[u8]>::split_first).take(32) {
        let length = payload.len() as u32;
        file.extend([&[*tag][..], &length.to_be_bytes(), &(!length).to_be_bytes(), payload].concat());
        add_check(&mut file);
    }
    file
}

mutator!(|input, rng| (rng.u8(..50) == 0).then(|| seal(input)));
