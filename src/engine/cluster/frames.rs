//! What two processes say to each other. Each message is its length, in four bytes, and its encoding.

use std::io::{self, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::codec::{self, Bytes, Fingerprint};

/// The most data in one frame, and the longest message that is taken.
pub(super) const DATA_BYTES: usize = 1 << 20;
const LONGEST: usize = 16 << 20;

/// The first message each way. It must stay the same in every version, so that two versions can refuse each other.
#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    pub greeting: [u8; 14],
    pub process: usize,
    pub fingerprint: Fingerprint,
}

pub(super) const GREETING: [u8; 14] = *b"recant cluster";

#[derive(Serialize, Deserialize)]
pub(super) enum Frame {
    /// The sender is alive.
    Beat,
    /// For the channel of this number.
    Data(u32, Bytes),
    /// The sender has done with a channel; with why, if its run failed.
    Closed(u32, Option<String>),
    /// The whole cluster is over, for this reason.
    Failed(String),
    Farewell,
}

pub(super) fn write(mut output: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = (bytes.len() - 4) as u32;
    bytes[..4].copy_from_slice(&length.to_le_bytes());
    output.write_all(&bytes)
}

pub(super) fn read<T: DeserializeOwned>(mut input: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    let garbled = || io::Error::new(io::ErrorKind::InvalidData, "it is not recant");
    input.read_exact(&mut length)?;
    let length = Some(u32::from_le_bytes(length) as usize).filter(|length| *length <= LONGEST).ok_or_else(garbled)?;
    let mut bytes = vec![0; length];
    input.read_exact(&mut bytes)?;
    codec::decode(&bytes).map_err(|_| garbled())
}
