//! The terminal: lines on stderr, a progress bar, and a result that is drawn over itself.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use unicode_width::UnicodeWidthChar;

use super::Failure;
use crate::data::monitor::{Monitor, Notice, Progress};
use crate::data::{grouped, printable, warn};
use crate::io::Screen;
use crate::locking::lock;

const BETWEEN_FRAMES: Duration = Duration::from_millis(50);

/// Whether stderr has had a line since the last frame, which drawing over that would wipe out.
static HAS_PRINTED: AtomicBool = AtomicBool::new(false);

/// Writes a line to stderr. If that is closed nobody can read it, and `eprintln!` would panic.
pub(super) fn print_to_stderr(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{text}");
    HAS_PRINTED.store(true, Ordering::Relaxed);
}

pub(super) fn stdout() -> Box<dyn Write + Send> {
    Box::new(BufWriter::with_capacity(1 << 16, io::stdout()))
}

/// A bar on stderr, if that is a terminal.
struct Bar {
    bar: ProgressBar,
    /// A run's bar is hidden until it has lasted a second.
    appears_at: Option<Instant>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

/// Prints notices, draws progress, and lets Ctrl-C interrupt a run once it has started.
pub(super) fn monitor() -> Monitor {
    let shown: Arc<Mutex<Option<Bar>>> = Arc::default();
    let monitor = Monitor::default();
    let interrupt = monitor.interrupt_flag();
    let for_notices = Arc::clone(&shown);
    let on_notice = move |notice: &Notice| {
        let prefix = if notice.is_warning { "warning: " } else { "" };
        let print = || print_to_stderr(format!("{prefix}{}", printable(&notice.text)));
        match &*lock(&for_notices) {
            Some(Bar { bar, .. }) => bar.suspend(print),
            None => print(),
        }
    };
    let on_progress = move |progress: &Progress| match progress {
        // The run is blocked, so it cannot return this error.
        Progress::Stuck(error) => {
            Failure::Error(error.clone()).report();
            std::process::exit(1);
        }
        Progress::Started { .. } => {
            catch_interrupts(&interrupt);
            draw(&mut lock(&shown), progress);
        }
        _ => draw(&mut lock(&shown), progress),
    };
    monitor.on_notice(on_notice).on_progress(on_progress)
}

fn draw(shown: &mut Option<Bar>, progress: &Progress) {
    match *progress {
        // A bar would break into the rows.
        Progress::Started { streams_to_writer: true, .. } if io::stdout().is_terminal() => {}
        Progress::Started { total_bytes, .. } => {
            let template = match total_bytes {
                Some(_) => "{wide_bar} {percent}%  {msg}  {eta} left",
                None => "{spinner} {msg}  {elapsed}",
            };
            let bar = ProgressBar::with_draw_target(total_bytes, ProgressDrawTarget::hidden());
            let appears_at = Some(Instant::now() + Duration::from_secs(1));
            *shown = Some(Bar { bar: bar.with_style(style(template)), appears_at });
        }
        Progress::Read { bytes, rows } => {
            let Some(Bar { bar, appears_at }) = shown else { return };
            if appears_at.take_if(|appears_at| *appears_at <= Instant::now()).is_some() {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            if !bar.is_hidden() {
                bar.set_position(bytes);
                bar.set_message(format!("{} rows", grouped(rows)));
            }
        }
        Progress::Measured { done, planned } => {
            let Bar { bar, .. } = shown.get_or_insert_with(|| {
                let bar = ProgressBar::new(planned).with_style(style("{wide_bar} {pos} of {len} runs  {elapsed}"));
                bar.enable_steady_tick(Duration::from_millis(200));
                Bar { bar, appears_at: None }
            });
            bar.set_length(planned);
            bar.set_position(done);
        }
        Progress::Finished | Progress::Stuck(_) => {
            if let Some(Bar { bar, .. }) = shown.take() {
                bar.finish_and_clear();
            }
        }
    }
}

/// From now on Ctrl-C or a request to terminate stops the inputs. A second one ends the process as it stands.
fn catch_interrupts(is_interrupted: &Arc<AtomicBool>) {
    for signal in [SIGINT, SIGTERM] {
        let caught = flag::register_conditional_default(signal, Arc::clone(is_interrupted))
            .and_then(|_| flag::register(signal, Arc::clone(is_interrupted)));
        if let Err(error) = caught {
            warn(&format!("an interrupt will end the run at once, as it cannot be caught: {error}"));
        }
    }
    // A file at its size limit is then a full disk, and not a crash.
    #[cfg(unix)]
    let _ = flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
}

/// The terminal on stdout.
#[derive(Default)]
pub(super) struct Terminal {
    lines_drawn: usize,
    drawn_at: Option<Instant>,
}

impl Screen for Terminal {
    fn lines(&self) -> usize {
        console::Term::stdout().size().0.into()
    }

    fn is_ready(&self) -> bool {
        self.drawn_at.is_none_or(|drawn_at| drawn_at.elapsed() >= BETWEEN_FRAMES)
    }

    /// Lines are cut to the screen, as one that wrapped would be miscounted.
    fn draw(&mut self, frame: &str) -> io::Result<()> {
        let mut output = stdout();
        let has_printed = HAS_PRINTED.swap(false, Ordering::Relaxed);
        if self.lines_drawn > 0 && !has_printed {
            write!(output, "\r\x1b[{}A", self.lines_drawn)?;
        }
        let columns = usize::from(console::Term::stdout().size().1);
        for line in frame.lines() {
            let mut width = 0;
            let fits = |letter: &char| {
                width += letter.width().unwrap_or(0);
                width < columns
            };
            writeln!(output, "{}\x1b[K", String::from_iter(line.chars().take_while(fits)))?;
        }
        self.lines_drawn = frame.lines().count();
        self.drawn_at = Some(Instant::now());
        write!(output, "\x1b[J")?;
        output.flush()
    }
}
