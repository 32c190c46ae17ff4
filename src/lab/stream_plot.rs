//! A stream as a picture: valid time across, and arrival down.

use itertools::Itertools;
use maud::{Markup, html};

use super::chart::{Axis, BLUE, Frame, GREEN, INK, VERMILION, legend};
use crate::data::{Quantity, Scale, Units, printable};
use crate::model::{Change, Time};

/// Up to so many messages get a line each, with their rows beside them. More are drawn to scale.
const MOST_LISTED: usize = 48;
const LABEL_LENGTH: usize = 28;
const SEALED: &str = "#8a8a8a";

pub(crate) struct StreamPlot {
    /// Each with its arrival and its row's text, in order.
    pub changes: Vec<(Time, Change<String>)>,
    /// The arrival and time of each.
    pub syncs: Vec<(Time, Time)>,
    /// Of valid time, and of arrival.
    pub units: [Units; 2],
}

/// An axis of instants. Large ones are counted from an origin, which the title gives.
struct Instants {
    origin: i64,
    span: (f64, f64),
}

impl Instants {
    fn axis(name: &str, units: Units, times: impl Iterator<Item = Time>) -> (Instants, Axis) {
        let (low, high) = times.filter_map(Time::ticks).minmax().into_option().unwrap_or((0, 1));
        let is_small = units.scale == Scale::Ticks && low.unsigned_abs().max(high.unsigned_abs()) < 1_000_000;
        let origin = if is_small { 0 } else { low };
        let title =
            if is_small { name.to_owned() } else { format!("{name} since {}", units.scale.show(Time::new(low))) };
        let span = (low as f64 - origin as f64, (i128::from(high) - i128::from(origin)) as f64);
        (Instants { origin, span }, Axis::linear(&title, Quantity::Duration(units), span, false))
    }

    /// An infinity is just outside the others.
    fn value(&self, time: Time) -> f64 {
        let margin = (self.span.1 - self.span.0).max(1.0) * 0.04;
        match time.ticks() {
            Some(ticks) => (i128::from(ticks) - i128::from(self.origin)) as f64,
            None if time == Time::INFINITY => self.span.1.max(self.span.0 + 1.0) + margin,
            None => self.span.0 - margin,
        }
    }
}

/// Where each change and each sync stands on the axis of arrival.
struct Heights {
    axis: Axis,
    changes: Vec<f64>,
    syncs: Vec<f64>,
    pixels: f64,
}

impl StreamPlot {
    fn is_listed(&self) -> bool {
        self.changes.len() + self.syncs.len() <= MOST_LISTED
    }

    fn arrivals(&self) -> impl Iterator<Item = Time> {
        self.changes.iter().map(|(arrival, _)| *arrival).chain(self.syncs.iter().map(|(arrival, _)| *arrival))
    }

    fn heights_to_scale(&self) -> Heights {
        let (arrivals, axis) = Instants::axis("arrival", self.units[1], self.arrivals());
        let changes = self.changes.iter().map(|(arrival, _)| arrivals.value(*arrival)).collect();
        Heights {
            axis,
            changes,
            syncs: self.syncs.iter().map(|(arrival, _)| arrivals.value(*arrival)).collect(),
            pixels: 560.0,
        }
    }

    /// Steps follow each other, whatever their arrivals, and each one's sync comes under its changes.
    fn heights_listed(&self) -> Heights {
        let (arrivals, to_scale) = Instants::axis("arrival", self.units[1], self.arrivals());
        let mut line = 0.0;
        let mut ticks = Vec::new();
        let mut changes = Vec::new();
        let mut syncs = Vec::new();
        for step in self.arrivals().sorted().dedup() {
            let label = if step.is_finite() { self.units[1].show(arrivals.value(step)) } else { step.to_string() };
            ticks.push((line, label));
            let count = self.changes.iter().filter(|(arrival, _)| *arrival == step).count();
            changes.extend((0..count).map(|place| line + place as f64));
            line += count.max(1) as f64 + 0.6;
            syncs.extend(self.syncs.iter().filter(|(arrival, _)| *arrival == step).map(|_| line - 0.8));
        }
        Heights {
            axis: to_scale.relabelled((-0.3, line - 0.8), ticks),
            changes,
            syncs,
            pixels: (110.0 + 17.0 * line).round(),
        }
    }

    pub fn svg(&self) -> String {
        let times = self.changes.iter().flat_map(|(_, change)| [change.start, change.old_end, change.new_end]);
        let (valid, x) =
            Instants::axis("valid time", self.units[0], times.chain(self.syncs.iter().map(|(_, time)| *time)));
        let heights = if self.is_listed() { self.heights_listed() } else { self.heights_to_scale() };
        let labels = self
            .changes
            .iter()
            .map(|(_, change)| label(&change.row).chars().count())
            .max()
            .filter(|_| self.is_listed());
        let right = 18.0 + 6.0 * labels.unwrap_or(0) as f64;
        let frame =
            Frame { top: 34.0, right, y_runs_down: true, ..Frame::new(x, heights.axis, (760.0, heights.pixels)) };
        let (at, [left, _, _, bottom]) = (|time: Time, height: f64| frame.at(valid.value(time), height), frame.edges());
        let bars = self.changes.iter().zip(heights.changes).map(|((_, change), height)| {
            let across = [change.start, change.old_end, change.new_end].map(|time| at(time, height).0);
            self.bar(change, across, at(change.start, height).1, &frame)
        });
        let mut seal = String::new();
        for (&(_, time), height) in self.syncs.iter().zip(heights.syncs) {
            let (x, y) = at(time, height);
            seal += &if seal.is_empty() { format!("M{left} {y}H{x}") } else { format!("V{y}H{x}") };
        }
        let styles =
            self.changes.iter().map(|(_, change)| style_of(change)).unique().sorted_by_key(|style| style.0 != BLUE);
        let keys = styles.chain((!seal.is_empty()).then_some((SEALED, "none", "sealed by a sync")));
        let picture = frame.draw(&html! {
            (legend(keys))
            @if !seal.is_empty() {
                path d={ (seal) "V" (bottom) "H" (left) "Z" } fill=(INK) fill-opacity="0.07" {}
                path d={ (seal) "V" (bottom) } fill="none" stroke=(SEALED) stroke-width="1.2" {}
            }
            g stroke-width=(if self.is_listed() { 3.0 } else { 1.2 }) { @for bar in bars { (bar) } }
        });
        picture.into_string() + "\n"
    }

    fn bar(&self, change: &Change<String>, [start, old_end, new_end]: [f64; 3], y: f64, frame: &Frame) -> Markup {
        let (colour, dashes, _) = style_of(change);
        let show = |time: Time| self.units[0].scale.show(time);
        html! {
            g {
                @if change.old_end == change.new_end {
                    title { (show(change.start)) }
                } @else {
                    title { "[" (show(change.start)) ", " (show(change.new_end)) ") " (printable(&change.row)) }
                }
                @if !change.is_insert() && !change.is_removal() {
                    line x1=(start) x2=(old_end.min(new_end)) y1=(y) y2=(y) stroke=(BLUE) stroke-opacity="0.25" {}
                }
                line x1=(old_end.min(new_end)) x2=(old_end.max(new_end)) y1=(y) y2=(y) stroke=(colour) stroke-dasharray=(dashes) {}
                circle cx=(old_end.min(new_end)) cy=(y) r=(if self.is_listed() { 3.2 } else { 1.4 }) fill=(colour) {}
                @if self.is_listed() {
                    @if change.new_end == Time::INFINITY {
                        path d={ "M" (new_end - 4.0) " " (y - 4.5) "l9 4.5l-9 4.5z" } fill=(colour) {}
                    }
                    text x=(frame.edges()[2] + 10.0) y=(y + 3.5) font-size="10" fill=(colour) { (label(&change.row)) }
                }
            }
        }
    }
}

/// A colour, a dash pattern and a name.
fn style_of(change: &Change<String>) -> (&'static str, &'static str, &'static str) {
    match change {
        _ if change.is_insert() => (BLUE, "none", "inserted"),
        _ if change.new_end > change.old_end => (GREEN, "none", "extended"),
        _ => (VERMILION, "4 3", "taken back"),
    }
}

/// A row's JSON, without its braces and quotes, and short.
fn label(row: &str) -> String {
    let bare = printable(row.strip_prefix('{').and_then(|row| row.strip_suffix('}')).unwrap_or(row))
        .replace("\":", ": ")
        .replace(",\"", ", ")
        .replace('"', "");
    if bare.chars().count() > LABEL_LENGTH {
        bare.chars().take(LABEL_LENGTH - 1).chain(['…']).collect()
    } else {
        bare
    }
}
