//! Values as bytes, for checkpoints and for the links between processes.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

pub use postcard::{Error, Result};
/// Bytes that are copied whole, and not one by one.
pub(crate) use serde_bytes::ByteBuf as Bytes;

pub(crate) fn encode(value: &impl Serialize) -> Result<Bytes> {
    postcard::to_allocvec(value).map(Bytes::from)
}

/// Bytes that are left over show that they were of another type.
pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    match postcard::take_from_bytes(bytes)? {
        (value, []) => Ok(value),
        _ => Err(Error::DeserializeBadEncoding),
    }
}

pub(crate) fn checksum(seed: u64, bytes: &[u8]) -> u64 {
    twox_hash::XxHash64::oneshot(seed, bytes)
}

/// Hashes the next `length` bytes of `input`, and fails if it has fewer.
#[allow(dead_code, reason = "only the connectors hash files")]
pub(crate) fn hash_next(
    hasher: &mut impl std::hash::Hasher,
    mut input: impl std::io::Read,
    length: u64,
) -> std::io::Result<()> {
    const BUFFER_BYTES: u64 = 1 << 18;
    let mut buffer = vec![0; length.min(BUFFER_BYTES) as usize];
    let mut left = length;
    while left > 0 {
        let part = &mut buffer[..left.min(BUFFER_BYTES) as usize];
        input.read_exact(part)?;
        hasher.write(part);
        left -= part.len() as u64;
    }
    Ok(())
}

/// Stands for a text that is too long to show.
pub(crate) fn digest(text: &str) -> String {
    format!("#{:016x}", checksum(0, text.as_bytes()))
}

/// The named settings that two runs must agree on: a run and its checkpoint, or two processes of a cluster.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fingerprint(Vec<(String, String)>);

impl Fingerprint {
    /// Adds a setting. A value that begins with `#` is left out of messages.
    pub fn with(mut self, name: impl Display, value: impl Display) -> Fingerprint {
        self.0.push((name.to_string(), value.to_string()));
        self
    }

    /// Adds the settings of `more`.
    pub fn and(mut self, more: Fingerprint) -> Fingerprint {
        self.0.extend(more.0);
        self
    }

    /// The value of a setting.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Describes the first setting that differs, as "another NAME (…)". One that either lacks is skipped, so that a
    /// later version can add settings.
    pub fn difference(&self, theirs: &Fingerprint) -> Option<String> {
        self.0.iter().find_map(|(name, here)| {
            let (_, there) = theirs.0.iter().find(|(other, there)| other == name && there != here)?;
            let values = if here.starts_with('#') { String::new() } else { format!(" ({there}, and here {here})") };
            Some(format!("another {name}{values}"))
        })
    }
}

/// Whether two values serialize to the same bytes. It compares states of an aggregate, which need not be `PartialEq`.
/// States that mean the same may still differ here.
pub fn encode_alike<S: Serialize>(left: &S, right: &S) -> bool {
    postcard::to_allocvec(left).is_ok_and(|left| postcard::to_allocvec(right) == Ok(left))
}
