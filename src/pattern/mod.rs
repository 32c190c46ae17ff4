//! Patterns of events, for [`Stream::matches`](crate::Stream::matches).
//!
//! A stream's key correlates: a match is made of one key's events. It is the list of their starts and values, in
//! that order, and is valid for ever from the instant that *decides* it. That is its last event's start, or the end of
//! the scope of an absence. A late event makes or withdraws matches. For events of several streams, mark their rows
//! and take the union.
//!
//! ```
//! use recant::pattern::Pattern;
//! use recant::{Event, Input, Level, Run, Time};
//!
//! let is = |letter: char| Pattern::event(move |seen: &char| *seen == letter);
//! // An install, a shutdown within 720 ticks, and then no restart within 5.
//! let crashed = Pattern::sequence([is('i'), is('s')], 720).unless(is('r'), 5);
//!
//! let log = Input::log("log");
//! let mut run = Run::new(&log.stream().matches(&crashed), Level::MIDDLE)?;
//! let events = [(0, 1, 'i'), (0, 2, 'i'), (60, 1, 's'), (60, 2, 's'), (90, 3, 'i'), (63, 2, 'r')];
//! run.insert_all(&log, (0..).zip(events.map(|(at, machine, what)| Event::since(at, (machine, what)))))?;
//! let history = run.into_history()?;
//! assert_eq!(history.snapshot(64), []);
//! assert_eq!(history.snapshot(65), [(1, vec![(Time::new(0), 'i'), (Time::new(60), 's')])]);
//! # Ok::<(), recant::Error>(())
//! ```
//!
//! Every scope is open at both ends: an event that is exactly `within` later, or at the same instant, is outside it.
//! A key may keep a million partial matches, and try a million combinations at one instant. More is a
//! [row error](crate::Stream::try_flat_map).

pub(crate) mod matcher;
mod search;

use std::fmt;
use std::sync::Arc;

use crate::model::{Span, Time};

/// What to look for among a key's values.
#[must_use]
pub struct Pattern<V>(Arc<Shape<V>>);

/// A pattern whose matches count against another's. Any [`Pattern`] is one, and [`Pattern::against`] makes one
/// that compares the two.
#[must_use]
pub struct Veto<V> {
    pattern: Pattern<V>,
    applies: Option<Arc<Applies<V>>>,
}

type Passes<T> = dyn Fn(&T) -> bool + Send + Sync;
type Applies<V> = dyn Fn(&[(Time, V)], &[(Time, V)]) -> bool + Send + Sync;

enum Shape<V> {
    Event(Box<Passes<V>>),
    Filter(Pattern<V>, Box<Passes<[(Time, V)]>>),
    Sequence { steps: Vec<Pattern<V>>, within: Span },
    Not(Veto<V>),
    AtLeast { count: usize, patterns: Vec<Pattern<V>>, within: Span },
    AtMost { count: usize, pattern: Pattern<V>, veto: Veto<V>, within: Span },
    CancelWhen(Pattern<V>, Veto<V>),
}

impl<V> Pattern<V> {
    /// One event whose value passes `test`.
    pub fn event(test: impl Fn(&V) -> bool + Send + Sync + 'static) -> Self {
        Pattern(Arc::new(Shape::Event(Box::new(test))))
    }

    /// A match of each step, each beginning strictly after the one before is decided, and the last decided less
    /// than `within` after the first began. Other events may come between, unless [`not`](Self::not) forbids them.
    pub fn sequence(steps: impl IntoIterator<Item = Self>, within: impl Into<Span>) -> Self {
        Pattern(Arc::new(Shape::Sequence { steps: steps.into_iter().collect(), within: within.into() }))
    }

    /// As an inner step of a [`sequence`](Self::sequence): no match of `veto` is decided between the steps on either
    /// side.
    pub fn not(veto: impl Into<Veto<V>>) -> Self {
        Pattern(Arc::new(Shape::Not(veto.into())))
    }

    /// Matches of `count` of the patterns, in any order and with no event in common, that span less than `within`.
    /// The same events make one match, however they can be dealt out.
    pub fn at_least(count: usize, patterns: impl IntoIterator<Item = Self>, within: impl Into<Span>) -> Self {
        Pattern(Arc::new(Shape::AtLeast { count, patterns: patterns.into_iter().collect(), within: within.into() }))
    }

    /// [`at_least`](Self::at_least) all of the patterns.
    pub fn all(patterns: impl IntoIterator<Item = Self>, within: impl Into<Span>) -> Self {
        let patterns = Vec::from_iter(patterns);
        Pattern::at_least(patterns.len(), patterns, within)
    }

    /// [`at_least`](Self::at_least) one of the patterns.
    pub fn any(patterns: impl IntoIterator<Item = Self>) -> Self {
        Pattern::at_least(1, patterns, Span::INFINITY)
    }

    /// A match of this pattern after which at most `count` of `veto` are decided `within` so long. It is decided
    /// when that time is up.
    pub fn at_most(self, count: usize, veto: impl Into<Veto<V>>, within: impl Into<Span>) -> Self {
        Pattern(Arc::new(Shape::AtMost { count, pattern: self, veto: veto.into(), within: within.into() }))
    }

    /// [`at_most`](Self::at_most) none.
    pub fn unless(self, veto: impl Into<Veto<V>>, within: impl Into<Span>) -> Self {
        self.at_most(0, veto, within)
    }

    /// A match of this pattern between whose first event and its being decided no match of `veto` is decided.
    pub fn cancel_when(self, veto: impl Into<Veto<V>>) -> Self {
        Pattern(Arc::new(Shape::CancelWhen(self, veto.into())))
    }

    /// The matches whose events pass `test`.
    pub fn filter(self, test: impl Fn(&[(Time, V)]) -> bool + Send + Sync + 'static) -> Self {
        Pattern(Arc::new(Shape::Filter(self, Box::new(test))))
    }

    /// A veto that counts only where `applies(the other's match, its own)`.
    pub fn against(self, applies: impl Fn(&[(Time, V)], &[(Time, V)]) -> bool + Send + Sync + 'static) -> Veto<V> {
        Veto { pattern: self, applies: Some(Arc::new(applies)) }
    }

    fn parts(&self) -> Vec<&Pattern<V>> {
        match &*self.0 {
            Shape::Event(_) => Vec::new(),
            Shape::Filter(pattern, _) | Shape::Not(Veto { pattern, .. }) => vec![pattern],
            Shape::Sequence { steps: patterns, .. } | Shape::AtLeast { patterns, .. } => patterns.iter().collect(),
            Shape::AtMost { pattern, veto, .. } | Shape::CancelWhen(pattern, veto) => vec![pattern, &veto.pattern],
        }
    }

    fn veto(&self) -> Option<&Veto<V>> {
        if let Shape::Not(veto) = &*self.0 { Some(veto) } else { None }
    }

    /// Whether an event with this value can make any difference.
    pub(crate) fn mentions(&self, value: &V) -> bool {
        match &*self.0 {
            Shape::Event(test) => test(value),
            _ => self.parts().into_iter().any(|part| part.mentions(value)),
        }
    }

    /// How long after an event it can still make a difference.
    pub(crate) fn reach(&self) -> Span {
        let mut parts = self.parts().into_iter().map(Pattern::reach);
        let own = match &*self.0 {
            Shape::AtLeast { count: 1, .. } | Shape::Event(_) | Shape::Filter(..) | Shape::Not(_) => Span::ZERO,
            Shape::Sequence { within, .. } | Shape::AtLeast { within, .. } | Shape::AtMost { within, .. } => *within,
            Shape::CancelWhen(..) => return parts.by_ref().fold(Span::ZERO, |sum, part| sum + part),
        };
        own + parts.max().unwrap_or(Span::ZERO)
    }

    /// Why it makes no sense, if it does not.
    pub(crate) fn why_invalid(&self, is_inner_step: bool) -> Option<&'static str> {
        let own = match &*self.0 {
            Shape::Not(_) if !is_inner_step => Some("`Pattern::not` must stand between two steps of a sequence"),
            Shape::Sequence { steps, .. } if steps.is_empty() => Some("a sequence needs a step"),
            Shape::AtLeast { count, patterns, .. } if !(1..=patterns.len()).contains(count) => {
                Some("`at_least`, `all` and `any` need a count from one to the number of their patterns")
            }
            Shape::AtMost { within, .. } if !within.is_finite() => {
                Some("an absence needs a finite scope, to be decided")
            }
            Shape::Sequence { within, .. } | Shape::AtLeast { within, .. } | Shape::AtMost { within, .. } => {
                (*within <= Span::ZERO).then_some("the scope of a pattern must be positive")
            }
            _ => None,
        };
        let parts = self.parts();
        let is_sequence = matches!(*self.0, Shape::Sequence { .. });
        let is_inner = |index: usize| is_sequence && index > 0 && index + 1 < parts.len();
        own.or_else(|| parts.iter().enumerate().find_map(|(index, part)| part.why_invalid(is_inner(index))))
    }
}

impl<V> From<Pattern<V>> for Veto<V> {
    fn from(pattern: Pattern<V>) -> Self {
        Veto { pattern, applies: None }
    }
}

impl<V> Clone for Pattern<V> {
    fn clone(&self) -> Self {
        Pattern(Arc::clone(&self.0))
    }
}

impl<V> Clone for Veto<V> {
    fn clone(&self) -> Self {
        Veto { pattern: self.pattern.clone(), applies: self.applies.clone() }
    }
}

impl<V> fmt::Debug for Pattern<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match &*self.0 {
            Shape::Event(_) => "event".to_owned(),
            Shape::Filter(..) => "filter".to_owned(),
            Shape::Sequence { within, .. } => format!("sequence within {within}"),
            Shape::Not(_) => "not".to_owned(),
            Shape::AtLeast { count, within, .. } => format!("at least {count} within {within}"),
            Shape::AtMost { count, within, .. } => format!("at most {count} within {within}"),
            Shape::CancelWhen(..) => "cancel when".to_owned(),
        };
        let mut tuple = f.debug_tuple(&name);
        self.parts().into_iter().fold(&mut tuple, |tuple, part| tuple.field(part)).finish()
    }
}

impl<V> fmt::Debug for Veto<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pattern.fmt(f)
    }
}
