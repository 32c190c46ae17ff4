//! Carries what live sources read to the run. What is read together travels as one batch, and few batches may wait:
//! so a slow run slows its sources.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex};

use super::item::{Content, Item, Items, Part, next_of_part};
use super::position::Bookmark;
use crate::io::formats::Bytes;
use crate::io::{DataError, Result, warn};
use crate::locking::lock;
use crate::model::Time;
use crate::sql::{Scale, Table};

pub(super) const BATCHES_WAITING: usize = 16;
const LARGEST_BATCH: usize = 2_048;

pub(super) struct Batch {
    pub input: usize,
    pub items: Vec<Item>,
    /// Those that these items move, or remove.
    pub bookmarks: Vec<(u64, Option<Bookmark>)>,
    /// What stopped the source, after these items.
    pub failure: Option<DataError>,
}

/// Where all the live sources of a run deliver.
pub(crate) struct Inbox {
    sender: SyncSender<Batch>,
    pub(super) batches: Receiver<Batch>,
}

impl Default for Inbox {
    fn default() -> Inbox {
        let (sender, batches) = mpsc::sync_channel(BATCHES_WAITING);
        Inbox { sender, batches }
    }
}

/// Reads a live source until it ends, if it ever does.
pub(in crate::io) type Reader = Box<dyn FnOnce(&Courier) -> Result<()> + Send>;

impl Inbox {
    /// Starts a source's thread. If it `awaits_scale`, this waits until a message shows that of its valid times.
    pub(super) fn start(&self, input: usize, reader: Reader, awaits_scale: bool) -> Result<Option<Scale>> {
        let (asker, answer) = mpsc::channel();
        let scale = Arc::new(Mutex::new(ScaleSoFar { scale: None, asker: awaits_scale.then_some(asker) }));
        let courier = Courier { input, sender: self.sender.clone(), gathered: Arc::default(), scale };
        super::spawn(move || match reader(&courier) {
            Ok(()) => {
                lock(&courier.scale).asker = None;
                courier.push(Item::at_line(0, Content::End));
                courier.deliver();
            }
            Err(error) => courier.fail(error),
        })?;
        Ok(answer.recv().ok())
    }
}

struct ScaleSoFar {
    scale: Option<Scale>,
    /// While the plan waits for it, and so nobody takes batches.
    asker: Option<Sender<Scale>>,
}

#[derive(Default)]
struct Gathered {
    items: Vec<Item>,
    bookmarks: BTreeMap<u64, Option<Bookmark>>,
}

/// One thread's end of the inbox.
#[derive(Clone)]
pub(in crate::io) struct Courier {
    input: usize,
    sender: SyncSender<Batch>,
    gathered: Arc<Mutex<Gathered>>,
    scale: Arc<Mutex<ScaleSoFar>>,
}

/// Delivers before each read, since that may wait for hours.
struct Delivering<R>(R, Courier);

impl<R: Read> Read for Delivering<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.deliver();
        self.0.read(buffer)
    }
}

impl Courier {
    /// For another thread of the same source.
    pub fn another(&self) -> Courier {
        Courier { gathered: Arc::default(), ..self.clone() }
    }

    pub fn bytes(&self, reader: impl Read + Send + 'static) -> Bytes {
        Bytes::stream(Box::new(Delivering(reader, self.clone())))
    }

    pub fn push(&self, item: Item) {
        self.push_all([item], None);
    }

    /// The items travel in one batch, with the bookmark that follows them.
    pub fn push_all(&self, items: impl IntoIterator<Item = Item>, bookmark: Option<(u64, Option<Bookmark>)>) {
        let mut gathered = lock(&self.gathered);
        for item in items {
            if matches!(item.content, Content::Stop | Content::Sync(Time::INFINITY)) {
                lock(&self.scale).asker = None;
            }
            gathered.items.push(item);
        }
        gathered.bookmarks.extend(bookmark);
        if gathered.items.len() >= LARGEST_BATCH {
            drop(gathered);
            self.deliver();
        }
    }

    pub fn deliver(&self) {
        let has_any = |gathered: &Gathered| !(gathered.items.is_empty() && gathered.bookmarks.is_empty());
        if has_any(&lock(&self.gathered)) && lock(&self.scale).asker.is_none() {
            self.send(None);
        }
    }

    pub fn fail(&self, error: DataError) {
        lock(&self.scale).asker = None;
        self.send(Some(error));
    }

    fn send(&self, failure: Option<DataError>) {
        let Gathered { items, bookmarks } = std::mem::take(&mut *lock(&self.gathered));
        // With the run over there is nobody to read for, and the process is about to end.
        if self.sender.send(Batch { input: self.input, items, bookmarks: Vec::from_iter(bookmarks), failure }).is_err()
        {
            loop {
                std::thread::park();
            }
        }
    }

    /// Takes note of how a `changes` source writes its valid times.
    pub fn show_scale(&self, scale: Option<Scale>) -> Result<()> {
        let Some(scale) = scale else { return Ok(()) };
        let mut so_far = lock(&self.scale);
        so_far.asker.take().map(|asker| asker.send(scale));
        match *so_far.scale.get_or_insert(scale) == scale {
            true => Ok(()),
            false => Err(DataError::new(format!("its times are {scale}, unlike earlier ones"), "write them all alike")),
        }
    }

    /// Passes on a file or a connection, to its end.
    pub(super) fn relay(&self, items: &mut dyn Items, part: &Arc<Part>, table: &Table) -> Result<()> {
        self.relay_by(items, part, table, |item| self.push(item))
    }

    pub(super) fn relay_by(
        &self,
        items: &mut dyn Items,
        part: &Arc<Part>,
        table: &Table,
        mut push: impl FnMut(Item),
    ) -> Result<()> {
        let mut has_spoken = false;
        while let Some(item) = next_of_part(items, part, table)? {
            self.show_scale(items.scales().0)?;
            push(item);
            has_spoken = true;
        }
        if let Some(warning) = items.closing_warning().filter(|_| has_spoken) {
            warn(&format!("{}: {warning}", part.name));
        }
        Ok(())
    }
}
