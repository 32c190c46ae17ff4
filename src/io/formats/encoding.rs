//! Text that is not UTF-8.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::DataError;

/// Stands for what an encoding does not allow. UTF-8 has no such byte, so its record is refused in its turn.
const MALFORMED: u8 = 0xff;

/// Gives text as UTF-8. It is read through a buffer, and so always has room for a few characters.
pub(super) struct Transcoded<R> {
    input: BufReader<R>,
    /// `None` after the end.
    decoder: Option<Decoder>,
}

impl<R: Read> Transcoded<R> {
    pub fn new(input: R, encoding: &'static Encoding) -> Self {
        Transcoded { input: BufReader::new(input), decoder: Some(encoding.new_decoder_without_bom_handling()) }
    }
}

impl<R: Read> Read for Transcoded<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let input = self.input.fill_buf()?;
            let room = output.len() - 1;
            let is_last = input.is_empty();
            let (outcome, read, mut written) =
                decoder.decode_to_utf8_without_replacement(input, &mut output[..room], is_last);
            self.input.consume(read);
            match outcome {
                DecoderResult::Malformed(..) => (output[written], written) = (MALFORMED, written + 1),
                _ if is_last => self.decoder = None,
                _ => {}
            }
            if written > 0 {
                return Ok(written);
            }
        }
        Ok(0)
    }
}

pub(super) const NAME_THE_ENCODING: &str =
    "save the file as UTF-8, or name its encoding, as in 'encoding' = 'windows-1252'";

/// `encoding` is the one that an option or a byte-order mark has named.
pub(super) fn malformed(what: &str, encoding: Option<&'static Encoding>) -> DataError {
    let message = format!("{what} is not {} text", encoding.unwrap_or(UTF_8).name());
    DataError::new(message, NAME_THE_ENCODING).confined_to_record()
}
