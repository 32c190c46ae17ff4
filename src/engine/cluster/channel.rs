//! One run's share of the links, which timely takes for sockets.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::communication::allocator::zero_copy::stream::Stream;

use super::Cluster;
use super::frames::{DATA_BYTES, Frame};
use super::inbound::Inbound;
use super::peer_links::{LinkState, PeerLinks};
use crate::codec::{self, Bytes, Fingerprint};
use crate::consistency::Error;

/// It is closed when it is dropped, which must be after this process's workers are.
pub(crate) struct Channel {
    cluster: Cluster,
    number: u32,
    /// Why its run failed, if it did.
    pub failure: Option<String>,
}

impl Channel {
    pub(super) fn open(cluster: Cluster, number: u32, fingerprint: &Fingerprint) -> Result<Channel, Error> {
        let channel = Channel { cluster, number, failure: None };
        channel.broadcast(fingerprint)?;
        for peer in channel.peer_links().peers() {
            if let Some(what) = fingerprint.difference(&channel.receive(peer)?) {
                return Err(Error::Cluster(format!(
                    "{} has {what}; start every process alike",
                    channel.peer_links().name(peer)
                )));
            }
        }
        Ok(channel)
    }

    fn peer_links(&self) -> &Arc<PeerLinks> {
        &self.cluster.0.peer_links
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn broadcast(&self, message: &impl Serialize) -> Result<(), Error> {
        let bytes = codec::encode(message).map_err(|error| Error::Cluster(error.to_string()))?;
        self.peer_links().send_all(&Frame::Data(self.number, bytes));
        Ok(())
    }

    /// Waits for the next broadcast of `peer`.
    pub fn receive<T: DeserializeOwned>(&self, peer: usize) -> Result<T, Error> {
        let received = self.peer_links().wait(|state| match take(state, peer, self.number) {
            None => self.has_left(state, peer).then_some(None),
            bytes => Some(bytes),
        })?;
        received.and_then(|bytes| codec::decode(&bytes).ok()).ok_or_else(|| self.left_early(peer))
    }

    fn has_left(&self, state: &LinkState, peer: usize) -> bool {
        state.closed.contains_key(&(peer, self.number)) || state.gone.contains(&peer)
    }

    fn left_early(&self, peer: usize) -> Error {
        Error::Cluster(format!("{} has left too soon; see what it said", self.peer_links().name(peer)))
    }

    /// Whether process 0 has closed it. It fails if any process has, or leaves while process 0 still needs it.
    pub fn is_over(&self) -> Result<bool, Error> {
        let peer_links = self.peer_links();
        let state = self.peer_links().state();
        match (&state.failure, state.closed.get(&(0, self.number))) {
            (_, Some(None)) => Ok(true),
            (Some(why), _) => Err(Error::Cluster(why.clone())),
            (_, Some(Some(why))) => Err(Error::Cluster(format!("process 0 has failed: {why}"))),
            _ => match peer_links
                .peers()
                .find(|&peer| (peer_links.process == 0 || peer == 0) && self.has_left(&state, peer))
            {
                Some(peer) => Err(self.left_early(peer)),
                None => Ok(false),
            },
        }
    }

    /// For each process but this one.
    pub fn ends(&self) -> Vec<Option<End>> {
        let end = |peer: usize| End {
            peer_links: Arc::clone(self.peer_links()),
            peer,
            channel: self.number,
            inbound: Inbound::default(),
        };
        (0..self.peer_links().processes()).map(|peer| (peer != self.peer_links().process).then(|| end(peer))).collect()
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // A process that has yet to notice the cluster's failure must be sent its cause, or it would blame this one.
        let of_cluster = self.peer_links().state().failure.clone();
        self.peer_links()
            .send_all(&of_cluster.map_or_else(|| Frame::Closed(self.number, self.failure.clone()), Frame::Failed));
        self.peer_links().update(|state| {
            state.dropped.insert(self.number);
            state.data.retain(|(_, channel), _| *channel != self.number);
        });
    }
}

fn take(state: &mut LinkState, peer: usize, channel: u32) -> Option<Bytes> {
    state.data.get_mut(&(peer, channel))?.pop_front()
}

/// A channel to one process. Timely's threads panic at any error, so this has none: a failure is found by
/// [`Channel::is_over`].
pub(crate) struct End {
    peer_links: Arc<PeerLinks>,
    peer: usize,
    channel: u32,
    inbound: Inbound,
}

impl Read for End {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let receive = || {
            self.peer_links.wait_regardless(|state| match take(state, self.peer, self.channel) {
                None => state.dropped.contains(&self.channel).then_some(None),
                Some(bytes) => Some(Some(bytes.into_vec())),
            })
        };
        self.inbound.read(buffer, receive)
    }
}

impl Write for End {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let part = &bytes[..bytes.len().min(DATA_BYTES)];
        self.peer_links.send(self.peer, &Frame::Data(self.channel, part.to_vec().into()));
        Ok(part.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for End {
    fn try_clone(&self) -> io::Result<End> {
        Ok(End { peer_links: Arc::clone(&self.peer_links), inbound: Inbound::default(), ..*self })
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        Ok(())
    }
}
