//! Text that is not UTF-8.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, Encoding, WINDOWS_1252};

use super::bytes::Bytes;
use super::{DataError, Result};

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
            let (input, room) = (self.input.fill_buf()?, output.len() - 1);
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

pub(super) fn not_utf8(what: &str) -> DataError {
    let help = "save the file as UTF-8, or name its encoding, as in 'encoding' = 'windows-1252'";
    DataError::new(format!("{what} is not UTF-8 text"), help).confined_to_record()
}

/// Reads a file that names no encoding as UTF-8 or else, if the whole of it bears that out, as Windows-1252.
#[derive(Default)]
pub(super) struct Charset {
    /// `None` until something was not UTF-8.
    is_western: Option<bool>,
}

impl Charset {
    /// `what` names the `text`, which came from `source`.
    #[inline]
    pub fn decode<'a>(&mut self, text: &'a [u8], source: &Bytes, what: impl Fn() -> String) -> Result<Cow<'a, str>> {
        str::from_utf8(text).map(Cow::Borrowed).or_else(|_| self.decode_otherwise(text, source, &what()))
    }

    #[cold]
    fn decode_otherwise<'a>(&mut self, text: &'a [u8], source: &Bytes, what: &str) -> Result<Cow<'a, str>> {
        if let Some(encoding) = source.encoding {
            return Err(DataError { message: format!("{what} is not {} text", encoding.name()), ..not_utf8(what) });
        }
        if !*self.is_western.get_or_insert_with(|| source.path.as_deref().is_some_and(is_western_file)) {
            return Err(not_utf8(what));
        }
        Ok(WINDOWS_1252.decode_without_bom_handling(text).0)
    }

    pub fn is_western(&self) -> bool {
        self.is_western == Some(true)
    }

    pub fn closing_warning(&self) -> Option<String> {
        let warning =
            "the file is not UTF-8, and was read as Windows-1252; set 'encoding' to that, or to the right one";
        self.is_western().then(|| warning.to_owned())
    }
}

fn is_western_file(path: &Path) -> bool {
    let (Ok(mut bytes), mut line) = (Bytes::open(path), Vec::new()) else { return false };
    while let Ok(Some(_)) = bytes.read_line(&mut line) {
        if !line.is_ascii() && !is_western_line(&line) {
            return false;
        }
        line.clear();
    }
    true
}

/// Not if it has a character of UTF-8, a byte that Windows-1252 lacks, or a whole word of another script.
fn is_western_line(line: &[u8]) -> bool {
    line.utf8_chunks().all(|chunk| chunk.valid().is_ascii())
        && !line.iter().any(|byte| [0x81, 0x8d, 0x8f, 0x90, 0x9d].contains(byte))
        && line.split(u8::is_ascii).all(|run| run.len() < 4)
}
