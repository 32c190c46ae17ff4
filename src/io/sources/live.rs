//! Carries what live sources read to the run. What is read together travels as one batch, and few batches may wait:
//! so a slow run slows its sources.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex};

use super::item::{Items, next_of_part};
use super::position::Bookmark;
use super::shutdown::Shutdown;
use crate::data::{Scale, warn};
use crate::ingest::{Content, Item, Part};
use crate::io::formats::Bytes;
use crate::io::{DataError, Result};
use crate::locking::lock;
use crate::model::Time;
use crate::sql::Table;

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

/// It is taken away when the run ends, so that its port is free by the time that the run returns.
pub(super) type SharedListener = Arc<Mutex<Option<TcpListener>>>;

/// Where all the live sources of a run deliver. Dropping it ends their threads.
pub(crate) struct SourceReceiver {
    sender: SyncSender<Batch>,
    pub(super) batches: Receiver<Batch>,
    shutdown: Shutdown,
    listeners: Mutex<Vec<SharedListener>>,
}

impl Drop for SourceReceiver {
    fn drop(&mut self) {
        self.shutdown.begin();
        for listener in lock(&self.listeners).iter() {
            *lock(listener) = None;
        }
    }
}

impl Default for SourceReceiver {
    fn default() -> SourceReceiver {
        let (sender, batches) = mpsc::sync_channel(BATCHES_WAITING);
        SourceReceiver { sender, batches, shutdown: Shutdown::default(), listeners: Mutex::default() }
    }
}

/// Reads a live source until it ends, if it ever does.
pub(in crate::io) type Reader = Box<dyn FnOnce(&SourceSender) -> Result<()> + Send>;

impl SourceReceiver {
    pub(super) fn share(&self, listener: TcpListener) -> SharedListener {
        let shared = Arc::new(Mutex::new(Some(listener)));
        lock(&self.listeners).push(Arc::clone(&shared));
        shared
    }

    /// Starts a source's thread. If it `awaits_scale`, this waits until a message shows that of its valid times.
    pub(super) fn start(&self, input: usize, reader: Reader, awaits_scale: bool) -> Result<Option<Scale>> {
        let (asker, answer) = mpsc::channel();
        let scale = Arc::new(Mutex::new(ScaleSoFar { scale: None, asker: awaits_scale.then_some(asker) }));
        let sender = SourceSender {
            input,
            sender: self.sender.clone(),
            gathered: Arc::default(),
            scale,
            shutdown: self.shutdown.clone(),
        };
        super::spawn(move || match reader(&sender) {
            Ok(()) => {
                lock(&sender.scale).asker = None;
                sender.push(Item::at_line(0, Content::End));
                sender.deliver();
            }
            Err(error) => sender.fail(error),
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
struct PendingItems {
    items: Vec<Item>,
    bookmarks: BTreeMap<u64, Option<Bookmark>>,
}

/// One thread's end of the receiver.
#[derive(Clone)]
pub(in crate::io) struct SourceSender {
    input: usize,
    sender: SyncSender<Batch>,
    gathered: Arc<Mutex<PendingItems>>,
    scale: Arc<Mutex<ScaleSoFar>>,
    pub shutdown: Shutdown,
}

/// Delivers before each read, since that may wait for hours.
struct Delivering<R>(R, SourceSender);

impl<R: Read> Read for Delivering<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.deliver();
        self.1.shutdown.check_read()?;
        self.0.read(buffer)
    }
}

impl SourceSender {
    /// For another thread of the same source.
    pub fn another(&self) -> SourceSender {
        SourceSender { gathered: Arc::default(), ..self.clone() }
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
        let has_any = |gathered: &PendingItems| !(gathered.items.is_empty() && gathered.bookmarks.is_empty());
        if has_any(&lock(&self.gathered)) && lock(&self.scale).asker.is_none() {
            self.send(None);
        }
    }

    pub fn fail(&self, error: DataError) {
        lock(&self.scale).asker = None;
        self.send(Some(error));
    }

    fn send(&self, failure: Option<DataError>) {
        let PendingItems { items, bookmarks } = std::mem::take(&mut *lock(&self.gathered));
        let batch = Batch { input: self.input, items, bookmarks: Vec::from_iter(bookmarks), failure };
        // It fails only once the run is over, which the reader notices at its next read.
        let _ = self.sender.send(batch);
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
            self.shutdown.check()?;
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
