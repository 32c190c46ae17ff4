//! A fault in a query: where it is, and the way out.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use itertools::Itertools;
use sqlparser::tokenizer::{Location, Span};

#[derive(Clone, Debug)]
pub(crate) struct SqlError {
    pub(super) span: Span,
    pub(super) message: String,
    pub(super) help: Option<String>,
}

pub(super) type Result<T> = std::result::Result<T, SqlError>;

impl SqlError {
    pub(super) fn new(span: Span, message: impl Into<String>) -> Self {
        SqlError { span, message: message.into(), help: None }
    }

    pub(super) fn unsupported(span: Span, what: &str) -> Self {
        SqlError::new(span, format!("{what} is not supported")).help("docs/sql.md lists the SQL that recant runs")
    }

    pub(super) fn unknown<'a>(span: Span, kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        SqlError::new(span, format!("unknown {kind} `{name}`")).help(suggestion(name, known))
    }

    pub(super) fn help(self, help: impl Into<String>) -> Self {
        SqlError { help: Some(help.into()), ..self }
    }

    /// Gives a place to an error that has none, as sqlparser keeps no span for some syntax.
    pub(super) fn or_at(self, span: Span) -> Self {
        if self.span.start.line == 0 { SqlError { span, ..self } } else { self }
    }

    /// The message, with the place underlined in the script's `text`.
    pub fn render(&self, path: &str, text: &str, colored: bool) -> String {
        let start = offset(text, self.span.start);
        let end = offset(text, self.span.end).max(start);
        let mut group = Level::ERROR
            .primary_title(&self.message)
            .element(Snippet::source(text).path(path).annotation(AnnotationKind::Primary.span(start..end)));
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help));
        }
        if colored { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

/// The byte at a line and column, both counted from 1. Line 0 stands for the end of the text.
pub(super) fn offset(text: &str, location: Location) -> usize {
    let Some(lines_before) = (location.line as usize).checked_sub(1) else { return text.trim_end().len() };
    let line_start: usize = text.split_inclusive('\n').take(lines_before).map(str::len).sum();
    let column = text[line_start..].char_indices().nth((location.column as usize).saturating_sub(1));
    column.map_or(text.len(), |(index, _)| line_start + index)
}

/// Names the nearest of `known` if it is near, and otherwise lists them.
pub(crate) fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 30;
    let known: Vec<&str> = known.into_iter().unique().collect();
    match nearest(name, &known) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "there are none to choose from".to_owned(),
        None => {
            let more = if known.len() > MOST_LISTED { ", …" } else { "" };
            format!("choose from {}{more}", known.iter().take(MOST_LISTED).map(|name| format!("`{name}`")).join(", "))
        }
    }
}

pub(crate) fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let folded = |text: &str| text.chars().take(100).collect::<String>().to_lowercase();
    let distances = known.iter().map(|other| (strsim::osa_distance(&folded(name), &folded(other)), *other));
    distances
        .min_by_key(|(distance, _)| *distance)
        .filter(|(distance, _)| *distance <= name.chars().count().min(100) / 3)
        .map(|near| near.1)
}
