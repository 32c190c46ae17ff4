//! An aggregate's state, as an operator holds it.

use super::Size;
use crate::aggregate::Aggregate;

/// An aggregate's state, with the count that tells an empty bag from one that sums to nothing.
pub(super) struct Bag<V, A: Aggregate<V>> {
    pub state: A::State,
    pub values: u64,
}

impl<V, A: Aggregate<V>> Bag<V, A> {
    pub fn new(aggregate: &A) -> Self {
        Bag { state: aggregate.empty(), values: 0 }
    }

    #[inline]
    pub fn play(&mut self, aggregate: &A, value: &V, leaves: bool) {
        if leaves {
            self.values -= 1;
            aggregate.remove(&mut self.state, value);
        } else {
            self.values += 1;
            aggregate.add(&mut self.state, value);
        }
    }

    #[inline]
    pub fn result(&self, aggregate: &A) -> Option<A::Output> {
        if self.values == 0 { None } else { aggregate.result(&self.state) }
    }
}

/// What all of an operator's bags hold. Every edit to one goes through here.
#[derive(Default)]
pub(super) struct Bags {
    pub values: usize,
    /// On the heap.
    pub bytes: usize,
}

impl Bags {
    #[inline(always)]
    pub fn edit<V, A: Aggregate<V>>(&mut self, aggregate: &A, bag: &mut Bag<V, A>, edit: impl FnOnce(&mut Bag<V, A>)) {
        let (values, bytes) = (aggregate.values_held(&bag.state), aggregate.heap_bytes(&bag.state));
        edit(bag);
        self.values = self.values + aggregate.values_held(&bag.state) - values;
        self.bytes = self.bytes + aggregate.heap_bytes(&bag.state) - bytes;
    }

    pub fn size(&self) -> Size {
        Size { entries: self.values, ..Size::bytes(self.bytes) }
    }
}
