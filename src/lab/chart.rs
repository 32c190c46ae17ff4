//! Axes and frames for SVG figures.

use itertools::Itertools;
use maud::{Markup, html};

use crate::data::Quantity;

/// Okabe and Ito's colours, which stay apart for readers who are colour-blind.
pub(super) const BLUE: &str = "#0072b2";
pub(super) const VERMILION: &str = "#d55e00";
pub(super) const GREEN: &str = "#009e73";
pub(super) const ORANGE: &str = "#e69f00";
pub(super) const PURPLE: &str = "#cc79a7";
pub(super) const INK: &str = "#222";
pub(super) const FAINT: &str = "#e4e4e4";

/// The share of an axis that is set apart for 0 on a logarithmic scale, or for ∞.
const SLOT: f64 = 0.16;
const PADDING: f64 = 0.04;

pub(super) struct Axis {
    title: String,
    is_logarithmic: bool,
    /// The values at the two ends of the stretch that is to scale, and where those ends are, from 0 to 1.
    values: (f64, f64),
    stretch: (f64, f64),
    ticks: Vec<(f64, String)>,
}

fn bounds(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.filter(|value| value.is_finite()).minmax().into_option()
}

impl Axis {
    pub fn linear(title: &str, quantity: Quantity, (low, high): (f64, f64), is_open_ended: bool) -> Axis {
        let high = if high > low { high } else { low + 1.0 };
        let stretch = (PADDING, if is_open_ended { 1.0 - SLOT - PADDING } else { 1.0 - PADDING });
        let mut axis = Axis {
            title: titled(title, quantity),
            is_logarithmic: false,
            values: (low, high),
            stretch,
            ticks: Vec::new(),
        };
        let most_ticks = if is_open_ended { 4.0 } else { 7.0 };
        let step = quantity.ladder(false).into_iter().find(|step| step * most_ticks > high - low).unwrap_or(high - low);
        let values = (0..8)
            .map(|index| ((low / step).ceil() + f64::from(index)) * step)
            .take_while(|&value| value <= high + step * 1e-9);
        axis.ticks = values.map(|value| (axis.place(value), quantity.show(value))).collect();
        axis
    }

    /// Logarithmic if the values differ enough. A value of ∞ goes in a place of its own, with `infinity` for a label.
    pub fn fitting(title: &str, quantity: Quantity, values: &[f64], infinity: &str) -> Axis {
        let is_open_ended = values.contains(&f64::INFINITY);
        let (least, most) = bounds(values.iter().copied()).unwrap_or((0.0, 0.0));
        let mut axis = match bounds(values.iter().copied().filter(|&value| value > 0.0)) {
            Some((low, high)) if least >= 0.0 && high > 30.0 * low => {
                let stretch = (
                    if least == 0.0 { SLOT } else { PADDING },
                    if is_open_ended { 1.0 - SLOT - PADDING } else { 1.0 - PADDING },
                );
                Axis::logarithmic(title, quantity, (low, high), stretch)
            }
            _ => Axis::linear(title, quantity, (least.min(0.0), most.max(0.0)), is_open_ended),
        };
        if is_open_ended {
            axis.ticks.push((axis.place(f64::INFINITY), infinity.to_owned()));
        }
        axis
    }

    fn logarithmic(title: &str, quantity: Quantity, (low, high): (f64, f64), stretch: (f64, f64)) -> Axis {
        let mut axis = Axis {
            title: titled(title, quantity),
            is_logarithmic: true,
            values: (low, high),
            stretch,
            ticks: Vec::new(),
        };
        let zero = (stretch.0 == SLOT).then_some(0.0);
        for value in zero
            .into_iter()
            .chain(quantity.ladder(high > 100.0 * low).into_iter().filter(|value| (low..=high).contains(value)))
        {
            if axis.ticks.last().is_none_or(|(last, _)| axis.place(value) - last > 0.135) {
                axis.ticks.push((axis.place(value), quantity.show(value)));
            }
        }
        axis
    }

    /// The same title, over other values with labels of their own.
    pub fn relabelled(mut self, values: (f64, f64), ticks: Vec<(f64, String)>) -> Axis {
        self.values = values;
        self.ticks = ticks.into_iter().map(|(value, label)| (self.place(value), label)).collect();
        self
    }

    /// From 0 to 1.
    fn place(&self, value: f64) -> f64 {
        let scaled = |value: f64| if self.is_logarithmic { value.ln() } else { value };
        let low = scaled(self.values.0);
        let high = scaled(self.values.1);
        match value {
            f64::INFINITY => 1.0 - PADDING,
            _ if self.is_logarithmic && value <= 0.0 => PADDING,
            _ => self.stretch.0 + (self.stretch.1 - self.stretch.0) * (scaled(value) - low) / (high - low),
        }
    }

    /// Where the scale is broken off.
    fn breaks(&self) -> impl Iterator<Item = f64> {
        let before = self.stretch.0 > PADDING;
        let after = self.stretch.1 < 1.0 - PADDING;
        [before.then_some((SLOT + PADDING) / 2.0), after.then_some(1.0 - SLOT / 2.0 - PADDING)].into_iter().flatten()
    }
}

pub(super) fn titled(title: &str, quantity: Quantity) -> String {
    if let Quantity::Duration(units) = quantity { format!("{title}{}", units.suffix()) } else { title.to_owned() }
}

/// Two axes, in a picture of some size.
pub(super) struct Frame {
    pub x: Axis,
    pub y: Axis,
    pub size: (f64, f64),
    /// Room for a legend above, and labels on the right.
    pub top: f64,
    pub right: f64,
    pub y_runs_down: bool,
}

const LEFT: f64 = 68.0;
const BOTTOM: f64 = 42.0;

fn tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}

/// A whole picture. It carries its own style, so that it can be cut out of a page.
pub(super) fn svg((width, height): (f64, f64), description: &str, content: &Markup) -> Markup {
    html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (width) " " (height) } width=(width) height=(height)
            font-family="Helvetica, Arial, sans-serif" font-size="11" fill=(INK) role="img" aria-label=(description) {
            rect width=(width) height=(height) fill="white" {}
            (content)
        }
    }
}

impl Frame {
    pub fn new(x: Axis, y: Axis, size: (f64, f64)) -> Frame {
        Frame { x, y, size, top: 10.0, right: 14.0, y_runs_down: false }
    }

    /// The left, top, right and bottom of the area that is plotted in.
    pub fn edges(&self) -> [f64; 4] {
        [LEFT, self.top, self.size.0 - self.right, self.size.1 - BOTTOM]
    }

    fn across(&self, place: f64) -> f64 {
        let [left, _, right, _] = self.edges();
        tenths(left + place * (right - left))
    }

    fn up(&self, place: f64) -> f64 {
        let [_, top, _, bottom] = self.edges();
        tenths(top + if self.y_runs_down { place } else { 1.0 - place } * (bottom - top))
    }

    pub fn at(&self, x: f64, y: f64) -> (f64, f64) {
        (self.across(self.x.place(x)), self.up(self.y.place(y)))
    }

    /// The `points` of a polyline.
    pub fn path(&self, points: impl IntoIterator<Item = (f64, f64)>) -> String {
        points.into_iter().map(|(x, y)| self.at(x, y)).dedup().map(|(x, y)| format!("{x},{y}")).join(" ")
    }

    pub fn draw(&self, content: &Markup) -> Markup {
        let [left, top, right, bottom] = self.edges();
        let framed = html! {
            @for (place, label) in &self.x.ticks {
                @let x = self.across(*place);
                line x1=(x) x2=(x) y1=(top) y2=(bottom) stroke=(FAINT) {}
                text x=(x) y=(bottom + 15.0) text-anchor="middle" { (label) }
            }
            @for (place, label) in &self.y.ticks {
                @let y = self.up(*place);
                line x1=(left) x2=(right) y1=(y) y2=(y) stroke=(FAINT) {}
                text x=(left - 6.0) y=(y + 4.0) text-anchor="end" { (label) }
            }
            path d={ "M" (left) " " (top) "V" (bottom) "H" (right) } fill="none" stroke=(INK) {}
            @for place in self.x.breaks() {
                path d={ "M" (self.across(place) - 4.0) " " (bottom + 4.0) "l4 -8m4 0l-4 8" } stroke=(INK) {}
            }
            @for place in self.y.breaks() {
                path d={ "M" (left - 4.0) " " (self.up(place) + 4.0) "l8 -4m0 -4l-8 4" } stroke=(INK) {}
            }
            text x=((left + right) / 2.0) y=(bottom + 34.0) text-anchor="middle" font-size="12" { (self.x.title) }
            text transform={ "translate(13 " ((top + bottom) / 2.0) ") rotate(-90)" } text-anchor="middle" font-size="12" { (self.y.title) }
            (content)
        };
        svg(self.size, &format!("{} against {}", self.y.title, self.x.title), &framed)
    }
}

/// A row of coloured keys above a frame. Each is a colour, a dash pattern and a label.
pub(super) fn legend<'a>(keys: impl IntoIterator<Item = (&'a str, &'a str, &'a str)>) -> Markup {
    let placed = keys.into_iter().scan(LEFT, |next, key| {
        let x = *next;
        *next += 40.0 + 5.8 * key.2.chars().count() as f64;
        Some((tenths(x), key))
    });
    html! {
        @for (x, (colour, dashes, label)) in placed {
            line x1=(x) x2=(x + 20.0) y1="12" y2="12" stroke=(colour) stroke-width="2.5" stroke-dasharray=(dashes) {}
            text x=(x + 25.0) y="16" { (label) }
        }
    }
}
