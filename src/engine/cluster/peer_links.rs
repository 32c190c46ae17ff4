//! One process's links to the others. Each has a thread that reads it and one that sends heartbeats, whatever the
//! workers do. So silence means that a process, or the network, has stopped.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{BufReader, ErrorKind};
use std::net::Shutdown;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::frames::{self, Frame};
use super::handshake::Peer;
use crate::codec::Bytes;
use crate::consistency::Error;
use crate::locking::lock;

const BEATS_IN_A_TIMEOUT: u32 = 5;
/// How long a process that leaves waits for the others to hang up, lest its last words be lost.
const LINGER: Duration = Duration::from_secs(1);

pub(super) struct PeerLinks {
    pub process: usize,
    links: Vec<Option<Link>>,
    state: Mutex<LinkState>,
    changed: Condvar,
}

struct Link {
    peer: Peer,
    writing: Mutex<()>,
}

/// What has been received, by process and channel.
#[derive(Default)]
pub(super) struct LinkState {
    pub failure: Option<String>,
    pub data: BTreeMap<(usize, u32), VecDeque<Bytes>>,
    pub closed: BTreeMap<(usize, u32), Option<String>>,
    /// The channels that this process has done with.
    pub dropped: BTreeSet<u32>,
    /// The processes whose links are over, for any reason.
    pub gone: BTreeSet<usize>,
    pub is_leaving: bool,
}

impl PeerLinks {
    pub fn watch(peers: Vec<Option<Peer>>, process: usize, timeout: Duration) -> Result<Arc<PeerLinks>, Error> {
        let links = peers.into_iter().map(|peer| peer.map(|peer| Link { peer, writing: Mutex::new(()) })).collect();
        let peer_links = Arc::new(PeerLinks { process, links, state: Mutex::default(), changed: Condvar::new() });
        for (peer, work) in itertools::iproduct!(peer_links.peers(), [PeerLinks::listen, PeerLinks::beat]) {
            let own = Arc::clone(&peer_links);
            let thread =
                std::thread::Builder::new().name("recant link".into()).spawn(move || work(&own, peer, timeout));
            thread.map_err(|error| {
                peer_links.leave();
                Error::Cluster(format!("cannot start a thread for each peer ({error}); use fewer processes"))
            })?;
        }
        Ok(peer_links)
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
        for peer in self.peers() {
            self.send(peer, frame);
        }
    }

    pub fn state(&self) -> MutexGuard<'_, LinkState> {
        lock(&self.state)
    }

    pub fn update(&self, edit: impl FnOnce(&mut LinkState)) {
        edit(&mut self.state());
        self.changed.notify_all();
    }

    /// Waits until `look` finds something.
    pub fn wait_regardless<T>(&self, mut look: impl FnMut(&mut LinkState) -> Option<T>) -> T {
        let mut state = self.state();
        loop {
            match look(&mut state) {
                Some(found) => return found,
                None => state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
            }
        }
    }

    /// The same, unless the cluster fails first.
    pub fn wait<T>(&self, mut look: impl FnMut(&mut LinkState) -> Option<T>) -> Result<T, Error> {
        self.wait_regardless(|state| state.failure.clone().map(Error::Cluster).map(Err).or_else(|| look(state).map(Ok)))
    }

    /// Whether `holds` came true in time.
    fn wait_at_most(&self, time: Duration, holds: impl Fn(&LinkState) -> bool) -> bool {
        let waited = self.changed.wait_timeout_while(self.state(), time, |state| !holds(state));
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// Unless the cluster has failed already, which the others are told in any case.
    pub fn announce_failure(&self, why: &str) {
        if self.state().failure.is_none() {
            self.send_all(&Frame::Failed(format!("process {} has failed: {why}", self.process)));
        }
    }

    pub fn leave(&self) {
        self.update(|state| state.is_leaving = true);
        // Passing a failure on lets all name its cause, and not whichever process was first to go.
        let failure = self.state().failure.clone();
        let last_words = failure.map_or(Frame::Farewell, Frame::Failed);
        std::thread::scope(|scope| {
            scope.spawn(|| self.send_all(&last_words));
            self.wait_at_most(LINGER, |state| state.gone.len() + 1 == self.links.len());
            for peer in self.peers() {
                self.hang_up(peer);
            }
        });
    }

    /// This also frees a thread that is stuck writing to it.
    fn hang_up(&self, peer: usize) {
        if let Some(link) = &self.links[peer] {
            drop(link.peer.socket.shutdown(Shutdown::Both));
        }
    }

    fn beat(&self, peer: usize, timeout: Duration) {
        while !self.wait_at_most(timeout / BEATS_IN_A_TIMEOUT, |state| state.gone.contains(&peer)) {
            self.send(peer, &Frame::Beat);
        }
    }

    fn listen(&self, peer: usize, timeout: Duration) {
        let Some(Link { peer: Peer { name, socket }, .. }) = &self.links[peer] else { return };
        let mut input = BufReader::new(socket);
        let has_timeout = socket.set_read_timeout(Some(timeout));
        let lost = |what: &str| Some(format!("{name} {what}; start all the processes again"));
        let failure = loop {
            match frames::read(&mut input) {
                _ if has_timeout.is_err() => break lost("has gone"),
                Ok(Frame::Beat) => {}
                Ok(Frame::Data(channel, bytes)) => self.update(|state| {
                    if !state.dropped.contains(&channel) {
                        state.data.entry((peer, channel)).or_default().push_back(bytes);
                    }
                }),
                Ok(Frame::Closed(channel, why)) => self.update(|state| drop(state.closed.insert((peer, channel), why))),
                Ok(Frame::Failed(why)) => break Some(why),
                Ok(Frame::Farewell) => break None,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                    break lost(&format!("has been silent for {timeout:?}"));
                }
                Err(_) => break lost("has gone"),
            }
        };
        self.hang_up(peer);
        self.update(|state| {
            state.failure = state.failure.take().or(failure.filter(|_| !state.is_leaving));
            state.gone.insert(peer);
        });
    }
}
