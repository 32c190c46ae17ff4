//! Several processes that share a query's keys.
//!
//! Timely moves the data, over connections that are opened and watched here: its own would print to stdout, wait for
//! ever for a peer that does not come, and panic when one goes.

mod channel;
mod frames;
mod handshake;
mod inbound;
mod peer_links;

use std::fmt::{self, Display};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

pub(crate) use channel::Channel;
pub use handshake::check;

use crate::codec::Fingerprint;
use crate::consistency::Error;
use crate::operators::routing;
use peer_links::PeerLinks;

/// This process's place among several that share the keys of a query. Process 0 has the [`Run`](crate::Run): it is
/// given the input, has the output and writes the checkpoints. The others [`serve`](Self::serve) it.
///
/// The links are neither authenticated nor encrypted, so use them only on a network that you trust.
///
/// ```
/// use recant::{Cluster, Event, Input, Level, Options, Run, aggregate::Count};
/// use std::time::Duration;
///
/// fn process(hosts: &[String], number: usize) -> Result<Vec<(char, u64)>, recant::Error> {
///     let visits = Input::log("visits");
///     let counts = visits.stream().reduce(Count);
///     let cluster = Cluster::join(hosts, number, Duration::from_secs(30))?;
///     if number > 0 {
///         return cluster.serve(&counts, Level::MIDDLE).map(|()| Vec::new());
///     }
///     let mut run = Run::new(&counts, Options::new(Level::MIDDLE).cluster(&cluster))?;
///     run.insert_all(&visits, "abab".chars().map(|page| (0, Event::since(0, (page, ())))))?;
///     Ok(run.into_history()?.snapshot(0))
/// }
///
/// # let free = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
/// # let hosts = free.map(|listener| listener.local_addr().unwrap().to_string());
/// // Two threads stand in for processes here.
/// std::thread::scope(|scope| {
///     scope.spawn(|| process(&hosts, 1).unwrap());
///     assert_eq!(process(&hosts, 0), Ok(vec![('a', 2), ('b', 2)]));
/// });
/// ```
#[derive(Clone)]
pub struct Cluster(Arc<Membership>);

/// The process leaves the cluster when this is dropped.
struct Membership {
    peer_links: Arc<PeerLinks>,
    channels: AtomicU32,
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.peer_links.leave();
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("process", &self.process()).finish_non_exhaustive()
    }
}

/// A cluster equals its clones.
impl PartialEq for Cluster {
    fn eq(&self, other: &Cluster) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Cluster {}

impl Cluster {
    /// Listens on `hosts[process]`, and waits for all the others. Each host is `NAME:PORT`, or a port alone, which is
    /// on loopback. A process is given up on if it has not come within `timeout`, or later is silent for that long.
    ///
    /// # Errors
    /// [`Error::Invalid`] for an invalid argument. [`Error::Cluster`] if a process does not come, or has another
    /// version of recant.
    pub fn join(hosts: &[impl AsRef<str>], process: usize, timeout: Duration) -> Result<Cluster, Error> {
        Cluster::join_on(&Vec::from_iter(hosts.iter().map(AsRef::as_ref)), process, timeout, Fingerprint::default())
    }

    /// This process's number.
    pub fn process(&self) -> usize {
        self.0.peer_links.process
    }

    /// Every process opens the same channels, in the same order.
    pub(crate) fn open_channel(&self, fingerprint: &Fingerprint) -> Result<Channel, Error> {
        Channel::open(self.clone(), self.0.channels.fetch_add(1, Ordering::Relaxed), fingerprint)
    }
}

/// For the authors of [drivers](crate::low_level).
impl Cluster {
    /// As [`join`](Self::join), but it also refuses any process whose `fingerprint` differs.
    pub fn join_on(
        hosts: &[&str],
        process: usize,
        timeout: Duration,
        fingerprint: Fingerprint,
    ) -> Result<Cluster, Error> {
        let common = Fingerprint::default()
            .with("version of recant", env!("CARGO_PKG_VERSION"))
            .with("way of sharing keys out", format!("#{}", routing::probe()))
            .with("number of hosts", hosts.len());
        let peer_links = PeerLinks::watch(
            handshake::connect_all(hosts, process, timeout, &common.and(fingerprint))?,
            process,
            timeout,
        )?;
        Ok(Cluster(Arc::new(Membership { peer_links, channels: AtomicU32::new(0) })))
    }

    /// How many processes there are.
    pub fn processes(&self) -> usize {
        self.0.peer_links.processes()
    }

    /// Tells the others that this process cannot go on.
    pub fn fail(&self, why: &dyn Display) {
        self.0.peer_links.announce_failure(&why.to_string());
    }

    /// Returns a closure that blocks until the cluster fails, and returns why, or until this process has left it.
    pub fn failure(&self) -> impl FnOnce() -> Option<Error> + use<> {
        let peer_links = Arc::clone(&self.0.peer_links);
        move || peer_links.wait(|state| state.is_leaving.then_some(())).err()
    }

    /// Blocks until process 0 has left, or any process has failed.
    pub fn await_end(&self) -> Result<(), Error> {
        self.0.peer_links.wait(|state| state.gone.contains(&0).then_some(()))
    }
}
