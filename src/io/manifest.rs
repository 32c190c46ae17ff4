//! The checksums of a folder's whole parts. They are appended to a file beside the checkpoints, so that a checkpoint
//! does not grow with the number of parts.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use super::mark::{HashedFile, Mark, Marker};
use crate::codec;

/// Part of the checkpoint format: a list of pairs of a part's number and its mark.
pub(super) struct Manifest {
    output: BufWriter<HashedFile>,
    marker: Marker,
}

impl Manifest {
    pub fn open(path: &Path, mark: Option<Mark>) -> io::Result<Manifest> {
        let (output, marker) = Marker::open(path, mark)?;
        Ok(Manifest { output, marker })
    }

    pub fn add(&mut self, part: u64, mark: Mark) -> io::Result<()> {
        self.output.write_all(&codec::encode(&(part, mark)).map_err(io::Error::other)?)
    }

    pub fn save(&mut self) -> io::Result<Option<Mark>> {
        self.output.flush()?;
        self.marker.mark()
    }

    /// The parts that it listed as of `mark`.
    pub fn read(path: &Path, mark: Mark) -> io::Result<Vec<(u64, Mark)>> {
        mark.check(path)?;
        let mut bytes = Vec::new();
        File::open(path)?.take(mark.length).read_to_end(&mut bytes)?;
        let mut parts = Vec::new();
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let (part, after) = postcard::take_from_bytes(rest).map_err(io::Error::other)?;
            parts.push(part);
            rest = after;
        }
        Ok(parts)
    }
}
