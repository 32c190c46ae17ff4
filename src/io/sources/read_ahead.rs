//! Reads a few items of a pipe on another thread, so that the wait for them can be given up.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Instant;

use super::item::Items;
use crate::ingest::Item;
use crate::io::{DataError, Result};

enum Sent {
    Item(Result<Item>),
    /// The reader itself, after the last item, and whether it has found the end.
    Reader {
        items: Box<dyn Items>,
        has_ended: bool,
    },
}

pub(super) enum ReadAhead {
    Here(Box<dyn Items>),
    Background(Background),
}

pub(super) struct Background(Receiver<Sent>);

pub(super) fn reader_stopped() -> DataError {
    DataError::new("its reader stopped", "this is a fault in recant; please report it")
}

impl ReadAhead {
    /// The reader, unless it is reading ahead.
    #[inline]
    pub fn reader(&mut self) -> Option<&mut dyn Items> {
        if let ReadAhead::Here(items) = self { Some(&mut **items) } else { None }
    }

    /// Waits for the next item for as long as it takes.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Item>> {
        loop {
            match self {
                ReadAhead::Here(items) => return items.next_item(),
                ReadAhead::Background(Background(receiver)) => match receiver.recv().map_err(|_| reader_stopped())? {
                    Sent::Item(item) => return item.map(Some),
                    Sent::Reader { items, has_ended } => {
                        *self = ReadAhead::Here(items);
                        if has_ended {
                            return Ok(None);
                        }
                    }
                },
            }
        }
    }

    /// Gives `None` if nothing has come by the deadline. `wanted` is how many items the caller will ask for.
    pub fn next_by(&mut self, deadline: Instant, wanted: usize) -> Option<Result<Option<Item>>> {
        loop {
            let ReadAhead::Background(Background(receiver)) = self else {
                if let Err(error) = self.lend(wanted) {
                    return Some(Err(error));
                }
                continue;
            };
            match receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Sent::Item(item)) => return Some(item.map(Some)),
                Ok(Sent::Reader { items, has_ended }) => {
                    *self = ReadAhead::Here(items);
                    if has_ended {
                        return Some(Ok(None));
                    }
                }
                Err(RecvTimeoutError::Timeout) => return None,
                Err(RecvTimeoutError::Disconnected) => return Some(Err(reader_stopped())),
            }
        }
    }

    fn lend(&mut self, wanted: usize) -> Result<()> {
        let (sender, receiver) = mpsc::channel();
        let ReadAhead::Here(mut items) = std::mem::replace(self, ReadAhead::Background(Background(receiver))) else {
            return Err(reader_stopped());
        };
        super::spawn(move || {
            let mut has_ended = false;
            for _ in 0..wanted {
                let Some(item) = items.next_item().transpose() else {
                    has_ended = true;
                    break;
                };
                let has_failed = item.is_err();
                if sender.send(Sent::Item(item)).is_err() || has_failed {
                    break;
                }
            }
            // A run that has ended needs the reader no more.
            let _ = sender.send(Sent::Reader { items, has_ended });
        })
    }
}
