//! Rows over TCP: from a server that it connects to, or from the clients that connect to it. Each connection is
//! read like a file of its own.

use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::cut::{Ending, WholeItems};
use super::item::read_items;
use super::live::{Reader, SharedListener, SourceReceiver, SourceSender};
use super::shutdown::Shutdown;
use crate::data::{inform, warn};
use crate::ingest::{Content, Item, Part};
use crate::io::{DataError, Result};
use crate::locking::lock;
use crate::sql::Table;

const MAX_CONNECTIONS: usize = 256;
const BETWEEN_TRIES: Duration = Duration::from_millis(200);
const BETWEEN_ACCEPTS: Duration = Duration::from_millis(5);

fn host(table: &Table) -> &str {
    table.route.hostname.as_deref().unwrap_or("127.0.0.1")
}

pub(super) fn name(table: &Table) -> String {
    format!("{}:{}", host(table), table.route.port)
}

/// Binds or looks up the address, and gives what reads from it.
pub(super) fn open(table: &Table, receiver: &SourceReceiver) -> Result<Reader> {
    let (table, address) = (table.clone(), (host(table), table.route.port));
    if !table.route.listen {
        let addresses: Vec<SocketAddr> = address
            .to_socket_addrs()
            .map_err(|error| DataError::new(format!("cannot find this host: {error}"), "check 'hostname'"))?
            .collect();
        return Ok(Box::new(move |sender| keep_connected(&table, &addresses, sender)));
    }
    let bound = TcpListener::bind(address).and_then(|listener| {
        // Nothing can interrupt an `accept` that blocks, so it would outlast the run.
        listener.set_nonblocking(true)?;
        Ok((listener.local_addr()?, listener))
    });
    let (address, listener) = bound.map_err(|error| {
        DataError::new(format!("cannot listen here: {error}"), "choose another 'port', or 0 for any that is free")
    })?;
    inform(&format!("`{}` is listening on {address}", table.name));
    let listener = receiver.share(listener);
    Ok(Box::new(move |sender| serve(table, &listener, sender)))
}

fn keep_connected(table: &Table, addresses: &[SocketAddr], sender: &SourceSender) -> Result<()> {
    let mut has_warned = false;
    loop {
        match TcpStream::connect(addresses) {
            Ok(stream) => {
                if has_warned {
                    inform(&format!("connected to {}", name(table)));
                }
                read(stream, name(table), table, sender)?;
                if table.route.end_on_close {
                    return Ok(());
                }
                warn(&format!(
                    "{} closed; connecting again. 'end-on-close' = 'true' takes that as the end",
                    name(table)
                ));
            }
            Err(_) if has_warned => {}
            Err(error) => warn(&format!(
                "cannot connect to {}: {error}; trying until it answers. To be the server, set 'listen' = 'true'",
                name(table)
            )),
        }
        has_warned = true;
        sender.shutdown.sleep(BETWEEN_TRIES)?;
    }
}

fn serve(table: Table, listener: &SharedListener, sender: &SourceSender) -> Result<()> {
    let table = Arc::new(table);
    loop {
        // Each connection's thread holds the table. Further clients wait in the system's queue.
        if Arc::strong_count(&table) > MAX_CONNECTIONS {
            warn(&format!("`{}` has its limit of {MAX_CONNECTIONS} connections; others must wait", table.name));
            while Arc::strong_count(&table) > MAX_CONNECTIONS {
                sender.shutdown.sleep(BETWEEN_TRIES)?;
            }
        }
        let Some(accepted) = lock(listener).as_ref().map(TcpListener::accept) else { return Ok(()) };
        let (stream, peer) = match accepted {
            Ok(client) => client,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                sender.shutdown.sleep(BETWEEN_ACCEPTS)?;
                continue;
            }
            Err(error) => {
                warn(&format!("cannot accept a client: {error}"));
                sender.shutdown.sleep(BETWEEN_TRIES)?;
                continue;
            }
        };
        let name = format!("the connection from {peer}");
        if table.route.end_on_close {
            return read(stream, name, &table, sender);
        }
        let table = Arc::clone(&table);
        let sender = sender.another();
        super::spawn(move || read(stream, name, &table, &sender).unwrap_or_else(|error| sender.fail(error)))?;
    }
}

struct Connection {
    stream: TcpStream,
    /// Whether an error was the network's, and not the data's.
    has_broken: Arc<AtomicBool>,
    ending: Ending,
    shutdown: Shutdown,
}

impl Connection {
    /// The stream has a timeout, so that the end of the run is noticed while the peer is quiet.
    fn wait_for_bytes(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // On Unix, `TimedOut` means that the connection has broken.
        let timeout = if cfg!(unix) { io::ErrorKind::WouldBlock } else { io::ErrorKind::TimedOut };
        loop {
            match self.stream.read(buffer) {
                Err(error) if error.kind() == timeout => self.shutdown.check_read()?,
                outcome => return outcome,
            }
        }
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let outcome = self.wait_for_bytes(buffer);
        match &outcome {
            Ok(0) if !buffer.is_empty() => self.ending.end("the connection closed"),
            Ok(length) => self.ending.pass(&buffer[..*length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(_) => self.has_broken.store(true, Ordering::Relaxed),
        }
        outcome
    }
}

fn read(stream: TcpStream, name: String, table: &Table, sender: &SourceSender) -> Result<()> {
    let part = Part::named(name);
    // On some systems a connection inherits the listener's mode.
    let configured = stream.set_nonblocking(false).and_then(|()| stream.set_read_timeout(Some(BETWEEN_TRIES)));
    if let Err(error) = configured {
        return Err(DataError::new(format!("cannot set it up: {error}"), "run again").in_file(&part.name));
    }
    let is_only = table.route.end_on_close;
    let has_broken = Arc::new(AtomicBool::new(false));
    let ending = Ending::default();
    let bytes = sender.bytes(Connection {
        stream,
        has_broken: Arc::clone(&has_broken),
        ending: ending.clone(),
        shutdown: sender.shutdown.clone(),
    });
    let outcome = read_items(bytes, table, is_only)
        .and_then(|items| sender.relay(&mut WholeItems::new(items, ending, table, is_only), &part, table));
    sender.shutdown.check()?;
    match outcome.map_err(|error| error.or_in_file(&part.name)) {
        Ok(()) => {}
        Err(error) if has_broken.load(Ordering::Relaxed) => {
            let message = format!("it broke, and what was on its way is lost: {}", error.message);
            if is_only {
                return Err(DataError::new(message, "check the sender").in_file(&part.name));
            }
            warn(&format!("{}: {message}", part.name));
        }
        // One client that speaks something else need not stop the others.
        Err(error) if table.skips && !is_only => {
            let error = DataError { message: format!("{}; the connection was closed", error.message), ..error };
            sender.push(Item::at_line(error.line, Content::Unreadable(Box::new(error))));
        }
        Err(error) => return Err(error),
    }
    sender.deliver();
    Ok(())
}
