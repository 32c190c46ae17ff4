//! What is told to a person: lines on stderr, and a result that is drawn over itself.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthChar;

use super::printable;

const BETWEEN_FRAMES: Duration = Duration::from_millis(50);

/// Whether stderr has had a line since the last frame, which drawing over that would wipe out.
static HAS_TOLD: AtomicBool = AtomicBool::new(false);

/// Writes a line to stderr. If that is closed there is nobody left to tell, and `eprintln!` would panic.
pub(crate) fn tell_unescaped(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{text}");
    HAS_TOLD.store(true, Ordering::Relaxed);
}

pub(crate) fn tell(message: &str) {
    tell_unescaped(printable(message));
}

pub(crate) fn warn(message: &str) {
    tell(&format!("warning: {message}"));
}

/// The terminal on stdout.
pub(super) struct Screen {
    output: Box<dyn Write + Send>,
    lines_drawn: usize,
    drawn_at: Option<Instant>,
}

impl Screen {
    pub fn new(output: Box<dyn Write + Send>) -> Screen {
        Screen { output, lines_drawn: 0, drawn_at: None }
    }

    /// Lines and columns.
    pub fn size(&self) -> (usize, usize) {
        let (lines, columns) = console::Term::stdout().size();
        (lines.into(), columns.into())
    }

    pub fn is_ready(&self) -> bool {
        self.drawn_at.is_none_or(|drawn_at| drawn_at.elapsed() >= BETWEEN_FRAMES)
    }

    /// Replaces the frame before. Lines are cut to the screen, as one that wrapped would be miscounted.
    pub fn draw(&mut self, frame: &str) -> io::Result<()> {
        if self.lines_drawn > 0 && !HAS_TOLD.load(Ordering::Relaxed) {
            write!(self.output, "\r\x1b[{}A", self.lines_drawn)?;
        }
        HAS_TOLD.store(false, Ordering::Relaxed);
        let columns = self.size().1;
        for line in frame.lines() {
            let mut width = 0;
            let fits = |letter: &char| {
                width += letter.width().unwrap_or(0);
                width < columns
            };
            writeln!(self.output, "{}\x1b[K", String::from_iter(line.chars().take_while(fits)))?;
        }
        (self.lines_drawn, self.drawn_at) = (frame.lines().count(), Some(Instant::now()));
        write!(self.output, "\x1b[J")?;
        self.output.flush()
    }
}
