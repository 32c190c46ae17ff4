//! Opens the place that a result goes to.

use std::io::{self, IsTerminal};
use std::path::Path;

use crate::cli::Failure;
use crate::cli::outputs::{Files, stdout};
use crate::cli::replay::Keeper;
use crate::cli::writing::Writing;
use crate::io::kafka::Topic;
use crate::io::{Emit, Emitter, Keeping, Rolling, SavedEmitter, Scales, SheetFormat, Target};
use crate::sql::{Answer, Table};

pub(super) enum Place<'a> {
    Stdout,
    File(&'a Path),
    /// With the flag or the sink that names it.
    Folder(Rolling, String),
    /// With the columns of its key.
    Topic(&'a Table, Vec<usize>),
    Nowhere,
}

/// One result's destination, before anything has been opened.
pub(in crate::cli) struct Destination<'a> {
    pub emit: Emit,
    pub(super) format: SheetFormat,
    pub(super) place: Place<'a>,
}

/// A destination that has been found fit, and is not yet touched.
pub(in crate::cli) struct Aim<'a> {
    destination: &'a Destination<'a>,
    target: Target,
    name: String,
    keeping: Option<Keeping>,
}

/// A result's writer.
pub(in crate::cli) struct Sink {
    pub emitter: Emitter,
    /// What to call it in an error.
    pub name: String,
    pub is_stdout: bool,
    pub is_topic: bool,
}

impl Destination<'_> {
    pub fn check_folder(&self, files: &mut Files, is_resumed: bool) -> Result<(), Failure> {
        let Place::Folder(rolling, role) = &self.place else { return Ok(()) };
        files.check_folder(rolling, role, is_resumed)
    }

    /// It is that of the nth result.
    pub fn aim(&self, result: usize, keeper: Option<&Keeper>, saved: Option<SavedEmitter>) -> Result<Aim<'_>, Failure> {
        let (target, name) = match &self.place {
            Place::Stdout => {
                let redraws = io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
                (if redraws { Target::Screen } else { Target::Stream }(stdout()), "the output".to_owned())
            }
            Place::File(path) => (Target::File(path.to_path_buf()), path.display().to_string()),
            Place::Folder(rolling, _) => (Target::Folder(rolling.clone()), rolling.folder.display().to_string()),
            Place::Topic(sink, key) => {
                let topic = Topic::open(&sink.route, keeper.map(|keeper| keeper.transactional_id(result)))?;
                (Target::Topic(Box::new(topic), key.clone()), format!("the topic {}", sink.route.topic))
            }
            Place::Nowhere => (Target::Stream(Box::new(io::sink())), "the blackhole".to_owned()),
        };
        let keeping = keeper.map(|keeper| Keeping { spools: keeper.spools(result), saved });
        keeping.as_ref().map_or(Ok(()), |keeping| keeping.check(&target)).map_err(Failure::spoilt)?;
        Ok(Aim { destination: self, target, name, keeping })
    }
}

impl Aim<'_> {
    pub fn open(self, result: &Answer, scales: Scales, writing: &mut Writing) -> Result<Sink, Failure> {
        let Aim { destination: Destination { emit, format, place }, mut target, name, keeping } = self;
        // Under checkpoints a file is written where it is, since that is where a resumed run goes on.
        if keeping.is_none() {
            match place {
                Place::File(path) => target = Target::Stream(writing.create(path)?),
                Place::Folder(rolling, _) => writing.note_new(&rolling.folder),
                Place::Stdout | Place::Topic(..) | Place::Nowhere => {}
            }
        }
        let emitter = Emitter::new(*emit, *format, target, result, scales, keeping);
        let emitter = emitter.map_err(|error| Failure::writing_results(&name, &error))?;
        Ok(Sink {
            emitter,
            name,
            is_stdout: matches!(place, Place::Stdout),
            is_topic: matches!(place, Place::Topic(..)),
        })
    }
}
