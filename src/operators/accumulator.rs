//! An aggregate's state, as an operator holds it.

use super::Size;
use crate::aggregate::Aggregate;

/// An aggregate's state, with the count that tells an empty bag from one that sums to nothing.
pub(super) struct Accumulator<V, A: Aggregate<V>> {
    pub state: A::State,
    pub values: u64,
}

impl<V, A: Aggregate<V>> Accumulator<V, A> {
    pub fn new(aggregate: &A) -> Self {
        Accumulator { state: aggregate.empty(), values: 0 }
    }

    #[inline]
    pub fn update(&mut self, aggregate: &A, value: &V, leaves: bool) {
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
pub(super) struct AccumulatorSizes {
    pub values: usize,
    /// On the heap.
    pub bytes: usize,
}

impl AccumulatorSizes {
    #[inline(always)]
    pub fn edit<V, A: Aggregate<V>>(
        &mut self,
        aggregate: &A,
        accumulator: &mut Accumulator<V, A>,
        edit: impl FnOnce(&mut Accumulator<V, A>),
    ) {
        let values = aggregate.values_held(&accumulator.state);
        let bytes = aggregate.heap_bytes(&accumulator.state);
        edit(accumulator);
        self.values = self.values + aggregate.values_held(&accumulator.state) - values;
        self.bytes = self.bytes + aggregate.heap_bytes(&accumulator.state) - bytes;
    }

    pub fn size(&self) -> Size {
        Size { entries: self.values, ..Size::bytes(self.bytes) }
    }
}
