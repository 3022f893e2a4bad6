//! The bytes of a snapshot.
//!
//! It starts with `coracle snapshot`, the format's version and a check. Every later version must keep those three.
//! Frames follow: a tag, the payload's length, that length inverted, the payload and a check. There is one header,
//! any number of entries and one summary. Numbers are 32 bits, big-endian. A check is the first 8 bytes of the SHA-256
//! of all that precedes it, so a frame that is lost or moved shows too.

use std::io::{self, Read, Write};

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const MAGIC: &[u8; 16] = b"coracle snapshot";
const VERSION: u32 = 1;
const CHECK_BYTES: usize = 8;
/// Far above any object that a server stores.
const MAX_PAYLOAD: u32 = 64 << 20;
const HEADER: u8 = b'H';
const ENTRY: u8 = b'E';
const SUMMARY: u8 = b'S';

/// Why a snapshot cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum ReadError {
    #[error("it is not a Coracle snapshot; make one with `coracle snapshot save`")]
    Foreign,
    #[error("it has format version {0}, and this Coracle reads up to {VERSION}; upgrade Coracle")]
    Newer(u32),
    #[error("it is cut short after {0} bytes; copy it again, or use another snapshot")]
    Truncated(u64),
    #[error("it is damaged before byte {offset} ({cause}); copy it again, or use another snapshot")]
    Damaged { offset: u64, cause: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// How a snapshot was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// From Coracle's store, whole and at one revision.
    Store,
    /// By listing, through the API of any Kubernetes.
    Api,
}

/// What is known before the first entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Header {
    /// How it was taken.
    pub source: Source,
    /// When, in seconds since 1970.
    pub taken: i64,
}

/// One object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// Such as `deployments.apps`.
    pub collection: String,
    /// `namespace/name`, or the name alone.
    pub name: String,
    /// Its JSON.
    pub json: Vec<u8>,
}

/// What is known after the last entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Summary {
    /// The number of entries.
    pub objects: u64,
    /// The source's newest resourceVersion.
    pub revision: u64,
    /// What was left out or changed on purpose, a sentence each. The text may be anyone's.
    pub notes: Vec<String>,
    /// What should be there but could not be read, a sentence each. The text may be anyone's.
    pub gaps: Vec<String>,
}

fn check_of(digest: &Context) -> [u8; CHECK_BYTES] {
    let whole = digest.clone().finish();
    std::array::from_fn(|index| whole.as_ref()[index])
}

/// Writes a snapshot. Without [`finish`](Self::finish), no reader accepts it.
pub struct Writer<W> {
    output: W,
    digest: Context,
    objects: u64,
}

impl<W: Write> Writer<W> {
    /// Starts one, dated now.
    pub fn new(output: W, source: Source) -> io::Result<Self> {
        let mut writer = Self { output, digest: Context::new(&SHA256), objects: 0 };
        writer.checked(&[MAGIC, &VERSION.to_be_bytes()])?;
        let header = Header { source, taken: jiff::Timestamp::now().as_second() };
        writer.frame(HEADER, &[&serde_json::to_vec(&header)?])?;
        Ok(writer)
    }

    /// Adds an [`Entry`].
    pub fn add(&mut self, collection: &str, name: &str, json: &[u8]) -> io::Result<()> {
        let [collection, name] = [collection, name].map(str::as_bytes);
        let lengths = [length(collection.len())?, length(name.len())?].map(u32::to_be_bytes);
        self.objects += 1;
        self.frame(ENTRY, &[&lengths[0], collection, &lengths[1], name, json])
    }

    /// Ends it, and returns the summary with the objects counted.
    pub fn finish(&mut self, summary: Summary) -> io::Result<Summary> {
        let summary = Summary { objects: self.objects, ..summary };
        self.frame(SUMMARY, &[&serde_json::to_vec(&summary)?])?;
        self.output.flush()?;
        Ok(summary)
    }

    pub(super) fn output(&mut self) -> &mut W {
        &mut self.output
    }

    fn frame(&mut self, tag: u8, payload: &[&[u8]]) -> io::Result<()> {
        let length = length(payload.iter().map(|part| part.len()).sum())?;
        self.checked(&[&[&[tag][..], &length.to_be_bytes(), &(!length).to_be_bytes()], payload].concat())
    }

    fn checked(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        for part in parts {
            self.digest.update(part);
            self.output.write_all(part)?;
        }
        let check = check_of(&self.digest);
        self.digest.update(&check);
        self.output.write_all(&check)
    }
}

fn length(bytes: usize) -> io::Result<u32> {
    let fitting = u32::try_from(bytes).ok().filter(|bytes| *bytes <= MAX_PAYLOAD);
    fitting.ok_or_else(|| io::Error::other(format!("an object of {bytes} bytes is too large for a snapshot")))
}

/// Reads a snapshot, holding one entry at a time. It is whole only once [`Self::next_entry`] has returned `None`.
pub struct Reader<R> {
    frames: Frames<R>,
    header: Header,
    objects: u64,
    summary: Option<Summary>,
}

impl<R: Read> Reader<R> {
    /// Reads as far as the first entry.
    pub fn new(input: R) -> Result<Self, ReadError> {
        let mut frames = Frames { input, digest: Context::new(&SHA256), offset: 0 };
        let start = frames.up_to(MAGIC.len() as u32)?;
        if !MAGIC.starts_with(&start) {
            return Err(ReadError::Foreign);
        }
        let version = u32::from_be_bytes(frames.array()?);
        frames.check()?;
        if version > VERSION {
            return Err(ReadError::Newer(version));
        }
        let header = match frames.next()? {
            (HEADER, payload) if version == VERSION => frames.parse(&payload)?,
            _ => return Err(frames.damaged("it has no header")),
        };
        Ok(Self { frames, header, objects: 0, summary: None })
    }

    /// How and when it was taken.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The summary, once every entry has been read.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_ref()
    }

    /// The next entry, or `None` at the end of a snapshot that is whole.
    pub fn next_entry(&mut self) -> Result<Option<Entry>, ReadError> {
        if self.summary.is_some() {
            return Ok(None);
        }
        match self.frames.next()? {
            (ENTRY, payload) => {
                self.objects += 1;
                entry(&payload).map(Some).ok_or_else(|| self.damaged("an object's name is malformed"))
            }
            (SUMMARY, payload) => {
                let summary: Summary = self.frames.parse(&payload)?;
                if summary.objects != self.objects {
                    return Err(self.damaged(format!("it has {} objects of {}", self.objects, summary.objects)));
                } else if !self.frames.up_to(1)?.is_empty() {
                    return Err(self.damaged("something follows its end"));
                }
                self.summary = Some(summary);
                Ok(None)
            }
            _ => Err(self.damaged("a frame is of no known kind")),
        }
    }

    pub(super) fn damaged(&self, cause: impl Into<String>) -> ReadError {
        self.frames.damaged(cause)
    }
}

fn entry(payload: &[u8]) -> Option<Entry> {
    fn text(bytes: &[u8]) -> Option<(String, &[u8])> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (text, rest) = rest.split_at_checked(u32::from_be_bytes(*length).try_into().ok()?)?;
        Some((str::from_utf8(text).ok().filter(|text| !text.is_empty())?.into(), rest))
    }
    let (collection, rest) = text(payload)?;
    let (name, json) = text(rest)?;
    Some(Entry { collection, name, json: json.into() })
}

struct Frames<R> {
    input: R,
    digest: Context,
    offset: u64,
}

impl<R: Read> Frames<R> {
    fn next(&mut self) -> Result<(u8, Vec<u8>), ReadError> {
        let ([tag], length, inverted) = (self.array()?, self.array()?, self.array()?);
        let length = u32::from_be_bytes(length);
        if length != !u32::from_be_bytes(inverted) || length > MAX_PAYLOAD {
            return Err(self.damaged("a length is wrong"));
        }
        let payload = self.up_to(length)?;
        self.check()?;
        Ok((tag, payload))
    }

    fn check(&mut self) -> Result<(), ReadError> {
        let expected = check_of(&self.digest);
        if self.array()? == expected { Ok(()) } else { Err(self.damaged("a checksum does not match")) }
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], ReadError> {
        self.up_to(N as u32)?.try_into().map_err(|_| ReadError::Truncated(self.offset))
    }

    /// Memory grows with the bytes that arrive, and not with the length that is claimed.
    fn up_to(&mut self, length: u32) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length.min(1 << 16) as usize);
        self.input.by_ref().take(length.into()).read_to_end(&mut bytes)?;
        self.digest.update(&bytes);
        self.offset += bytes.len() as u64;
        Ok(bytes)
    }

    fn parse<T: DeserializeOwned>(&self, payload: &[u8]) -> Result<T, ReadError> {
        serde_json::from_slice(payload).map_err(|cause| self.damaged(cause.to_string()))
    }

    fn damaged(&self, cause: impl Into<String>) -> ReadError {
        ReadError::Damaged { offset: self.offset, cause: cause.into() }
    }
}
