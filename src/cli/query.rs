//! Loads a query file, and points its tables at their inputs.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use clap::Args;
use itertools::Itertools;

use super::Failure;
use crate::io::{Header, Inbox, Listing, Resumed, Scales, Source, kafka};
use crate::sql::{
    Connector, Format, MAX_SCRIPT_BYTES, Plan, Row, Scale, Script, SqlError, Table, format_of, suggestion,
};
use crate::stream::Revision;

#[derive(Args)]
pub(super) struct QueryFlags {
    /// A file of CREATE TABLE and CREATE VIEW statements, then a query or INSERTs
    #[arg(value_name = "QUERY.sql")]
    pub query: PathBuf,
    /// Read the table NAME from PATH, whatever its 'path' says; - is stdin
    #[arg(long, value_name = "NAME=PATH", value_parser = name_and_path)]
    input: Vec<(String, PathBuf)>,
    /// Read the tables from this recording, which `recant run --record` made
    #[arg(long, value_name = "PATH")]
    replay: Option<PathBuf>,
}

fn name_and_path(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(name, path)| !name.is_empty() && !path.is_empty());
    parts
        .map(|(name, path)| (name.to_owned(), path.into()))
        .ok_or("write a table's name, `=` and a path, as in calls=calls.csv")
}

pub(super) struct Query {
    pub name: String,
    pub text: String,
    script: Script,
}

impl QueryFlags {
    pub fn load(&self) -> Result<Query, Failure> {
        let name = self.query.display().to_string();
        let text = read_script(&self.query).map_err(|error| {
            Failure::call(format!("cannot read the query {name}: {error}"), "give the path of a UTF-8 file of SQL")
        })?;
        let mut script = Script::parse(&text).map_err(|error| underline(&error, &name, &text))?;
        let folder = self.query.parent().unwrap_or(Path::new(""));
        for path in
            script.tables.iter_mut().filter_map(|table| table.path.as_mut()).filter(|path| *path != Path::new("-"))
        {
            *path = folder.join(&path);
        }
        for (index, (name, path)) in self.input.iter().enumerate() {
            if self.input[..index].iter().any(|(other, _)| other == name) {
                return Err(Failure::call(
                    format!("--input names `{name}` twice"),
                    "declare a table for each file, and UNION ALL them",
                ));
            }
            let Some(table) = script.tables.iter_mut().find(|table| table.name == *name) else {
                let help = suggestion(name, script.tables.iter().map(|table| &*table.name));
                return Err(Failure::call(format!("--input names `{name}`, which is no table of the query"), help));
            };
            if table.is_sink || table.rows.is_some() {
                return Err(Failure::call(
                    format!("--input names `{name}`, which the script fills by INSERT"),
                    "name another table",
                ));
            }
            if !replay_if_recorded(table, path)? {
                table.redirect(path.clone());
            }
        }
        let is_named = |table: &Table| self.input.iter().any(|(name, _)| *name == table.name);
        if let Some(path) = &self.replay {
            let help = "give a file that `recant run --record` wrote; any other goes with --input NAME=PATH";
            let unfit = |why: &str| Failure::call(format!("--replay {}: {why}", path.display()), help);
            let header = Header::of(path)?.ok_or_else(|| unfit("there is no recording here"))?;
            if script.tables.iter().all(|table| header.named(&table.name).is_none()) {
                return Err(unfit("it holds none of the query's tables"));
            }
            for table in script.tables.iter_mut().filter(|table| !table.is_sink && !is_named(table)) {
                header.named(&table.name).into_iter().for_each(|input| table.replay(path.clone(), input.changes));
            }
        }
        for table in script.tables.iter_mut().filter(|table| !table.is_sink && !table.is_replayed) {
            let Some(path) = table.path.clone() else { continue };
            if !replay_if_recorded(table, &path)? && table.known_format().is_none() {
                let first = Listing::of(&path).files().ok().and_then(|files| format_of(files.first()?));
                first.filter(|format| *format == Format::Changes).into_iter().for_each(|_| table.hold_changes());
            }
        }
        script
            .tables
            .iter_mut()
            .filter(|table| table.rows.is_some())
            .for_each(|table| table.path = Some(self.query.clone()));
        Ok(Query { name, text, script })
    }
}

/// Says whether `path` is a recording, which the table then reads.
fn replay_if_recorded(table: &mut Table, path: &Path) -> Result<bool, Failure> {
    let Some(header) = Header::of(path)? else { return Ok(false) };
    let input = header.input_for(&table.name).map_err(|error| error.in_file(&path.display().to_string()))?;
    table.replay(path.to_owned(), input.changes);
    Ok(true)
}

fn read_script(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_SCRIPT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_SCRIPT_BYTES {
        return Err(io::Error::other(format!("it is longer than the limit of {} MiB", MAX_SCRIPT_BYTES >> 20)));
    }
    Ok(String::from_utf8(bytes).map_err(io::Error::other)?.trim_start_matches('\u{feff}').to_owned())
}

fn underline(error: &SqlError, name: &str, text: &str) -> Failure {
    Failure::Call(error.render(name, text, io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()))
}

impl Query {
    /// A script whose only table holds these rows, whatever its path.
    pub fn with_rows(text: &str, rows: Vec<Row>) -> Result<Query, Failure> {
        let name = "the query".to_owned();
        let mut script = Script::parse(text).map_err(|error| underline(&error, &name, text))?;
        script.tables[0].rows = Some((1..).zip(rows).collect());
        Ok(Query { name, text: text.to_owned(), script })
    }

    pub fn plan(&self, scale: Option<Scale>, clips: bool) -> Result<Plan, Failure> {
        self.script.plan(scale, clips).map_err(|error| underline(&error, &self.name, &self.text))
    }

    pub fn explain(&self, phase: crate::sql::Phase, clips: bool) -> Result<String, Failure> {
        self.script.explain(phase, None, clips).map_err(|error| underline(&error, &self.name, &self.text))
    }

    pub fn set_rewrites(&mut self, rewrites: bool) {
        self.script.rewrites = rewrites;
    }

    /// Later plans follow these rules.
    pub fn set_revision(&mut self, revision: Revision) {
        self.script.revision = revision;
    }

    /// Opens the inputs of `plan`, and plans again if their data shows another scale of time. A run that is resumed has
    /// its `earlier` positions, and scales of valid time and arrival.
    pub fn open(
        &self,
        plan: Plan,
        clips: bool,
        earlier: Option<(&Resumed, [Option<Scale>; 2])>,
    ) -> Result<Opened, Failure> {
        let (inbox, (resumed, known)) = (Inbox::default(), earlier.unzip());
        let open = |(input, (table, _)): (usize, &(Table, _))| {
            Source::open(table, input, &inbox, resumed.and_then(|resumed| resumed.bookmarks(input)))
        };
        let sources: Vec<Source> = plan.inputs.iter().enumerate().map(open).try_collect()?;
        let valid = shared_scale(&sources, "valid times", known.map(|known| known[0]), |source| source.valid_scale)?;
        let arrival = shared_scale(&sources, "arrivals", known.map(|known| known[1]), |source| source.arrival_scale)?;
        let plan = if valid.is_some_and(|scale| scale != plan.scale) { self.plan(valid, clips)? } else { plan };
        Ok(Opened { plan, sources, inbox, valid, arrival })
    }
}

/// A plan with its inputs. A scale is `None` if no input has such times.
pub(super) struct Opened {
    pub plan: Plan,
    pub sources: Vec<Source>,
    pub inbox: Inbox,
    pub valid: Option<Scale>,
    pub arrival: Option<Scale>,
}

impl Opened {
    pub fn scales(&self) -> Scales {
        Scales { valid: self.plan.scale, arrival: self.arrival.unwrap_or(self.plan.scale) }
    }
}

/// Those of the inputs that are files. It refuses an input that cannot be opened whatever is there.
pub(super) fn input_paths(plan: &Plan) -> Result<Vec<PathBuf>, Failure> {
    let tables = plan.inputs.iter().map(|(table, _)| table);
    let sinks = plan.results.iter().filter_map(|result| result.sink.as_ref());
    for table in tables.clone().chain(sinks).filter(|table| table.connector == Connector::Kafka && !table.is_replayed) {
        kafka::check(&table.route)
            .map_err(|error| Failure::call(format!("`{}`: {}", table.name, error.message), error.help))?;
    }
    let paths = tables.filter(|table| table.connector == Connector::Files || table.is_replayed).map(|table| {
        let help = format!("give it WITH ('path' = '…'), or pass --input {}=PATH", table.name);
        table.path.clone().ok_or_else(|| Failure::call(format!("the table `{}` has no input", table.name), help))
    });
    let paths: Vec<PathBuf> = paths.try_collect()?;
    if paths.iter().filter(|path| *path == Path::new("-")).count() > 1 {
        return Err(Failure::call("two tables read stdin", "give all but one a file"));
    }
    Ok(paths)
}

/// It is `known` to a run that is resumed.
fn shared_scale(
    sources: &[Source],
    what: &str,
    known: Option<Option<Scale>>,
    scale: fn(&Source) -> Option<Scale>,
) -> Result<Option<Scale>, Failure> {
    let shown = sources.iter().filter_map(|source| Some((scale(source)?, &*source.file)));
    let mut scaled = known.flatten().map(|scale| (scale, "the checkpoint")).into_iter().chain(shown);
    let Some((first, first_file)) = scaled.next() else { return Ok(None) };
    match scaled.find(|(scale, _)| *scale != first) {
        None => Ok(known.unwrap_or(Some(first))),
        Some((other, file)) => {
            let message = format!("the {what} of {first_file} are {first}, but those of {file} are {other}");
            Err(Failure::run(message, "all inputs of a query need one scale of time"))
        }
    }
}
