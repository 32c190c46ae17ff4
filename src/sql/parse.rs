//! Cuts a script into its tables, views and queries, within limits that keep the stack safe.

use sqlparser::ast::{self, Ident};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};

use super::Revision;
use super::bind::parts_of;
use super::error::{Result, SqlError, nearest};
use super::insert::Target;
use super::table::Table;
use super::tokens::{MAX_NESTING, keyword_of, tokenize};

pub(crate) const MAX_SCRIPT_BYTES: usize = 1 << 20;
const MAX_PARSER_DEPTH: usize = 4 * MAX_NESTING;

/// The prefix of a table argument that has PARTITION BY, before a tuple of the table and its keys.
pub(super) const PARTITIONED: &str = "PARTITIONED TABLE";

const STATEMENT_SET: [&[&str]; 3] =
    [&["EXECUTE", "STATEMENT", "SET", "BEGIN"], &["BEGIN", "STATEMENT", "SET"], &["END"]];

const COMMON_KEYWORDS: [&str; 16] = [
    "SELECT",
    "FROM",
    "WHERE",
    "GROUP",
    "HAVING",
    "JOIN",
    "UNION",
    "CREATE",
    "TABLE",
    "VIEW",
    "WITH",
    "WATERMARK",
    "INTERVAL",
    "CASE",
    "WHEN",
    "THEN",
];

pub(crate) struct Script {
    pub tables: Vec<Table>,
    pub(super) views: Vec<View>,
    pub(super) statements: Vec<Statement>,
    /// Whether the text speaks of dates, timestamps or intervals.
    pub(super) mentions_calendar: bool,
    pub revision: Revision,
}

/// A query whose result is written, to a sink if it has a `target`.
pub(super) struct Statement {
    pub target: Option<Target>,
    pub query: Box<ast::Query>,
    pub span: Span,
}

pub(super) struct View {
    pub name: Ident,
    pub columns: Vec<Ident>,
    pub query: Box<ast::Query>,
}

/// Flink's spelling, where sqlparser can be told of it.
#[derive(Debug)]
struct Flink;

impl Dialect for Flink {
    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || matches!(letter, '_' | '$')
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_table_versioning(&self) -> bool {
        true
    }

    fn supports_match_recognize(&self) -> bool {
        true
    }

    fn supports_window_clause_named_window_reference(&self) -> bool {
        true
    }

    fn supports_window_function_null_treatment_arg(&self) -> bool {
        true
    }

    // This is parsed so that it can be refused by name.
    fn supports_group_by_expr(&self) -> bool {
        true
    }

    /// Reads the `TABLE t` argument of a table function as the expression `t` behind a prefix.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<std::result::Result<ast::Expr, ParserError>> {
        let keyword = parser.peek_keyword(Keyword::TABLE).then(|| parser.next_token())?;
        let is_values =
            parser.peek_token().token == Token::LParen && keyword_of(&parser.peek_nth_token(1)) == Keyword::VALUES;
        let is_name = [0, 1].iter().all(|&ahead| parser.peek_nth_token(ahead).token != Token::LParen);
        let table = match (is_name, is_values) {
            (true, _) => parser.parse_identifier().map(ast::Expr::Identifier),
            (_, true) => parser.parse_query().map(ast::Expr::Subquery),
            _ => parser.parse_prefix(),
        };
        Some(table.and_then(|table| {
            let keys = partition_keys(parser)?;
            let (prefix, value) = match keys.is_empty() {
                true => ("TABLE", table),
                false => (PARTITIONED, ast::Expr::Tuple([vec![table], keys].concat())),
            };
            Ok(ast::Expr::Prefixed { prefix: Ident::with_span(keyword.span, prefix), value: value.into() })
        }))
    }
}

/// Reads `PARTITION BY a`, `PARTITION BY (a, b)` or `PARTITION BY a, b`, if one comes next.
fn partition_keys(parser: &mut Parser) -> std::result::Result<Vec<ast::Expr>, ParserError> {
    let (mut keys, mut has_more) = (Vec::new(), parser.parse_keywords(&[Keyword::PARTITION, Keyword::BY]));
    while has_more {
        keys.extend_from_slice(parts_of(&parser.parse_expr()?));
        let ends = parser.peek_nth_token(1).token.to_string().eq_ignore_ascii_case("DESCRIPTOR")
            || parser.peek_nth_token(2).token == Token::RArrow;
        has_more = !ends && parser.consume_token(&Token::Comma);
    }
    Ok(keys)
}

impl Script {
    pub fn parse(text: &str) -> Result<Script> {
        let tokens = tokenize(&Flink, text)?;
        let calendar = [Keyword::DATE, Keyword::TIMESTAMP, Keyword::INTERVAL];
        let mentions_calendar = tokens.iter().any(|token| calendar.contains(&keyword_of(token)));
        let parser =
            Parser::new(&Flink).with_recursion_limit(MAX_PARSER_DEPTH).with_tokens_with_locations(tokens.clone());
        let mut reader = Reader { parser, tokens };

        let mut script = Script {
            tables: Vec::new(),
            views: Vec::new(),
            statements: Vec::new(),
            mentions_calendar,
            revision: Revision::Current,
        };
        loop {
            // All of a script's INSERTs run together, so the brackets of a statement set say nothing more.
            while reader.parser.consume_token(&Token::SemiColon)
                || STATEMENT_SET.iter().any(|words| reader.words(words))
            {}
            if reader.parser.peek_token().token == Token::EOF {
                break;
            }
            script.statement(&mut reader)?;
            if reader.parser.peek_token().token != Token::EOF {
                reader.take(|parser| parser.expect_token(&Token::SemiColon))?;
            }
        }
        if script.statements.is_empty() {
            return Err(SqlError::new(Span::empty(), "the script has no query").help("end it with a SELECT"));
        }
        Ok(script)
    }

    fn statement(&mut self, reader: &mut Reader) -> Result<()> {
        let first = reader.parser.peek_token();
        let (earlier, follows_query) = (self.statements.len(), self.statements.iter().any(|own| own.target.is_none()));
        self.any_statement(reader, &first)?;
        // The query is a standing one, so an input may be filled after it as well as before.
        if follows_query && (self.statements.len() > earlier || keyword_of(&first) == Keyword::CREATE) {
            let help = "a script has one query without INSERT INTO, and only VALUES may be inserted after it; make the \
                        others views, or give them sinks";
            return Err(SqlError::new(first.span, "this statement comes after the query").help(help));
        }
        Ok(())
    }

    fn any_statement(&mut self, reader: &mut Reader, first: &TokenWithSpan) -> Result<()> {
        if reader.words(&["CREATE"]) {
            return self.create(reader);
        }
        if reader.words(&["INSERT", "INTO"]) || reader.words(&["EXECUTE", "INSERT", "INTO"]) {
            return self.insert(reader, first.span);
        }
        if reader.words(&["INSERT", "OVERWRITE"]) {
            return Err(
                SqlError::unsupported(first.span, "INSERT OVERWRITE").help("INSERT INTO replaces a sink's file")
            );
        }
        reader
            .refuse(&["SET", "RESET", "DROP", "ALTER", "USE", "UPDATE", "DELETE", "SHOW", "DESCRIBE", "EXPLAIN"], "")?;
        self.statements.push(Statement { target: None, query: reader.take(Parser::parse_query)?, span: first.span });
        Ok(())
    }

    fn create(&mut self, reader: &mut Reader) -> Result<()> {
        reader.words(&["TEMPORARY"]);
        reader.refuse(&["FUNCTION", "CATALOG", "DATABASE", "MATERIALIZED", "MODEL"], "CREATE ")?;
        let kinds = [Keyword::TABLE, Keyword::VIEW, Keyword::STREAM];
        let kind = reader.take(|parser| parser.expect_one_of_keywords(&kinds))?;
        let may_exist = reader.words(&["IF", "NOT", "EXISTS"]);
        let name = reader.take(Parser::parse_identifier)?;
        let mut taken =
            self.tables.iter().map(|table| &table.name).chain(self.views.iter().map(|view| &view.name.value));
        let exists = taken.any(|other| *other == name.value);
        if exists && !may_exist {
            return Err(SqlError::new(name.span, format!("`{}` is declared twice", name.value)).help("rename one"));
        }
        match kind {
            Keyword::TABLE => self.tables.extend(Some(Table::parse(name, reader)?).filter(|_| !exists)),
            _ => self.views.extend(Some(reader.view(name)?).filter(|_| !exists)),
        }
        Ok(())
    }

    fn insert(&mut self, reader: &mut Reader, span: Span) -> Result<()> {
        let name = reader.take(Parser::parse_identifier)?;
        let second = reader.parser.peek_nth_token(1);
        let opens_query = second.token == Token::LParen
            || [Keyword::SELECT, Keyword::WITH, Keyword::VALUES].contains(&keyword_of(&second));
        let columns = if opens_query { Vec::new() } else { reader.names()? };
        let (target, query) = (Target::new(&self.tables, &name, &columns)?, reader.take(Parser::parse_query)?);
        let table = &mut self.tables[target.table];
        let is_bare =
            query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
        match &*query.body {
            ast::SetExpr::Values(values) if is_bare && table.takes_values() && !table.is_sink => {
                let rows = target.rows(table, values)?;
                table.rows.get_or_insert_default().extend(rows);
            }
            _ => {
                table.check_writable(&name)?;
                table.is_sink = true;
                self.statements.push(Statement { target: Some(target), query, span });
            }
        }
        Ok(())
    }
}

/// sqlparser's parser, with errors that know their place.
pub(super) struct Reader {
    pub parser: Parser<'static>,
    tokens: Vec<TokenWithSpan>,
}

impl Reader {
    pub fn take<T>(
        &mut self,
        parse: impl FnOnce(&mut Parser<'static>) -> std::result::Result<T, ParserError>,
    ) -> Result<T> {
        parse(&mut self.parser).map_err(|error| self.locate(error))
    }

    /// As [`take`](Self::take), with the span of what was read.
    pub fn take_spanned<T>(
        &mut self,
        parse: impl FnOnce(&mut Parser<'static>) -> std::result::Result<T, ParserError>,
    ) -> Result<(T, Span)> {
        let first = self.parser.peek_token().span;
        Ok((self.take(parse)?, first.union(&self.parser.get_current_token().span)))
    }

    /// Reads `(item, item, …)`.
    pub fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.take(|parser| parser.expect_token(&Token::LParen))?;
        item(self)?;
        while self.parser.consume_token(&Token::Comma) {
            item(self)?;
        }
        self.take(|parser| parser.expect_token(&Token::RParen)).map(drop)
    }

    /// Passes over these words, if they come next.
    pub fn words(&mut self, words: &[&str]) -> bool {
        let comes = |(ahead, word): (usize, &&str)| {
            self.parser.peek_nth_token(ahead).token.to_string().eq_ignore_ascii_case(word)
        };
        let are_next = words.iter().enumerate().all(comes);
        words.iter().filter(|_| are_next).for_each(|_| self.parser.advance_token());
        are_next
    }

    /// Refuses by name any of these words that comes next.
    pub fn refuse(&self, words: &[&str], after: &str) -> Result<()> {
        let next = self.parser.peek_token();
        let word = words.iter().find(|word| next.token.to_string().eq_ignore_ascii_case(word));
        word.map_or(Ok(()), |word| Err(SqlError::unsupported(next.span, &format!("{after}{word}"))))
    }

    pub fn skip_comment(&mut self) -> Result<()> {
        if self.words(&["COMMENT"]) { self.take(Parser::parse_literal_string).map(drop) } else { Ok(()) }
    }

    /// Reads `(name, name, …)`, if a parenthesis comes next.
    pub fn names(&mut self) -> Result<Vec<Ident>> {
        let mut names = Vec::new();
        if self.parser.peek_token().token == Token::LParen {
            self.list(|reader| reader.take(Parser::parse_identifier).map(|name| names.push(name)))?;
        }
        Ok(names)
    }

    fn view(&mut self, name: Ident) -> Result<View> {
        let columns = self.names()?;
        self.skip_comment()?;
        self.take(|parser| parser.expect_keyword(Keyword::AS))?;
        Ok(View { name, columns, query: self.take(Parser::parse_query)? })
    }

    /// sqlparser gives an error's place only within its text.
    fn locate(&self, error: ParserError) -> SqlError {
        let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
            let message = format!("the query is nested more than {MAX_PARSER_DEPTH} deep");
            return SqlError::new(self.parser.get_current_token().span, message).help("split it into views");
        };
        let (message, place) = text.rsplit_once(" at Line: ").unwrap_or((&text, ""));
        let place =
            place.split_once(", Column: ").and_then(|(line, column)| line.parse().ok().zip(column.parse().ok()));
        let found = place.and_then(|(line, column)| {
            self.tokens.iter().position(|token| token.span.start == Location::new(line, column))
        });
        let message = if message.starts_with("No infix parser") { "this operator is not supported" } else { message };
        let message = message.replacen("Expected: ", "expected ", 1).replacen(", found: ", ", found ", 1);
        // A misspelt keyword is often taken for an alias, so the fault shows a word or two later.
        let suspects = self.tokens[..found.map_or(self.tokens.len(), |index| index + 1)].iter().rev().take(3);
        let misspelt = suspects.filter(|token| keyword_of(token) == Keyword::NoKeyword).find_map(|token| {
            let word = token.token.to_string();
            nearest(&word, &COMMON_KEYWORDS).map(|keyword| format!("did you mean {keyword}, for `{word}`?"))
        });
        SqlError::new(
            found.map_or(Span::empty(), |index| self.tokens[index].span),
            message.replace("found EOF", "found the end"),
        )
        .help(misspelt.unwrap_or_else(|| {
            "check commas and parentheses, and quote a name that is a keyword with `backticks`".into()
        }))
    }
}
