//! The card-fraud query over a socket, at middle: the time from send to alert, and the memory of a long run.
//!
//! `cargo bench --bench socket -- SECONDS [EVENTS_A_SECOND]`. The load is open: each event has its own time to be sent,
//! and latency counts from that, so a stall of either side is charged to every event that it holds up.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const CARDS: u64 = 20_000;
/// Of valid time. So a card is used every 33 minutes, and the watermark's six hours hold 216,000 swipes.
const SWIPES_A_SECOND: u64 = 10;
const LONGEST_DELAY: u64 = 5 * 3_600 * SWIPES_A_SECOND;

fn hash(swipe: u64, salt: u64) -> u64 {
    let mixed = (2 * swipe + salt + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed ^ (mixed >> 27)
}

/// Its place in the order of sending. One in twenty is up to five hours late.
fn slot(swipe: u64) -> u64 {
    swipe + if hash(swipe, 0).is_multiple_of(20) { hash(swipe, 0) / 20 % LONGEST_DELAY } else { 0 }
}

fn is_far_away(swipe: u64) -> bool {
    hash(swipe, 1).is_multiple_of(100)
}

/// A swipe's station is its number, by which its alert is known.
fn write_swipe(swipe: u64, text: &mut Vec<u8>) -> std::io::Result<()> {
    let (place, time) = (if is_far_away(swipe) { "47.61,-122.33" } else { "42.36,-71.06" }, swipe / SWIPES_A_SECOND);
    writeln!(text, "c{},{swipe},{place},{},0", swipe % CARDS, 1_772_323_200 + time)
}

/// Gives the process's resident megabytes at each tenth of the run.
fn send(mut socket: TcpStream, swipes: u64, rate: f64, began: Instant, process: u32) -> Result<Vec<f64>> {
    let (mut next, mut waiting, mut text, mut memory) = (0, BinaryHeap::new(), Vec::new(), Vec::new());
    socket.set_nodelay(true)?;
    socket.write_all(b"card,station,lat,lon,swiped,reported\n")?;
    while next < swipes {
        let due = ((began.elapsed().as_secs_f64() * rate) as u64 + 1).min(swipes);
        waiting.extend((next..due).map(|swipe| Reverse((slot(swipe), swipe))));
        next = due;
        while let Some(&Reverse((_, swipe))) = waiting.peek().filter(|first| first.0.0 < due) {
            write_swipe(swipe, &mut text)?;
            waiting.pop();
        }
        socket.write_all(&text)?;
        text.clear();
        if next * 10 >= swipes * (memory.len() as u64 + 1) {
            memory.push(resident_megabytes(process).unwrap_or(f64::NAN));
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    Ok(memory)
}

fn resident_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes: f64 = status.split("VmRSS:").nth(1)?.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}

/// Gives each alert's latency in milliseconds, and how many stand at the end.
fn receive(alerts: ChildStdout, rate: f64, began: Instant) -> Result<(Vec<f64>, i64)> {
    let (mut latencies, mut standing) = (Vec::new(), 0);
    for line in BufReader::new(alerts).lines() {
        let (line, now) = (line?, began.elapsed().as_secs_f64());
        if line.starts_with(r#"{"op":"retract""#) {
            standing -= 1;
        } else if line.starts_with(r#"{"op":"insert""#) {
            let message: Value = serde_json::from_str(&line)?;
            let swipe: u64 = message["row"]["station"].as_str().ok_or("an alert has no station")?.parse()?;
            // It is set off by its own swipe, or by an earlier one of its card that came later.
            let of_card = (0..=LONGEST_DELAY / CARDS).filter_map(|back| swipe.checked_sub(back * CARDS));
            let sent = of_card.map(|cause| slot(cause) as f64 / rate).filter(|sent| *sent <= now).fold(0.0, f64::max);
            latencies.push((now - sent) * 1e3);
            standing += 1;
        }
    }
    Ok((latencies, standing))
}

/// The alerts that must stand: Boston to Seattle takes five hours at 500 mph.
fn expected_alerts(swipes: u64) -> i64 {
    let (mut latest, mut alerts) = (vec![None; CARDS as usize], 0);
    for swipe in (0..swipes).filter(|&swipe| slot(swipe) < swipes) {
        let before: Option<u64> = latest[(swipe % CARDS) as usize].replace(swipe);
        let is_too_fast = |before: u64| is_far_away(before) != is_far_away(swipe) && swipe - before < 9 * CARDS;
        alerts += i64::from(before.is_some_and(is_too_fast));
    }
    alerts
}

fn main() -> Result<()> {
    let mut numbers = std::env::args().filter_map(|argument| argument.parse::<f64>().ok());
    let (seconds, rate) = (numbers.next().unwrap_or(30.0), numbers.next().unwrap_or(50_000.0));
    let socket = "'connector' = 'socket', 'port' = '0', 'listen' = 'true', 'end-on-close' = 'true'";
    let query = tempfile::NamedTempFile::new()?;
    let text = include_str!("../examples/card-fraud/alerts.sql");
    std::fs::write(&query, text.replace("'path' = 'swipes.csv', 'arrival' = 'seen'", socket))?;

    let mut command = Command::new(env!("CARGO_BIN_EXE_recant"));
    let mut child = command.arg("run").arg(query.path()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (alerts, told) = child.stdout.take().zip(child.stderr.take()).ok_or("it has no pipes")?;
    let mut told = BufReader::new(told).lines();
    let notice = told.next().ok_or("it did not listen")??;
    let socket = TcpStream::connect(notice.rsplit(' ').next().unwrap_or_default())?;
    let (swipes, began) = ((seconds * rate) as u64, Instant::now());
    let receiver = std::thread::spawn(move || receive(alerts, rate, began));
    let memory = send(socket, swipes, rate, began, child.id());
    told.try_for_each(|line| line.map(|line| eprintln!("{line}")))?;
    let ((mut latencies, standing), memory) = (receiver.join().map_err(|_| "the receiver panicked")??, memory?);
    assert!(child.wait()?.success());
    assert_eq!(standing, expected_alerts(swipes));

    latencies.sort_by(f64::total_cmp);
    let at = |share: f64| latencies[((latencies.len() - 1) as f64 * share) as usize];
    println!("{rate} events a second for {seconds} s: {} alerts, of which {standing} stand", latencies.len());
    println!(
        "ms from send to alert: p50 {:.2}, p99 {:.2}, p99.9 {:.2}, most {:.2}",
        at(0.5),
        at(0.99),
        at(0.999),
        at(1.0)
    );
    println!("MB resident at each tenth: {memory:.1?}");
    Ok(())
}
