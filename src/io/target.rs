//! Where a result's rows go: one stream, a folder of files that roll over, or a topic.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::kafka::Topic;
use super::sheet::{Cell, Sheet, SheetFormat, json_keys, write_json_object};
use crate::model::Time;
use crate::sql::Type;

pub(crate) enum Target {
    Stream(Box<dyn Write + Send>),
    /// A terminal, on which a whole result can be drawn again.
    Screen(Box<dyn Write + Send>),
    Folder(Rolling),
    /// With the indexes, among the result's columns, of those that make a message's key.
    Topic(Topic, Vec<usize>),
}

/// A folder's files, and when one gives way to the next.
#[derive(Clone)]
pub(crate) struct Rolling {
    pub folder: PathBuf,
    pub extension: &'static str,
    pub rows: u64,
    /// At each multiple of this, in arrival time.
    pub every: Option<i64>,
}

impl Rolling {
    pub fn part(&self, number: u64) -> PathBuf {
        self.folder.join(format!("part-{number:08}.{}", self.extension))
    }

    /// While it is written it is hidden, so that a reader of the folder sees only whole files.
    fn unfinished(&self, number: u64) -> PathBuf {
        self.folder.join(format!(".part-{number:08}.{}.open", self.extension))
    }

    pub fn is_part(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.to_string_lossy().trim_start_matches('.').starts_with("part-"))
    }
}

/// Bytes that one party writes and another takes.
#[derive(Clone, Default)]
pub(super) struct Buffer(Arc<Mutex<Vec<u8>>>);

impl Buffer {
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A target that is open.
pub(super) struct Writer {
    format: SheetFormat,
    columns: Vec<(String, Type)>,
    /// A folder has none between its files.
    sheet: Option<Sheet>,
    kind: Kind,
}

enum Kind {
    Stream,
    Folder { rolling: Rolling, parts: u64, rows: u64, period: Option<i64> },
    Topic { topic: Topic, message: Buffer, key_columns: Vec<usize>, key_names: Vec<String> },
}

impl Writer {
    /// The first `own` columns are not the result's.
    pub fn new(target: Target, format: SheetFormat, columns: Vec<(String, Type)>, own: usize) -> io::Result<Writer> {
        let (sheet, kind) = match target {
            Target::Stream(output) | Target::Screen(output) => {
                (Some(Sheet::typed(format, output, &columns)?), Kind::Stream)
            }
            Target::Folder(rolling) => {
                std::fs::create_dir_all(&rolling.folder)?;
                (None, Kind::Folder { rolling, parts: 0, rows: 0, period: None })
            }
            Target::Topic(topic, key) => {
                let (message, key_columns) = (Buffer::default(), Vec::from_iter(key.iter().map(|index| own + index)));
                let mut sheet = Sheet::typed(format, Box::new(message.clone()), &columns)?;
                // CSV's header is no message.
                sheet.flush().map(|()| message.take())?;
                let key_names = json_keys(key_columns.iter().map(|&index| &*columns[index].0));
                (Some(sheet), Kind::Topic { topic, message, key_columns, key_names })
            }
        };
        Ok(Writer { format, columns, sheet, kind })
    }

    /// What is written from now on is of this arrival, or a later one.
    #[inline]
    pub fn reach(&mut self, arrival: Time) -> io::Result<()> {
        if let Kind::Folder { rolling: Rolling { every: Some(every), .. }, period, .. } = &mut self.kind {
            let reached = arrival.ticks().map(|ticks| ticks.div_euclid(*every));
            if reached > *period {
                *period = reached;
                return self.end_part();
            }
        }
        Ok(())
    }

    #[inline]
    pub fn write<'a>(&mut self, cells: impl Iterator<Item = Cell<'a>>) -> io::Result<()> {
        match (&mut self.kind, &mut self.sheet) {
            (Kind::Stream, Some(sheet)) => sheet.write(cells),
            _ => self.write_elsewhere(&cells.collect::<Vec<_>>()),
        }
    }

    fn write_elsewhere(&mut self, cells: &[Cell<'_>]) -> io::Result<()> {
        self.begin_part()?;
        let Some(sheet) = &mut self.sheet else { return Ok(()) };
        sheet.write(cells.iter().copied())?;
        match &mut self.kind {
            Kind::Stream => Ok(()),
            Kind::Folder { rolling, rows, .. } => {
                *rows += 1;
                if *rows >= rolling.rows { self.end_part() } else { Ok(()) }
            }
            Kind::Topic { topic, message, key_columns, key_names } => {
                let mut key = String::new();
                write_json_object(key_names, key_columns.iter().map(|&index| cells[index]), &mut key);
                let line = sheet.flush().map(|()| message.take())?;
                topic.send((!key_columns.is_empty()).then_some(&key), line.strip_suffix(b"\n").unwrap_or(&line))
            }
        }
    }

    fn begin_part(&mut self) -> io::Result<()> {
        if let (Kind::Folder { rolling, parts, .. }, None) = (&self.kind, &self.sheet) {
            let file = BufWriter::with_capacity(1 << 16, File::create(rolling.unfinished(*parts))?);
            self.sheet = Some(Sheet::typed(self.format, Box::new(file), &self.columns)?);
        }
        Ok(())
    }

    fn end_part(&mut self) -> io::Result<()> {
        if let Kind::Folder { rolling, parts, rows, .. } = &mut self.kind
            && let Some(sheet) = self.sheet.take()
        {
            sheet.close()?;
            std::fs::rename(rolling.unfinished(*parts), rolling.part(*parts))?;
            (*parts, *rows) = (*parts + 1, 0);
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        match (&self.kind, &mut self.sheet) {
            (Kind::Topic { topic, .. }, _) => topic.check(),
            (Kind::Stream, Some(sheet)) => sheet.flush(),
            _ => Ok(()),
        }
    }

    /// Makes what has been written whole and lasting. A folder gets at least one file, so that it can be read.
    pub fn close(&mut self) -> io::Result<()> {
        match &mut self.kind {
            Kind::Stream => self.sheet.take().map_or(Ok(()), Sheet::close),
            Kind::Topic { topic, .. } => topic.close(),
            Kind::Folder { parts: 0, .. } => self.begin_part().and_then(|()| self.end_part()),
            Kind::Folder { .. } => self.end_part(),
        }
    }
}
