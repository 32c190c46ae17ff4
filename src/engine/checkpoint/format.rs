//! The formats that can be read, and how a stored value of any of them becomes today's.

use serde::de::DeserializeOwned;

use crate::codec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    One = 1,
    Two = 2,
}

/// What a checkpoint or a log holds at its top. Every implementation is in [`format_1`](super::format_1).
pub(crate) trait Stored: DeserializeOwned {
    /// What format 1 has in its place.
    type Format1: DeserializeOwned + Into<Self>;
}

impl Format {
    /// The one that is written.
    pub const CURRENT: Format = Format::Two;

    pub fn numbered(number: u32) -> Option<Format> {
        [Format::One, Format::Two].into_iter().find(|format| format.number() == number)
    }

    pub fn number(self) -> u32 {
        self as u32
    }

    /// The value that `bytes` begin with, and the rest of them.
    pub fn take<T: Stored>(self, bytes: &[u8]) -> codec::Result<(T, &[u8])> {
        match self {
            Format::One => postcard::take_from_bytes::<T::Format1>(bytes).map(|(old, rest)| (old.into(), rest)),
            Format::Two => postcard::take_from_bytes(bytes),
        }
    }

    /// Bytes that are left over show that they were of another type.
    pub fn decode<T: Stored>(self, bytes: &[u8]) -> codec::Result<T> {
        match self.take(bytes)? {
            (value, []) => Ok(value),
            _ => Err(codec::Error::DeserializeBadEncoding),
        }
    }
}
