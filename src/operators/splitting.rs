//! [`Panes`] of rows whose key and value are still to be taken from them. It writes those over the last row's, so a row
//! of a pane that is open allocates nothing.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::Arc;

use super::panes::Panes;
use super::{Batch, Entries, Entry, Frontier, Hint, KeyedOperator, Size};
use crate::aggregate::Aggregate;
use crate::codec;
use crate::model::{Change, Data, Time};

/// A function that is given a row and its start, and overwrites its last argument with a part of that row.
pub trait Part<R, P>: Fn(&R, Time, &mut P) + Send + Sync + 'static {}

impl<R, P, F: Fn(&R, Time, &mut P) + Send + Sync + 'static> Part<R, P> for F {}

pub(crate) struct Splitting<R, K, V, A: Aggregate<V>, S> {
    panes: Panes<K, V, A>,
    split: Arc<S>,
    key: RefCell<K>,
    value: V,
    row: PhantomData<R>,
}

impl<R, K: Default, V: Default, A: Aggregate<V>, S> Splitting<R, K, V, A, S> {
    pub fn new(panes: Panes<K, V, A>, split: Arc<S>) -> Self {
        Splitting { panes, split, key: RefCell::default(), value: V::default(), row: PhantomData }
    }
}

impl<R: Data, K: Data + Default, V: Data, A: Aggregate<V>, F: Part<R, K>, G: Part<R, V>> KeyedOperator
    for Splitting<R, K, V, A, (F, G)>
{
    type Input = R;
    type Output = (K, A::Output);

    const KIND: &'static str = Panes::<K, V, A>::KIND;

    #[inline]
    fn locate(&self, change: &Change<R>) -> Hint {
        let mut key = self.key.borrow_mut();
        self.split.0(&change.row, change.start, &mut key);
        self.panes.locate_key(&key)
    }

    #[inline]
    fn apply(&mut self, change: Change<R>, hint: Hint, _: &mut Batch<Self::Output>) {
        let key = || {
            let mut key = K::default();
            self.split.0(&change.row, change.start, &mut key);
            key
        };
        self.split.1(&change.row, change.start, &mut self.value);
        self.panes.process(hint, key, change.with_row(&self.value));
    }

    #[inline]
    fn has_work(&self, frontier: Frontier) -> bool {
        self.panes.has_work(frontier)
    }

    fn advance(&mut self, frontier: Frontier, output: &mut Batch<Self::Output>) {
        self.panes.advance(frontier, output);
    }

    fn size(&self) -> Size {
        self.panes.size()
    }

    fn save(&self, sealed: Time, entries: &mut Entries) -> codec::Result<()> {
        self.panes.save(sealed, entries)
    }

    fn load(&mut self, entry: Entry<'_>) -> codec::Result<()> {
        self.panes.load(entry)
    }
}
