//! The formats that can be read, and how a stored value of any of them becomes today's.

use serde::de::DeserializeOwned;

use crate::codec;

/// A version of the checkpoint format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The format of release 0.1.
    One = 1,
    /// Today's format.
    Two = 2,
}

/// A type that a checkpoint or a log holds at its top level.
pub trait Stored: DeserializeOwned {
    /// What format 1 has in its place.
    type Format1: DeserializeOwned + Into<Self>;
}

impl Format {
    /// The one that is written.
    pub const CURRENT: Format = Format::Two;

    pub(crate) fn numbered(number: u32) -> Option<Format> {
        [Format::One, Format::Two].into_iter().find(|format| format.number() == number)
    }

    pub(crate) fn number(self) -> u32 {
        self as u32
    }

    /// The value that `bytes` begin with, and the rest of them.
    pub(crate) fn take<T: Stored>(self, bytes: &[u8]) -> codec::Result<(T, &[u8])> {
        match self {
            Format::One => postcard::take_from_bytes::<T::Format1>(bytes).map(|(old, rest)| (old.into(), rest)),
            Format::Two => postcard::take_from_bytes(bytes),
        }
    }

    /// Reads a value that was written in this format. Bytes that are left over are an error, since they show that it
    /// was of another type.
    pub fn decode<T: Stored>(self, bytes: &[u8]) -> codec::Result<T> {
        match self.take(bytes)? {
            (value, []) => Ok(value),
            _ => Err(codec::Error::DeserializeBadEncoding),
        }
    }
}
