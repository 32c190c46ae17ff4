//! What timely reads from another process: whole messages, and then a proper end.
//!
//! Timely's reading thread panics at any other end, which would abort a host that is built with `panic = "abort"`. A
//! peer may go in the middle of a message, so a message is held back until all of it has come.

use std::io::{self, Read};

use timely::communication::networking::MessageHeader;

/// A message with no content ends timely's stream.
const LAST: MessageHeader =
    MessageHeader { channel: 0, source: 0, target_lower: 0, target_upper: 0, length: 0, seqno: 0 };

#[derive(Default)]
pub(super) struct Inbound {
    bytes: Vec<u8>,
    /// How many of them have been read, and how many are of whole messages.
    read: usize,
    whole: usize,
    /// Whether the last of the whole messages ends the stream.
    has_ended: bool,
}

impl Inbound {
    /// `receive` waits for more bytes, and gives none if no more are wanted.
    pub fn read(&mut self, buffer: &mut [u8], mut receive: impl FnMut() -> Option<Vec<u8>>) -> io::Result<usize> {
        while self.read == self.whole && !self.has_ended {
            self.bytes.drain(..self.whole);
            self.read = 0;
            self.whole = 0;
            match receive() {
                Some(more) if self.bytes.is_empty() => self.bytes = more,
                Some(more) => self.bytes.extend_from_slice(&more),
                None => {
                    self.bytes.clear();
                    LAST.write_to(&mut self.bytes)?;
                }
            }
            while !self.has_ended
                && let Some(header) = MessageHeader::try_read(&self.bytes[self.whole..])
            {
                self.whole += header.required_bytes();
                self.has_ended = header.length == 0;
            }
        }
        let length = (&self.bytes[self.read..self.whole]).read(buffer)?;
        self.read += length;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(content: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        MessageHeader { length: content.len(), ..LAST }.write_to(&mut bytes).unwrap();
        bytes.extend_from_slice(content);
        bytes
    }

    #[test]
    fn a_stream_that_is_cut_anywhere_ends_properly_after_its_whole_messages() {
        let messages = [message(b"first"), message(b"second"), message(b"")];
        let sent = messages.concat();
        for cut in 0..=sent.len() {
            let mut frames = sent[..cut].chunks(7).map(<[u8]>::to_vec);
            let mut inbound = Inbound::default();
            let mut received = Vec::new();
            let mut buffer = [0; 10];
            while let length @ 1.. = inbound.read(&mut buffer, || frames.next()).unwrap() {
                received.extend_from_slice(&buffer[..length]);
            }
            let whole = (0..3).rfind(|&count| messages[..count].concat().len() <= cut).unwrap();
            assert_eq!(received, [messages[..whole].concat(), message(b"")].concat(), "cut at {cut}");
        }
    }
}
