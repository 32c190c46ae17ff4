//! What `--record` writes, and its replay: all that a run's inputs gave it, as `changes` that name their input.
//!
//! Rows are kept as they were read. Their starts, ends and watermarks are worked out again on replay, so a recording
//! also serves a query whose WATERMARK has been changed.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::item::Items;
use crate::consistency::Message;
use crate::data::{Cell, Scale, Scales, warn};
use crate::ingest::{Body, Content, Item, Part, Place, Record};
use crate::io::changes::{ChangesWriter, Messages};
use crate::io::formats::{Bytes, Lines, Object, file_name, text_of};
use crate::io::{DataError, Result};
use crate::model::Time;
use crate::sql::{Format, Layout, Plan, Table, TableColumn};

const VERSION: u32 = 1;

/// The first line, which to any other reader of `changes` is an empty step.
#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    op: String,
    arrival: String,
    recording: u32,
    inputs: Vec<RecordedInput>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RecordedInput {
    name: String,
    /// Whether it had messages with ids, and not plain rows.
    pub changes: bool,
}

impl Header {
    /// `None` if this is no recording. A pipe is not looked at, since that would use it up.
    pub fn of(path: &Path) -> Result<Option<Header>> {
        let Some(mut lines) = path.is_file().then(|| Bytes::open(path).ok()).flatten().map(Lines::new) else {
            return Ok(None);
        };
        let Ok(Some((_, text))) = lines.next() else { return Ok(None) };
        let version = text.strip_prefix(r#"{"op":"tick","arrival":"-inf","recording":"#);
        let Some(version) = version.and_then(|rest| rest.split(',').next()) else { return Ok(None) };
        let header = serde_json::from_str::<Header>(text).ok().filter(|header| header.recording == VERSION);
        header.map(Some).ok_or_else(|| {
            let message = format!("this is no recording of version {VERSION}, but says that it is of {version:.9}");
            DataError::new(message, "replay it with the version of recant that made it").in_file(&file_name(path)).at(1)
        })
    }

    pub fn named(&self, table: &str) -> Option<&RecordedInput> {
        self.inputs.iter().find(|input| input.name == table)
    }

    /// The input of this name, or else the only one.
    pub fn input_for(&self, table: &str) -> Result<&RecordedInput> {
        self.named(table).or(self.inputs.iter().exactly_one().ok()).ok_or_else(|| {
            let names = self.inputs.iter().map(|input| format!("`{}`", input.name)).join(", ");
            DataError::new(format!("the recording has no input `{table}`"), format!("name the table as one of {names}"))
        })
    }
}

pub(crate) struct Recorder {
    output: Box<dyn Write>,
    inputs: Vec<(String, ChangesWriter)>,
    pub so_far: SavedRecorder,
}

/// Part of checkpoint format 1.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct SavedRecorder {
    rows: u64,
    latest: Time,
    was_stopped: bool,
}

impl Recorder {
    pub fn new(
        mut output: Box<dyn Write>,
        plan: &Plan,
        scales: Scales,
        saved: Option<SavedRecorder>,
    ) -> io::Result<Recorder> {
        let tables = || plan.inputs.iter().map(|(table, _)| table);
        let input =
            |table: &Table| RecordedInput { name: table.name.clone(), changes: table.format() == Format::Changes };
        let header = Header {
            op: "tick".into(),
            arrival: "-inf".into(),
            recording: VERSION,
            inputs: tables().map(input).collect(),
        };
        if saved.is_none() {
            serde_json::to_writer(&mut output, &header)?;
            writeln!(output)?;
        }
        let inputs = tables().map(|table| (table.name.clone(), ChangesWriter::of_table(table, scales))).collect();
        let so_far = saved.unwrap_or(SavedRecorder { rows: 0, latest: Time::NEG_INFINITY, was_stopped: false });
        Ok(Recorder { output, inputs, so_far })
    }

    pub fn write(&mut self, input: usize, record: &Record) -> io::Result<()> {
        let (name, writer) = &mut self.inputs[input];
        let mut members = vec![("input", Cell::Text(name))];
        members.extend(record.place.partition().map(|index| ("partition", Cell::Number(index.into()))));
        self.so_far.latest = if record.is_aside() { self.so_far.latest } else { record.arrival };
        let output = &mut *self.output;
        let arrival = self.so_far.latest;
        let mark = match &record.body {
            Body::Skipped(_) => return Ok(()),
            Body::Message { message } => return writer.write_message(output, arrival, &members, message),
            Body::Row(event) => {
                self.so_far.rows += 1;
                return writer.write_message(
                    output,
                    arrival,
                    &members,
                    &Message::insert(self.so_far.rows, event.clone()),
                );
            }
            Body::Sync(time) => {
                members.push(("time", writer.valid_time(*time)));
                return writer.write(output, ("sync", arrival), &members, None);
            }
            Body::Tick => None,
            Body::Idle => Some("idle"),
            Body::Stop => Some("stop"),
            Body::End { was_empty, .. } => Some(if *was_empty { "empty" } else { "end" }),
            Body::Partition { is_open } => Some(if *is_open { "open" } else { "close" }),
        };
        self.so_far.was_stopped |= mark == Some("stop");
        members.extend(mark.map(|mark| ("mark", Cell::Text(mark))));
        writer.write(output, ("tick", arrival), &members, None)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }

    /// `is_whole` if the run took all its inputs.
    pub fn close(&mut self, is_whole: bool) -> io::Result<()> {
        if let Some((_, writer)) = self.inputs.first_mut().filter(|_| self.so_far.was_stopped || !is_whole) {
            writer.write(&mut *self.output, ("stop", self.so_far.latest), &[], None)?;
        }
        self.flush()
    }
}

/// One input's part of a recording.
pub(super) struct Recorded {
    lines: Lines,
    messages: Messages,
    file: String,
    input: String,
    holds_changes: bool,
    /// A static table's rows have been there since −∞, whenever they were recorded.
    is_static: bool,
    partitions: Vec<Arc<Part>>,
    latest: Time,
    is_over: bool,
}

impl Recorded {
    pub fn new(bytes: Bytes, table: &Table, path: &Path) -> Result<Recorded> {
        let header = Header::of(path)?.ok_or_else(|| DataError::new("it is no longer a recording", "run again"))?;
        let holds_changes = table.format() == Format::Changes;
        let layout = Layout {
            // A tombstone has only its key.
            columns: table.columns.iter().map(|column| TableColumn { nullable: true, ..column.clone() }).collect(),
            required: Vec::new(),
            dialect: Default::default(),
            ..table.layout()
        };
        let mut lines = Lines::new(bytes);
        lines.next()?;
        Ok(Recorded {
            lines,
            messages: Messages::new(&layout, table.scale().filter(|_| holds_changes)),
            file: file_name(path),
            input: header.input_for(&table.name)?.name.clone(),
            holds_changes,
            is_static: !holds_changes && table.scale().is_none(),
            partitions: Vec::new(),
            latest: Time::NEG_INFINITY,
            is_over: false,
        })
    }
}

fn part_of(known: &mut Vec<Arc<Part>>, file: &str, index: u32) -> Arc<Part> {
    let found = known.binary_search_by_key(&Some(index), |part| part.partition).unwrap_or_else(|place| {
        known.insert(place, Arc::new(Part { name: file.to_owned(), partition: Some(index), has_offsets: false }));
        place
    });
    Arc::clone(&known[found])
}

impl Items for Recorded {
    fn next_item(&mut self) -> Result<Option<Item>> {
        while !self.is_over {
            let Some((line, text)) = self.lines.next()? else {
                warn(&format!("{}: the recording breaks off, so `{}` is taken to stop there", self.file, self.input));
                self.is_over = true;
                return Ok(Some(Item {
                    arrival: Some(self.latest),
                    ..Item::at_line(self.lines.number, Content::Stop)
                }));
            };
            let mut read = || {
                let object = Object::parse(text)?;
                let word = |name: &str| Ok::<_, DataError>(object.get(name)?.map(text_of).transpose()?.flatten());
                if word("input")?.is_some_and(|input| input != self.input) {
                    return Ok(None);
                }
                let (arrival, content) = self.messages.read(&object)?;
                let content = match (content, word("mark")?.as_deref()) {
                    (_, Some("stop")) => Content::Stop,
                    (_, Some("idle")) => Content::Idle,
                    (_, Some(mark @ ("open" | "close"))) => Content::Partition { is_open: mark == "open" },
                    (_, Some(mark)) if mark == "empty" || self.is_static => {
                        self.is_over = true;
                        return Ok(None);
                    }
                    (_, Some(_)) => Content::End,
                    (Content::Message(Message::Insert { event, .. }), _) if !self.holds_changes => {
                        Content::Row(event.row)
                    }
                    (Content::Tick, _) if self.is_static => return Ok(None),
                    (content, _) => content,
                };
                let partition = word("partition")?.and_then(|index| index.parse().ok());
                let part = partition.map(|index| part_of(&mut self.partitions, &self.file, index));
                let arrival = if self.is_static { Time::NEG_INFINITY } else { arrival };
                Ok(Some(Item { place: Place { part, line }, arrival: Some(arrival), content }))
            };
            if let Some(item) = read().map_err(|error: DataError| error.at(line))? {
                self.is_over = matches!(item.content, Content::Stop | Content::End);
                self.latest = item.arrival.unwrap_or(self.latest);
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    fn scales(&self) -> (Option<Scale>, Option<Scale>) {
        let scales = self.messages.scales;
        (scales.valid.filter(|_| self.holds_changes), scales.arrival.filter(|_| !self.is_static))
    }
}
