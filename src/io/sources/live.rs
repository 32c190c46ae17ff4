//! Carries what live sources read to the run. What is read together travels as one batch, and few batches may wait:
//! so a slow run slows its sources.

use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::item::{Content, Item, Items, Part, next_of_part};
use crate::io::formats::Bytes;
use crate::io::{DataError, Result, warn};
use crate::model::Time;
use crate::sql::{Scale, Table};

pub(super) const BATCHES_WAITING: usize = 16;
const LARGEST_BATCH: usize = 2_048;

pub(super) struct Batch {
    pub input: usize,
    pub items: Vec<Item>,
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

/// One thread's end of the inbox.
#[derive(Clone)]
pub(in crate::io) struct Courier {
    input: usize,
    sender: SyncSender<Batch>,
    gathered: Arc<Mutex<Vec<Item>>>,
    scale: Arc<Mutex<ScaleSoFar>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
        let is_last = matches!(item.content, Content::Stop | Content::Sync(Time::INFINITY));
        if is_last {
            lock(&self.scale).asker = None;
        }
        let mut gathered = lock(&self.gathered);
        gathered.push(item);
        if gathered.len() >= LARGEST_BATCH {
            drop(gathered);
            self.deliver();
        }
    }

    pub fn deliver(&self) {
        if !lock(&self.gathered).is_empty() && lock(&self.scale).asker.is_none() {
            self.send(None);
        }
    }

    pub fn fail(&self, error: DataError) {
        lock(&self.scale).asker = None;
        self.send(Some(error));
    }

    fn send(&self, failure: Option<DataError>) {
        let items = std::mem::take(&mut *lock(&self.gathered));
        // With the run over there is nobody to read for, and the process is about to end.
        if self.sender.send(Batch { input: self.input, items, failure }).is_err() {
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
        let mut has_spoken = false;
        while let Some(item) = next_of_part(items, part, table)? {
            self.show_scale(items.scales().0)?;
            self.push(item);
            has_spoken = true;
        }
        if let Some(warning) = items.closing_warning().filter(|_| has_spoken) {
            warn(&format!("{}: {warning}", part.name));
        }
        Ok(())
    }
}
