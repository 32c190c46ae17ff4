//! One file or stream of a result, which a resumed run can go on with.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::mark::Mark;
use super::sheet::{Cell, Sheet, SheetFormat};
use super::spool::Spool;
use super::text_table::Measured;
use crate::sql::Type;

/// What each of a result's pages looks like.
pub(super) struct Layout {
    pub format: SheetFormat,
    pub columns: Vec<(String, Type)>,
}

pub(super) enum Paper {
    File(PathBuf),
    Stream(Box<dyn Write + Send>),
}

pub(super) struct Page {
    sheet: Sheet,
    path: Option<PathBuf>,
    spool: Option<Spool>,
    is_kept: bool,
}

/// Part of checkpoint format 1.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedPage {
    /// Of its text, if that is in a regular file.
    pub file: Option<Mark>,
    spool: Option<Mark>,
    table: Option<Measured>,
}

impl SavedPage {
    pub fn check(&self, file: Option<&Path>, spool: &Path) -> io::Result<()> {
        self.file.zip(file).map_or(Ok(()), |(mark, file)| mark.check(file))?;
        self.spool.map_or(Ok(()), |mark| mark.check(spool))
    }
}

impl Page {
    /// Under checkpoints there is a path for a `spool`, whether or not the format needs one.
    pub fn open(paper: Paper, layout: &Layout, spool: Option<PathBuf>, saved: Option<SavedPage>) -> io::Result<Page> {
        let (output, path): (Box<dyn Write + Send>, _) = match paper {
            Paper::File(path) => {
                (Box::new(Mark::open(&path, saved.as_ref().and_then(|saved| saved.file))?), Some(path))
            }
            Paper::Stream(output) => (output, None),
        };
        let (Layout { format, columns }, is_kept) = (layout, spool.is_some());
        let spool = spool.filter(|_| *format == SheetFormat::Parquet);
        let spooled = saved.as_ref().and_then(|saved| saved.spool);
        let mut sheet = match saved.filter(|_| spool.is_none()) {
            Some(saved) => Sheet::continued(*format, output, columns, saved.table)?,
            None => Sheet::typed(*format, output, columns)?,
        };
        let spool = spool.map(|spool| Spool::open(spool, spooled, &mut sheet, columns)).transpose()?;
        Ok(Page { sheet, path, spool, is_kept })
    }

    #[inline]
    pub fn write<'a>(&mut self, cells: impl Iterator<Item = Cell<'a>>) -> io::Result<()> {
        let Some(spool) = &mut self.spool else { return self.sheet.write(cells) };
        let cells = Vec::from_iter(cells);
        spool.write(&cells)?;
        self.sheet.write(cells.into_iter())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.sheet.flush()
    }

    pub fn save(&mut self) -> io::Result<SavedPage> {
        let table = self.sheet.save()?;
        let spool = self.spool.as_mut().map(Spool::save).transpose()?.flatten();
        let file = self.path.as_deref().filter(|_| spool.is_none()).map(Mark::of).transpose()?.flatten();
        Ok(SavedPage { file, spool, table })
    }

    pub fn close(self) -> io::Result<()> {
        self.sheet.close()?;
        self.path.filter(|_| self.is_kept).map_or(Ok(()), |path| Mark::of(&path).map(drop))
    }
}
