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
use super::mesh::{Mesh, News};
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
        let lane = Channel { cluster, number, failure: None };
        lane.broadcast(fingerprint)?;
        for peer in lane.mesh().peers() {
            if let Some(what) = fingerprint.difference(&lane.receive(peer)?) {
                return Err(Error::Cluster(format!(
                    "{} has {what}; start every process alike",
                    lane.mesh().name(peer)
                )));
            }
        }
        Ok(lane)
    }

    fn mesh(&self) -> &Arc<Mesh> {
        &self.cluster.0.mesh
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn broadcast(&self, message: &impl Serialize) -> Result<(), Error> {
        let bytes = codec::encode(message).map_err(|error| Error::Cluster(error.to_string()))?;
        self.mesh().send_all(&Frame::Data(self.number, bytes));
        Ok(())
    }

    /// Waits for what `peer` tells all.
    pub fn receive<T: DeserializeOwned>(&self, peer: usize) -> Result<T, Error> {
        let heard = self.mesh().wait(|news| match take(news, peer, self.number) {
            None => self.has_left(news, peer).then_some(None),
            bytes => Some(bytes),
        })?;
        heard.and_then(|bytes| codec::decode(&bytes).ok()).ok_or_else(|| self.left_early(peer))
    }

    fn has_left(&self, news: &News, peer: usize) -> bool {
        news.closed.contains_key(&(peer, self.number)) || news.gone.contains(&peer)
    }

    fn left_early(&self, peer: usize) -> Error {
        Error::Cluster(format!("{} has left too soon; see what it said", self.mesh().name(peer)))
    }

    /// Whether process 0 has done with it. It fails if any process has, or leaves while process 0 still needs it.
    pub fn is_over(&self) -> Result<bool, Error> {
        let (mesh, news) = (self.mesh(), self.mesh().news());
        match (&news.failure, news.closed.get(&(0, self.number))) {
            (_, Some(None)) => Ok(true),
            (Some(why), _) => Err(Error::Cluster(why.clone())),
            (_, Some(Some(why))) => Err(Error::Cluster(format!("process 0 has failed: {why}"))),
            _ => match mesh.peers().find(|&peer| (mesh.process == 0 || peer == 0) && self.has_left(&news, peer)) {
                Some(peer) => Err(self.left_early(peer)),
                None => Ok(false),
            },
        }
    }

    /// For each process but this one.
    pub fn ends(&self) -> Vec<Option<End>> {
        let end =
            |peer: usize| End { mesh: Arc::clone(self.mesh()), peer, lane: self.number, inbound: Inbound::default() };
        (0..self.mesh().processes()).map(|peer| (peer != self.mesh().process).then(|| end(peer))).collect()
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        // A process that has yet to notice the cluster's failure must hear its cause, or it would blame this one.
        let of_cluster = self.mesh().news().failure.clone();
        self.mesh()
            .send_all(&of_cluster.map_or_else(|| Frame::Closed(self.number, self.failure.clone()), Frame::Failed));
        self.mesh().update(|news| {
            news.dropped.insert(self.number);
            news.data.retain(|(_, lane), _| *lane != self.number);
        });
    }
}

fn take(news: &mut News, peer: usize, lane: u32) -> Option<Bytes> {
    news.data.get_mut(&(peer, lane))?.pop_front()
}

/// A lane to one process. Timely's threads panic at any error, so this has none: a failure is found by [`Channel::is_over`].
pub(crate) struct End {
    mesh: Arc<Mesh>,
    peer: usize,
    lane: u32,
    inbound: Inbound,
}

impl Read for End {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let receive = || {
            self.mesh.wait_regardless(|news| match take(news, self.peer, self.lane) {
                None => news.dropped.contains(&self.lane).then_some(None),
                Some(bytes) => Some(Some(bytes.into_vec())),
            })
        };
        self.inbound.read(buffer, receive)
    }
}

impl Write for End {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let part = &bytes[..bytes.len().min(DATA_BYTES)];
        self.mesh.send(self.peer, &Frame::Data(self.lane, part.to_vec().into()));
        Ok(part.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for End {
    fn try_clone(&self) -> io::Result<End> {
        Ok(End { mesh: Arc::clone(&self.mesh), inbound: Inbound::default(), ..*self })
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        Ok(())
    }
}
