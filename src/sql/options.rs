//! The WITH clause of CREATE TABLE.

use std::path::PathBuf;

use sqlparser::ast::Ident;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Span, Token};

use super::error::{Result, SqlError};
use super::parse::Reader;
use super::{Dialect, Duration, Format, Table, Type};
use crate::Level;

const COMMON: [&str; 3] = ["path", "format", "connector"];
const OF_INPUTS: [&str; 8] =
    ["valid.start", "valid.end", "arrival", "sort", "settled", "dedupe-for", "allow-unsealed-end", "tombstone"];
const OF_SINKS: [&str; 4] = ["consistency", "block", "remember", "emit"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Connector {
    #[default]
    Files,
    Print,
    Blackhole,
}

/// What a sink says of itself. The flags settle the rest.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SinkOptions {
    pub consistency: Option<Level>,
    pub block: Option<Duration>,
    pub remember: Option<Duration>,
    /// As `--emit` spells it.
    pub emit: Option<&'static str>,
}

impl Table {
    pub(super) fn parse_option(&mut self, reader: &mut Reader) -> Result<()> {
        let (key, key_span) = reader.take_spanned(Parser::parse_literal_string)?;
        reader.take(|parser| parser.expect_token(&Token::Eq))?;
        let (value, span) = reader.take_spanned(|parser| match parser.next_token() {
            token if matches!(token.token, Token::Number(..) | Token::Word(_)) => Ok(token.token.to_string()),
            token => match token.token {
                Token::SingleQuotedString(text) => Ok(text),
                _ => parser.expected("a value in single quotes", token),
            },
        })?;
        if self.given(&[&key]).is_some() {
            return Err(SqlError::new(key_span, format!("the option '{key}' is given twice")).help("remove one"));
        }
        let choice = |choices: &[&'static str]| {
            let found = choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(&value));
            found.ok_or_else(|| SqlError::unknown(span, &format!("'{key}' value"), &value, choices.iter().copied()))
        };
        let flag = || choice(&["true", "false"]).map(|choice| choice == "true");
        let duration =
            || value.parse::<Duration>().map_err(|help| SqlError::new(span, "this is no duration").help(help));
        match &*key {
            "path" => self.path = Some(PathBuf::from(value.strip_prefix("file://").unwrap_or(&value))),
            "connector" => {
                self.connector = match choice(&["filesystem", "print", "blackhole"])? {
                    "print" => Connector::Print,
                    "blackhole" => Connector::Blackhole,
                    _ => Connector::Files,
                };
            }
            "format" => {
                let name = choice(&Format::NAMED.iter().map(|(name, _)| *name).collect::<Vec<_>>())?;
                self.format = Format::NAMED.iter().find(|named| named.0 == name).map(|named| named.1);
            }
            "valid.start" => self.start = Some(self.time_column(&value, span)?),
            "valid.end" => self.end = Some(self.time_column(&value, span)?),
            "arrival" => self.arrival = Some(self.time_column(&value, span)?),
            "tombstone" => {
                let index = self.column_named(&value, span)?;
                if self.key.is_none() || self.column(index).of_type != Type::Boolean {
                    return Err(SqlError::new(span, "a tombstone is a BOOLEAN column of a table with a PRIMARY KEY")
                        .help("a computed column can be one, as in `deleted AS op = 'D'`"));
                }
                self.tombstone = Some(index);
            }
            "sort" => self.sort = flag()?,
            "settled" => self.settled = flag()?,
            "allow-unsealed-end" => self.allow_unsealed_end = flag()?,
            "dedupe-for" => self.dedupe_for = Some((duration()?, span)),
            "consistency" => {
                self.sink.consistency = Some(match choice(&["strong", "middle", "weak"])? {
                    "strong" => Level::STRONG,
                    "middle" => Level::MIDDLE,
                    _ => Level::WEAK,
                });
            }
            "block" => self.sink.block = Some(duration()?),
            "remember" => self.sink.remember = Some(duration()?),
            "emit" => {
                self.sink.emit = Some(choice(&["changes", "history", "snapshot", "append", "update", "complete"])?)
            }
            _ if self.dialect.set(&key, &value, span, &self.columns)? => {}
            _ => {
                return Err(SqlError::unknown(
                    key_span,
                    "option",
                    &key,
                    [&COMMON[..], Dialect::COMMON, &OF_INPUTS, Dialect::OF_INPUTS, &OF_SINKS].concat(),
                ));
            }
        }
        self.options.push((key, key_span));
        Ok(())
    }

    fn given(&self, keys: &[&str]) -> Option<(&str, Span)> {
        self.options.iter().find(|(key, _)| keys.contains(&&**key)).map(|(key, span)| (&**key, *span))
    }

    /// Whether VALUES that are inserted into it are its content, and not a result to write.
    pub(super) fn takes_values(&self) -> bool {
        self.given(&["path", "connector", "format"]).or(self.given(&OF_SINKS)).is_none()
    }

    /// `name` is where a query reads it.
    pub(super) fn check_readable(&self, name: &Ident) -> Result<()> {
        if self.is_sink || self.connector != Connector::Files {
            return Err(SqlError::new(name.span, format!("`{}` is a sink, and cannot be read too", self.name))
                .help("make the query that fills it a view, and read that"));
        }
        self.given(&OF_SINKS).map_or(Ok(()), |(key, span)| {
            Err(SqlError::new(span, format!("'{key}' is for sinks, and `{}` is read", self.name))
                .help(format!("pass --{key}")))
        })
    }

    pub(super) fn check_writable(&self, name: &Ident) -> Result<()> {
        let name_of_sink = &self.name;
        let (span, message, help) =
            match (self.given(&OF_INPUTS).or(self.given(Dialect::OF_INPUTS)), self.given(&["path"])) {
                (Some((key, span)), _) => {
                    (span, format!("'{key}' is for inputs, and `{name_of_sink}` is a sink"), "remove it")
                }
                (_, Some((_, span))) if self.connector != Connector::Files => {
                    (span, "this connector writes no file".into(), "remove one")
                }
                _ if self.rows.is_some() => (
                    name.span,
                    format!("`{name_of_sink}` is an input, filled by VALUES"),
                    "make a view, with UNION ALL",
                ),
                _ if let Some((_, span)) = self.key => (
                    span,
                    "a sink cannot have a PRIMARY KEY".into(),
                    "remove it; 'emit' = 'update' writes the rows that change",
                ),
                _ if self.has_computed_columns() => {
                    (name.span, "a sink cannot have computed columns".into(), "compute them in the query")
                }
                _ => return Ok(()),
            };
        Err(SqlError::new(span, message).help(help))
    }
}
