//! The error of SQL, of jobs and of the lab.

use std::fmt::{self, Display};
use std::io;
use std::ops::Range;

/// What is at fault in an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The script is wrong, at the error's [`span`](Error::span).
    Sql,
    /// A setting or an argument is wrong, or does not suit the query or its checkpoints.
    Usage,
    /// An input cannot be read, or holds a row that is wrong or late.
    Input,
    /// An output cannot be written.
    Output,
    /// The run cannot go on: an expression has failed, the state is past its limit, or a peer has gone.
    Run,
    /// The reader of the only result has closed its pipe.
    ClosedPipe,
}

/// What went wrong, where, and the way out.
///
/// ```
/// use recant::data::ErrorKind;
/// use recant::sql::Query;
///
/// let text = "CREATE TABLE t (price INT); SELECT prise FROM t";
/// let error = Query::compile(text).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Sql);
/// assert_eq!(&text[error.span().unwrap()], "prise");
/// assert_eq!(error.help(), "did you mean `price`?");
/// ```
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    help: String,
    place: Option<String>,
    excerpt: Option<Excerpt>,
}

/// The part of a script that is at fault.
#[derive(Clone, Debug)]
pub(crate) struct Excerpt {
    pub span: Range<usize>,
    /// The whole message, with that part underlined.
    pub plain: String,
    pub colored: String,
}

impl Error {
    /// What is at fault.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The way out. It is empty for a few errors of SQL.
    pub fn help(&self) -> &str {
        &self.0.help
    }

    /// Where in an input the fault is, as in `calls.csv, line 7`.
    pub fn place(&self) -> Option<&str> {
        self.0.place.as_deref()
    }

    /// The bytes of the script that are at fault, for an error of SQL.
    pub fn span(&self) -> Option<Range<usize>> {
        self.0.excerpt.as_ref().map(|excerpt| excerpt.span.clone())
    }

    /// The error on several lines, for a person. SQL is quoted and underlined, with ANSI colours if `colored`.
    pub fn render(&self, colored: bool) -> String {
        match &self.0.excerpt {
            Some(excerpt) if colored => excerpt.colored.clone(),
            Some(excerpt) => excerpt.plain.clone(),
            None => format!("error: {}\n  help: {}", printable(&self.located_message()), printable(self.help())),
        }
    }

    fn located_message(&self) -> String {
        match self.place() {
            Some(place) => format!("{place}: {}", self.message()),
            None => self.message().to_owned(),
        }
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display, help: impl Display) -> Error {
        let message = message.to_string();
        let help = help.to_string();
        Error(Box::new(Details { kind, message, help, place: None, excerpt: None }))
    }

    pub(crate) fn sql(message: &str, help: &str, excerpt: Excerpt) -> Error {
        let mut error = Error::new(ErrorKind::Sql, message, help);
        error.0.excerpt = Some(excerpt);
        error
    }

    pub(crate) fn usage(message: impl Display, help: impl Display) -> Error {
        Error::new(ErrorKind::Usage, message, help)
    }

    pub(crate) fn input(message: impl Display, help: impl Display) -> Error {
        Error::new(ErrorKind::Input, message, help)
    }

    pub(crate) fn run(message: impl Display, help: impl Display) -> Error {
        Error::new(ErrorKind::Run, message, help)
    }

    pub(crate) fn writing(target: impl Display, error: &io::Error) -> Error {
        let help = "check that its folder exists, is writable and has room";
        Error::new(ErrorKind::Output, format!("cannot write {target}: {error}"), help)
    }

    /// A failure to write the results, whose reader may rightly have gone.
    pub(crate) fn writing_results(target: impl Display, error: &io::Error) -> Error {
        let failure = Error::writing(target, error);
        if error.kind() == io::ErrorKind::BrokenPipe { failure.with_kind(ErrorKind::ClosedPipe) } else { failure }
    }

    /// A checkpoint or a cluster that does not suit the settings.
    pub(crate) fn refusal(error: crate::Error) -> Error {
        Error::of_engine(error).with_kind(ErrorKind::Usage)
    }

    /// A checkpoint or a cluster that has failed. The text of such an error ends with the way out.
    pub(crate) fn of_engine(error: crate::Error) -> Error {
        let whole = error.to_string();
        let (message, help) = whole.rsplit_once("; ").unwrap_or((&whole, "run again"));
        Error::run(message, help)
    }

    /// An output that is not as a checkpoint left it.
    pub(crate) fn corrupt_output(error: io::Error) -> Error {
        Error::usage(error, "restore it, or remove the checkpoints to start afresh")
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Error {
        self.0.kind = kind;
        self
    }

    pub(crate) fn with_place(mut self, place: String) -> Error {
        self.0.place = Some(place);
        self
    }

    pub(crate) fn with_prefix(mut self, prefix: &str) -> Error {
        self.0.message.insert_str(0, prefix);
        self
    }
}

/// On one line, with the place and the way out.
impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.located_message()))?;
        if self.help().is_empty() { Ok(()) } else { write!(f, "; {}", printable(self.help())) }
    }
}

impl std::error::Error for Error {}

/// Text with its control characters escaped, so that it cannot command a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}
