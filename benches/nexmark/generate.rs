//! Writes Nexmark's events as CSV, with disorder added: `cargo run --example nexmark -- FOLDER EVENTS`.

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::Event;

/// However many events there are, they last this long, so that a small run has as many windows as a large one.
const SECONDS: usize = 100;
/// In milliseconds. The watermarks in `tables.sql` lag by as much.
const LONGEST_DELAY: u64 = 100;

const TABLES: [(&str, &str); 3] = [
    ("person", "id,name,email_address,credit_card,city,state,extra"),
    ("auction", "id,item_name,description,initial_bid,reserve,expires,seller,category,extra"),
    ("bid", "auction,bidder,price,channel,url,extra"),
];

fn timestamp(millis: u64) -> String {
    let (hours, minutes, seconds) = (millis / 3_600_000, millis / 60_000 % 60, millis / 1_000 % 60);
    format!("2024-01-01 {hours:02}:{minutes:02}:{seconds:02}.{:03}", millis % 1_000)
}

/// One in ten has some.
fn delay(index: u64) -> u64 {
    let mixed = (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 20;
    if mixed.is_multiple_of(10) { mixed / 10 % LONGEST_DELAY } else { 0 }
}

/// Its table, and its cells before the times. No text of the generator's has a comma or a quote.
fn cells(event: &Event) -> (usize, String) {
    match event {
        Event::Person(p) => {
            let cells = [&p.name, &p.email_address, &p.credit_card, &p.city, &p.state, &p.extra].map(String::as_str);
            (0, format!("{},{}", p.id, cells.join(",")))
        }
        Event::Auction(a) => {
            let (item, prices) =
                (format!("{},{}", a.item_name, a.description), format!("{},{}", a.initial_bid, a.reserve));
            (1, format!("{},{item},{prices},{},{},{},{}", a.id, timestamp(a.expires), a.seller, a.category, a.extra))
        }
        Event::Bid(b) => (2, format!("{},{},{},{},{},{}", b.auction, b.bidder, b.price, b.channel, b.url, b.extra)),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let [folder, events] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        return Err("give FOLDER EVENTS".into());
    };
    let (folder, events): (PathBuf, usize) = (folder.into(), events.parse()?);
    let rate = events.div_ceil(SECONDS).max(1);
    let config = NexmarkConfig { base_time: 0, first_rate: rate, next_rate: rate, ..NexmarkConfig::default() };
    let numbered = (0..).zip(EventGenerator::new(config).take(events));
    let mut arrivals = Vec::from_iter(numbered.map(|(index, event)| (event.timestamp() + delay(index), event)));
    arrivals.sort_by_key(|(arrival, _)| *arrival);

    fs::create_dir_all(&folder)?;
    let mut files = Vec::new();
    for (name, columns) in TABLES {
        let file = files.push_mut(BufWriter::new(File::create(folder.join(name).with_extension("csv"))?));
        writeln!(file, "{columns},ts,seen")?;
    }
    for (arrival, event) in &arrivals {
        let (table, cells) = cells(event);
        writeln!(files[table], "{cells},{},{}", timestamp(event.timestamp()), timestamp(*arrival))?;
    }
    files.iter_mut().try_for_each(Write::flush)?;
    let labels = String::from_iter((0..10_000).map(|code| format!("{code},label {code}\n")));
    Ok(fs::write(folder.join("labels.csv"), format!("code,label\n{labels}"))?)
}
