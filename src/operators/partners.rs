//! The events of one side of a join, by key, for as long as a change on the other side can meet them.
//!
//! A key's events are in order of end, so a change passes over none that ended before it. Most keys have
//! a few, which are chained in one arena for all keys: a container each would not fit in the cache. A key that has more
//! has a *crowd*, which can be searched.

use std::collections::VecDeque;

use super::slots::Slot;
use super::{Agenda, Size};
use crate::model::{Change, Data, Event, Span, Time};

/// The most events in a chain.
const FEW: u32 = 8;

/// One key's events.
#[derive(Clone, Copy, Default)]
pub(super) struct Shelf {
    /// The link of the last event, or a crowd's index.
    place: u32,
    /// More than `FEW` stands for a crowd.
    length: u32,
}

impl Shelf {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.length == 0
    }
}

#[derive(Clone, Copy)]
struct Link {
    start: Time,
    end: Time,
    earlier: u32,
    later: u32,
    /// [`Slot::NONE`] if the link is free.
    key: Slot,
}

/// Link 0, at which every chain ends. It stops any search, so a search has one test and not two.
const STOP: Link = Link { start: Time::NEG_INFINITY, end: Time::NEG_INFINITY, earlier: 0, later: 0, key: Slot::NONE };

pub(super) struct Partners<V> {
    /// How long after its start an event can be met.
    reach: Span,
    links: Vec<Link>,
    /// The row of link n is at n − 1.
    rows: Vec<V>,
    free_links: Vec<u32>,
    crowds: Vec<VecDeque<Event<V>>>,
    free_crowds: Vec<u32>,
    /// When to look at a link, and at a key's crowd. Either may have been put to another use by then.
    link_expiries: Agenda<u32>,
    crowd_expiries: Agenda<Slot>,
    events: usize,
    room_in_crowds: usize,
}

/// Lets `expire` edit a key's shelf.
pub(super) trait Shelves {
    fn edit(&mut self, key: Slot, edit: impl FnOnce(&mut Shelf));
}

impl<V: Data> Partners<V> {
    pub fn new(reach: Span) -> Self {
        let (rows, free_links, crowds, free_crowds, link_expiries, crowd_expiries) = Default::default();
        let (links, events, room_in_crowds) = (vec![STOP], 0, 0);
        Partners {
            reach,
            links,
            rows,
            free_links,
            crowds,
            free_crowds,
            link_expiries,
            crowd_expiries,
            events,
            room_in_crowds,
        }
    }

    /// The latest sync time of a change that can involve this event.
    #[inline]
    fn last_use(&self, start: Time, end: Time) -> Time {
        if self.reach == Span::INFINITY { end } else { end.min(start + self.reach) }
    }

    /// Passes `visit` the start, end and row of each event that ends after `instant`.
    #[inline]
    pub fn ending_after(&self, shelf: Shelf, instant: Time, mut visit: impl FnMut(Time, Time, &V)) {
        if shelf.length > FEW {
            let later = self.crowds[shelf.place as usize].iter().rev().take_while(|event| event.end > instant);
            return later.for_each(|event| visit(event.start, event.end, &event.row));
        }
        let mut place = shelf.place as usize;
        while let Some(link) = self.links.get(place).filter(|link| link.end > instant) {
            visit(link.start, link.end, &self.rows[place - 1]);
            place = link.earlier as usize;
        }
    }

    #[inline]
    pub fn apply(&mut self, key: Slot, shelf: &mut Shelf, change: Change<V>) {
        if !change.is_insert() {
            self.remove(shelf, change.start, change.old_end, &change.row);
        }
        if !change.is_removal() {
            self.events += 1;
            let event = Event::new(change.start, change.new_end, change.row);
            if shelf.length < FEW { self.link(key, shelf, event) } else { self.add_to_crowd(key, shelf, event) }
        }
    }

    #[inline]
    fn link(&mut self, key: Slot, shelf: &mut Shelf, Event { start, end, row }: Event<V>) {
        let (mut earlier, mut later) = (shelf.place, 0);
        while let Some(next) = self.links.get(earlier as usize).filter(|next| next.end > end) {
            (earlier, later) = (next.earlier, earlier);
        }
        let link = Link { start, end, earlier, later, key };
        let place = match self.free_links.pop() {
            Some(place) => {
                (self.links[place as usize], self.rows[place as usize - 1]) = (link, row);
                place
            }
            None => {
                self.links.push(link);
                self.rows.push(row);
                u32::try_from(self.rows.len()).expect("a worker holds under four billion events")
            }
        };
        self.links[earlier as usize].later = place;
        self.links[later as usize].earlier = place;
        *shelf = Shelf { place: if later == 0 { place } else { shelf.place }, length: shelf.length + 1 };
        self.link_expiries.push(self.last_use(start, end), place);
    }

    #[inline]
    fn unlink(&mut self, shelf: &mut Shelf, place: u32) {
        let link = &mut self.links[place as usize];
        let (earlier, later) = (link.earlier, link.later);
        link.key = Slot::NONE;
        self.links[earlier as usize].later = later;
        self.links[later as usize].earlier = earlier;
        let last = std::hint::select_unpredictable(later == 0, earlier, shelf.place);
        *shelf = Shelf { place: last, length: shelf.length - 1 };
        self.free_links.push(place);
    }

    /// The links of a key that has no crowd, from the last.
    fn chain(&self, shelf: Shelf) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(shelf.place), |&place| Some(self.links[place as usize].earlier))
            .take(shelf.length as usize)
    }

    fn linked(&self, place: u32) -> Event<&V> {
        let Link { start, end, .. } = self.links[place as usize];
        Event { start, end, row: &self.rows[place as usize - 1] }
    }

    #[inline(never)]
    fn add_to_crowd(&mut self, key: Slot, shelf: &mut Shelf, event: Event<V>) {
        if shelf.length == FEW {
            let events = self.events_of(*shelf);
            (0..FEW).for_each(|_| self.unlink(shelf, shelf.place));
            let place = self.free_crowds.pop().unwrap_or_else(|| {
                self.crowds.push(VecDeque::new());
                self.crowds.len() as u32 - 1
            });
            *shelf = Shelf { place, length: FEW + 1 };
            events.into_iter().rev().for_each(|event| self.add_to_crowd(key, shelf, event));
        }
        self.crowd_expiries.push(self.last_use(event.start, event.end), key);
        let (crowd, order) = (&mut self.crowds[shelf.place as usize], (event.end, event.start));
        self.room_in_crowds -= crowd.capacity();
        match crowd.back() {
            Some(last) if (last.end, last.start) > order => {
                crowd.insert(crowd.partition_point(|other| (other.end, other.start) <= order), event);
            }
            _ => crowd.push_back(event),
        }
        self.room_in_crowds += crowd.capacity();
    }

    fn remove(&mut self, shelf: &mut Shelf, start: Time, end: Time, row: &V) {
        if shelf.length <= FEW {
            let found = self.chain(*shelf).find(|&place| self.linked(place) == Event { start, end, row });
            self.events -= usize::from(found.is_some());
            return found.into_iter().for_each(|place| self.unlink(shelf, place));
        }
        let crowd = &mut self.crowds[shelf.place as usize];
        let first = crowd.partition_point(|event| (event.end, event.start) < (end, start));
        let mut tied = crowd.range(first..).take_while(|event| (event.end, event.start) == (end, start));
        if let Some(offset) = tied.position(|event| event.row == *row) {
            crowd.remove(first + offset);
            self.events -= 1;
        }
        self.disperse_if_empty(shelf);
    }

    fn disperse_if_empty(&mut self, shelf: &mut Shelf) {
        if self.crowds[shelf.place as usize].is_empty() {
            self.free_crowds.push(std::mem::take(shelf).place);
        }
    }

    /// Frees the events that nothing can meet any more.
    #[inline]
    pub fn expire(&mut self, sealed: Time, mut shelves: impl Shelves) {
        while let Some(place) = self.link_expiries.pop_before(sealed) {
            let Link { start, end, key, .. } = self.links[place as usize];
            if key != Slot::NONE && self.last_use(start, end) < sealed {
                self.events -= 1;
                shelves.edit(key, |shelf| self.unlink(shelf, place));
            }
        }
        while let Some(key) = self.crowd_expiries.pop_before(sealed) {
            shelves.edit(key, |shelf| self.thin_crowd(shelf, sealed));
        }
    }

    pub fn awaits_expiry(&self) -> bool {
        self.link_expiries.next_time().min(self.crowd_expiries.next_time()) < Time::INFINITY
    }

    fn thin_crowd(&mut self, shelf: &mut Shelf, sealed: Time) {
        if shelf.length > FEW {
            let (place, is_over) =
                (shelf.place as usize, |own: &Self, event: &Event<V>| own.last_use(event.start, event.end) < sealed);
            while self.crowds[place].front().is_some_and(|first| is_over(self, first)) {
                self.crowds[place].pop_front();
                self.events -= 1;
            }
            self.disperse_if_empty(shelf);
        }
    }

    pub fn events_of(&self, shelf: Shelf) -> Vec<Event<V>> {
        match shelf.length > FEW {
            true => self.crowds[shelf.place as usize].iter().cloned().collect(),
            false => self
                .chain(shelf)
                .map(|place| self.linked(place))
                .map(|event| event.with_row(event.row.clone()))
                .collect(),
        }
    }

    pub fn size(&self, heap_bytes: usize) -> Size {
        let room = self.links.capacity() * size_of::<Link>()
            + self.rows.capacity() * size_of::<V>()
            + (self.free_links.capacity() + self.free_crowds.capacity()) * size_of::<u32>()
            + self.crowds.capacity() * size_of::<VecDeque<Event<V>>>();
        // A free link keeps its last row until it has another.
        Size::in_room::<Event<V>>(self.events, self.room_in_crowds, heap_bytes)
            + Size::bytes(room + self.free_links.len() * heap_bytes)
            + (self.link_expiries.size(0) + self.crowd_expiries.size(0)).overhead()
    }
}
