//! How a command ends badly, and how it warns.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::Error;
use crate::io::{DataError, printable};
pub(super) use crate::io::{tell_unescaped as tell, warn};

pub(super) enum Failure {
    /// A wrong call or query, as the text to show.
    Call(String),
    /// Data or the run failed, as the text to show.
    Run(String),
    /// Whoever read the output has had enough.
    ClosedPipe,
    /// The command has printed its answer, and the exit code must tell it too.
    AnswerIsNo,
    /// Ctrl-C cut short inputs that had more.
    Interrupted,
}

fn text(message: impl Display, help: impl Display) -> String {
    format!("error: {}\n  help: {}", printable(&message.to_string()), printable(&help.to_string()))
}

impl Failure {
    pub fn call(message: impl Display, help: impl Display) -> Failure {
        Failure::Call(text(message, help))
    }

    pub fn run(message: impl Display, help: impl Display) -> Failure {
        Failure::Run(text(message, help))
    }

    pub fn writing(target: impl Display, error: &io::Error) -> Failure {
        Failure::run(
            format!("cannot write {target}: {error}"),
            "check that its folder exists, is writable and has room",
        )
    }

    /// A failure to write the results, whose reader may rightly have gone.
    pub fn writing_results(target: impl Display, error: &io::Error) -> Failure {
        if error.kind() == io::ErrorKind::BrokenPipe { Failure::ClosedPipe } else { Failure::writing(target, error) }
    }

    /// A checkpoint or a cluster that does not suit the call.
    pub fn refusal(error: Error) -> Failure {
        let DataError { message, help, .. } = DataError::parted(&error);
        Failure::call(message, help)
    }

    /// A checkpoint or a cluster that has failed.
    pub fn of_run(error: Error) -> Failure {
        DataError::parted(&error).into()
    }

    /// An output that is not as a checkpoint left it.
    pub fn spoilt(error: io::Error) -> Failure {
        Failure::call(error, "restore it, or remove the checkpoints to start afresh")
    }

    /// On one line, with the way out, if there is anything to tell.
    pub fn message(&self) -> Option<String> {
        let (Failure::Call(text) | Failure::Run(text)) = self else { return None };
        Some(text.trim_start_matches("error: ").replace("\n  help: ", "; "))
    }

    pub fn report(self) -> ExitCode {
        let (text, code) = match self {
            Failure::Call(text) => (text, 2),
            Failure::Run(text) => (text, 1),
            Failure::ClosedPipe => return ExitCode::SUCCESS,
            Failure::AnswerIsNo => return ExitCode::FAILURE,
            Failure::Interrupted => return ExitCode::from(130),
        };
        tell(text);
        ExitCode::from(code)
    }
}

impl From<DataError> for Failure {
    fn from(error: DataError) -> Failure {
        let place = if error.file.is_empty() { String::new() } else { error.place() + ": " };
        Failure::run(place + &error.message, error.help)
    }
}

/// Writes a command's result, which is called `what` if that fails.
pub(super) fn print_lines(what: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    let written = lines.into_iter().try_for_each(|line| writeln!(stdout, "{}", printable(line.as_ref())));
    written.map_err(|error| Failure::writing_results(what, &error))
}

/// Writes a header and rows in columns. All but the first are figures, and so are set to the right.
pub(super) fn print_table(rows: &[Vec<String>]) -> Result<(), Failure> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate();
        cells
            .map(
                |(column, (cell, &width))| {
                    if column == 0 { format!("{cell:width$}") } else { format!("  {cell:>width$}") }
                },
            )
            .collect::<String>()
    };
    print_lines("the table", rows.iter().map(line))
}
