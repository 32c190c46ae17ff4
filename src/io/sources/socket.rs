//! Rows over TCP: from a server that it connects to, or from the clients that connect to it. Each connection is
//! read like a file of its own.

use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use super::cut::{Ending, WholeItems};
use super::item::read_items;
use super::live::{Reader, SourceSender};
use crate::data::{inform, warn};
use crate::ingest::{Content, Item, Part};
use crate::io::{DataError, Result};
use crate::sql::Table;

const MAX_CONNECTIONS: usize = 256;
const BETWEEN_TRIES: Duration = Duration::from_millis(200);

fn host(table: &Table) -> &str {
    table.route.hostname.as_deref().unwrap_or("127.0.0.1")
}

pub(super) fn name(table: &Table) -> String {
    format!("{}:{}", host(table), table.route.port)
}

/// Binds or looks up the address, and gives what reads from it.
pub(super) fn open(table: &Table) -> Result<Reader> {
    let (table, address) = (table.clone(), (host(table), table.route.port));
    if !table.route.listen {
        let addresses: Vec<SocketAddr> = address
            .to_socket_addrs()
            .map_err(|error| DataError::new(format!("cannot find this host: {error}"), "check 'hostname'"))?
            .collect();
        return Ok(Box::new(move |sender| keep_connected(&table, &addresses, sender)));
    }
    let bound = TcpListener::bind(address).and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = bound.map_err(|error| {
        DataError::new(format!("cannot listen here: {error}"), "choose another 'port', or 0 for any that is free")
    })?;
    inform(&format!("`{}` is listening on {address}", table.name));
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
        sleep(BETWEEN_TRIES);
    }
}

fn serve(table: Table, listener: &TcpListener, sender: &SourceSender) -> Result<()> {
    let table = Arc::new(table);
    loop {
        // Each connection's thread holds the table. Further clients wait in the system's queue.
        if Arc::strong_count(&table) > MAX_CONNECTIONS {
            warn(&format!("`{}` has its limit of {MAX_CONNECTIONS} connections; others must wait", table.name));
            while Arc::strong_count(&table) > MAX_CONNECTIONS {
                sleep(BETWEEN_TRIES);
            }
        }
        let Ok((stream, peer)) = listener.accept().map_err(|error| warn(&format!("cannot accept a client: {error}")))
        else {
            sleep(BETWEEN_TRIES);
            continue;
        };
        let name = format!("the connection from {peer}");
        if table.route.end_on_close {
            return read(stream, name, &table, sender);
        }
        let (table, sender) = (Arc::clone(&table), sender.another());
        super::spawn(move || read(stream, name, &table, &sender).unwrap_or_else(|error| sender.fail(error)))?;
    }
}

struct Connection {
    stream: TcpStream,
    /// Whether an error was the network's, and not the data's.
    has_broken: Arc<AtomicBool>,
    ending: Ending,
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let outcome = self.stream.read(buffer);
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
    let is_only = table.route.end_on_close;
    let has_broken = Arc::new(AtomicBool::new(false));
    let ending = Ending::default();
    let bytes = sender.bytes(Connection { stream, has_broken: Arc::clone(&has_broken), ending: ending.clone() });
    let outcome = read_items(bytes, table, is_only)
        .and_then(|items| sender.relay(&mut WholeItems::new(items, ending, table, is_only), &part, table));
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
