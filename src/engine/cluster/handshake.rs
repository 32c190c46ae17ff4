//! Connects every process to every other, within a deadline. Each calls those before it, and answers those after it.

use std::io;
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::thread::sleep;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::frames::{self, Frame, GREETING, Hello};
use crate::codec::Fingerprint;
use crate::consistency::Error;

const MAX_PROCESSES: usize = 256;
const TIMEOUTS: std::ops::RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(86_400);
const BETWEEN_TRIES: Duration = Duration::from_millis(20);
/// A process greets as soon as it has connected, so a caller that says nothing for this long is something else.
const GREETING_TIME: Duration = Duration::from_secs(2);

/// Another process.
pub(super) struct Peer {
    /// Its number and address.
    pub name: String,
    pub socket: TcpStream,
}

fn address(host: &str) -> Result<String, Error> {
    let (name, port) = host.trim().rsplit_once(':').unwrap_or(("", host.trim()));
    match port.parse::<u16>() {
        Ok(port @ 1..) => Ok(format!("{}:{port}", if name.is_empty() { "127.0.0.1" } else { name })),
        _ => {
            Err(Error::Invalid(format!("the host {host:?} has no port; write NAME:PORT, or a port alone for loopback")))
        }
    }
}

/// Checks the arguments of [`Cluster::join`](crate::Cluster::join) without connecting, and returns the hosts'
/// addresses.
pub fn check(hosts: &[&str], process: usize, timeout: Duration) -> Result<Vec<String>, Error> {
    let addresses: Vec<String> = hosts.iter().map(|host| address(host)).try_collect()?;
    let complaint = if hosts.len() > MAX_PROCESSES {
        format!("there are {} hosts; give at most {MAX_PROCESSES}", hosts.len())
    } else if process >= hosts.len() {
        format!("there is no process {process} among {} hosts; they are numbered from 0", hosts.len())
    } else if let Some(twice) = addresses.iter().duplicates().next() {
        format!("two processes have the address {twice}; give each a port of its own")
    } else if !TIMEOUTS.contains(&timeout) {
        format!("a peer's timeout cannot be {timeout:?}; give from 100 ms to a day")
    } else {
        return Ok(addresses);
    };
    Err(Error::Invalid(complaint))
}

/// Says hello, and returns the other's.
fn greet(socket: &TcpStream, own: &Hello, patience: Duration) -> io::Result<Hello> {
    socket.set_nonblocking(false)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(patience))?;
    frames::write(socket, own)?;
    let hello: Hello = frames::read(socket)?;
    if hello.greeting == GREETING { Ok(hello) } else { Err(io::Error::other("it is not recant")) }
}

fn call(address: &str, own: &Hello, patience: Duration) -> io::Result<(TcpStream, Hello)> {
    let tries = address.to_socket_addrs()?.map(|address| TcpStream::connect_timeout(&address, patience));
    let socket = tries.find_or_last(Result::is_ok).ok_or_else(|| io::Error::other("it has no address"))??;
    // A port that nobody listens on yet may be given to the caller, which then hears itself.
    if socket.local_addr()? == socket.peer_addr()? {
        return Err(io::ErrorKind::ConnectionRefused.into());
    }
    greet(&socket, own, patience).map(|hello| (socket, hello))
}

/// Returns a peer for each host but its own. All connect before any is refused, so that all can say why.
pub(super) fn connect_all(
    hosts: &[&str],
    process: usize,
    timeout: Duration,
    fingerprint: &Fingerprint,
) -> Result<Vec<Option<Peer>>, Error> {
    let mut peers = Vec::from_iter(hosts.iter().map(|_| None));
    // Those that it has met may have met everyone, and would otherwise blame this one.
    gather(&mut peers, hosts, process, timeout, fingerprint).inspect_err(|error| {
        for peer in peers.iter().flatten() {
            drop(frames::write(&peer.socket, &Frame::Failed(error.to_string())));
        }
    })?;
    Ok(peers)
}

fn gather(
    peers: &mut [Option<Peer>],
    hosts: &[&str],
    process: usize,
    timeout: Duration,
    fingerprint: &Fingerprint,
) -> Result<(), Error> {
    let addresses = check(hosts, process, timeout)?;
    let began = Instant::now();
    let name = |peer: usize| format!("process {peer} at {}", addresses.get(peer).map_or("an unlisted host", |own| own));
    let listener = TcpListener::bind(&addresses[process]).and_then(|own| own.set_nonblocking(true).map(|()| own));
    let listener = listener.map_err(|error| {
        let own = &addresses[process];
        Error::Cluster(format!("cannot listen on {own}: {error}; process {process} needs a free port on this machine"))
    })?;
    let own = Hello { greeting: GREETING, process, fingerprint: fingerprint.clone() };
    let mut refusal = None;
    let mut trouble = String::new();
    while let Some(missing) = (0..hosts.len()).find(|&peer| peer != process && peers[peer].is_none()) {
        let Some(left) = timeout.checked_sub(began.elapsed()).filter(|left| !left.is_zero()) else {
            let absent = || {
                format!(
                    "{} has not come within {timeout:?}{trouble}; start every process with the same hosts, or allow longer",
                    name(missing)
                )
            };
            return Err(Error::Cluster(refusal.unwrap_or_else(absent)));
        };
        let met = if missing < process {
            call(&addresses[missing], &own, left).inspect_err(|error| trouble = format!(" ({error})"))
        } else {
            trouble.clear();
            listener
                .accept()
                .and_then(|(socket, _)| greet(&socket, &own, left.min(GREETING_TIME)).map(|hello| (socket, hello)))
        };
        let Ok((socket, Hello { process: peer, fingerprint: theirs, .. })) = met else {
            sleep(BETWEEN_TRIES);
            continue;
        };
        let differs = |what: String| format!("{} has {what}; start every process alike", name(peer));
        refusal = refusal.or(fingerprint.difference(&theirs).map(differs));
        let is_expected = if missing < process { peer == missing } else { peer > process };
        match peers.get_mut(peer).filter(|place| is_expected && place.is_none()) {
            Some(place) => *place = Some(Peer { name: name(peer), socket }),
            None => {
                let astray =
                    || format!("a peer says that it is process {peer}; give each its own place in one list of hosts");
                return Err(Error::Cluster(refusal.unwrap_or_else(astray)));
            }
        }
    }
    refusal.map_or(Ok(()), |why| Err(Error::Cluster(why)))
}
