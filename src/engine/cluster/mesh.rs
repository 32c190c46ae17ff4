//! One process's links to the others. Each has a thread that reads it and one that beats, whatever the workers do. So
//! silence means that a process, or the network, has stopped.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{BufReader, ErrorKind};
use std::net::Shutdown;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::frames::{self, Frame};
use super::meeting::Peer;
use crate::codec::Bytes;
use crate::consistency::Error;
use crate::locking::lock;

const BEATS_IN_A_TIMEOUT: u32 = 5;
/// How long a process that leaves waits for the others to hang up, lest its last words be lost.
const LINGER: Duration = Duration::from_secs(1);

pub(super) struct Mesh {
    pub process: usize,
    links: Vec<Option<Link>>,
    news: Mutex<News>,
    changed: Condvar,
}

struct Link {
    peer: Peer,
    writing: Mutex<()>,
}

/// What has been heard, by process and lane.
#[derive(Default)]
pub(super) struct News {
    pub failure: Option<String>,
    pub data: BTreeMap<(usize, u32), VecDeque<Bytes>>,
    pub closed: BTreeMap<(usize, u32), Option<String>>,
    /// The lanes that this process has done with.
    pub dropped: BTreeSet<u32>,
    /// The processes whose links are over, for any reason.
    pub gone: BTreeSet<usize>,
    pub is_leaving: bool,
}

impl Mesh {
    pub fn watch(peers: Vec<Option<Peer>>, process: usize, timeout: Duration) -> Result<Arc<Mesh>, Error> {
        let links = peers.into_iter().map(|peer| peer.map(|peer| Link { peer, writing: Mutex::new(()) })).collect();
        let mesh = Arc::new(Mesh { process, links, news: Mutex::default(), changed: Condvar::new() });
        for (peer, work) in itertools::iproduct!(mesh.peers(), [Mesh::listen, Mesh::beat]) {
            let own = Arc::clone(&mesh);
            let thread =
                std::thread::Builder::new().name("recant link".into()).spawn(move || work(&own, peer, timeout));
            thread.map_err(|error| {
                mesh.leave();
                Error::Cluster(format!("cannot start a thread for each peer ({error}); use fewer processes"))
            })?;
        }
        Ok(mesh)
    }

    pub fn processes(&self) -> usize {
        self.links.len()
    }

    pub fn peers(&self) -> impl Iterator<Item = usize> + use<> {
        let own = self.process;
        (0..self.links.len()).filter(move |peer| *peer != own)
    }

    pub fn name(&self, peer: usize) -> &str {
        self.links[peer].as_ref().map_or("this process", |link| &link.peer.name)
    }

    /// A link that is broken is its reader's to report.
    pub fn send(&self, peer: usize, frame: &Frame) {
        if let Some(Link { peer, writing }) = &self.links[peer] {
            let _turn = lock(writing);
            let _ = frames::write(&peer.socket, frame);
        }
    }

    pub fn send_all(&self, frame: &Frame) {
        self.peers().for_each(|peer| self.send(peer, frame));
    }

    pub fn news(&self) -> MutexGuard<'_, News> {
        lock(&self.news)
    }

    pub fn update(&self, edit: impl FnOnce(&mut News)) {
        edit(&mut self.news());
        self.changed.notify_all();
    }

    /// Waits until `look` finds something.
    pub fn wait_regardless<T>(&self, mut look: impl FnMut(&mut News) -> Option<T>) -> T {
        let mut news = self.news();
        loop {
            match look(&mut news) {
                Some(found) => return found,
                None => news = self.changed.wait(news).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }

    /// The same, unless the cluster fails first.
    pub fn wait<T>(&self, mut look: impl FnMut(&mut News) -> Option<T>) -> Result<T, Error> {
        self.wait_regardless(|news| news.failure.clone().map(Error::Cluster).map(Err).or_else(|| look(news).map(Ok)))
    }

    /// Whether `holds` came true in time.
    fn wait_at_most(&self, time: Duration, holds: impl Fn(&News) -> bool) -> bool {
        let waited = self.changed.wait_timeout_while(self.news(), time, |news| !holds(news));
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// Unless the cluster has failed already, which the others are told in any case.
    pub fn announce_failure(&self, why: &str) {
        if self.news().failure.is_none() {
            self.send_all(&Frame::Failed(format!("process {} has failed: {why}", self.process)));
        }
    }

    pub fn leave(&self) {
        self.update(|news| news.is_leaving = true);
        // Passing a failure on lets all name its cause, and not whichever process was first to go.
        let failure = self.news().failure.clone();
        let last_words = failure.map_or(Frame::Farewell, Frame::Failed);
        std::thread::scope(|scope| {
            scope.spawn(|| self.send_all(&last_words));
            self.wait_at_most(LINGER, |news| news.gone.len() + 1 == self.links.len());
            self.peers().for_each(|peer| self.hang_up(peer));
        });
    }

    /// This also frees a thread that is stuck writing to it.
    fn hang_up(&self, peer: usize) {
        self.links[peer].iter().for_each(|link| drop(link.peer.socket.shutdown(Shutdown::Both)));
    }

    fn beat(&self, peer: usize, timeout: Duration) {
        while !self.wait_at_most(timeout / BEATS_IN_A_TIMEOUT, |news| news.gone.contains(&peer)) {
            self.send(peer, &Frame::Beat);
        }
    }

    fn listen(&self, peer: usize, timeout: Duration) {
        let Some(Link { peer: Peer { name, socket }, .. }) = &self.links[peer] else { return };
        let (mut input, has_timeout) = (BufReader::new(socket), socket.set_read_timeout(Some(timeout)));
        let lost = |what: &str| Some(format!("{name} {what}; start all the processes again"));
        let failure = loop {
            match frames::read(&mut input) {
                _ if has_timeout.is_err() => break lost("has gone"),
                Ok(Frame::Beat) => {}
                Ok(Frame::Data(lane, bytes)) => self.update(|news| {
                    if !news.dropped.contains(&lane) {
                        news.data.entry((peer, lane)).or_default().push_back(bytes);
                    }
                }),
                Ok(Frame::Closed(lane, why)) => self.update(|news| drop(news.closed.insert((peer, lane), why))),
                Ok(Frame::Failed(why)) => break Some(why),
                Ok(Frame::Farewell) => break None,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                    break lost(&format!("has been silent for {timeout:?}"));
                }
                Err(_) => break lost("has gone"),
            }
        };
        self.hang_up(peer);
        self.update(|news| {
            news.failure = news.failure.take().or(failure.filter(|_| !news.is_leaving));
            news.gone.insert(peer);
        });
    }
}
