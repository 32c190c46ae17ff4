//! Aggregates made from a function that has no inverse. They keep the values, to do without one.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::{Aggregate, tree_bytes};
use crate::model::Data;

/// Any function of the sorted values. A change costs one call, and time linear in their number.
///
/// ```
/// use recant::aggregate::{Aggregate, of_sorted};
///
/// let median = of_sorted(|values: &[u32]| values.get(values.len() / 2).copied());
/// assert_eq!(median.of(&[9, 1, 4]), Some(4));
/// ```
pub fn of_sorted<V: Data, O: Data>(
    summary: impl Fn(&[V]) -> Option<O> + Send + Sync + 'static,
) -> impl Aggregate<V, Output = O> {
    OfSorted(summary, PhantomData)
}

struct OfSorted<F, O>(F, PhantomData<O>);

impl<V: Data, O: Data, F: Fn(&[V]) -> Option<O> + Send + Sync + 'static> Aggregate<V> for OfSorted<F, O> {
    type State = Vec<V>;
    type Output = O;

    fn empty(&self) -> Vec<V> {
        Vec::new()
    }

    fn add(&self, sorted: &mut Vec<V>, value: &V) {
        sorted.insert(sorted.partition_point(|other| other <= value), value.clone());
    }

    fn remove(&self, sorted: &mut Vec<V>, value: &V) {
        if let Ok(index) = sorted.binary_search(value) {
            sorted.remove(index);
        }
    }

    fn result(&self, sorted: &Vec<V>) -> Option<O> {
        (self.0)(sorted)
    }

    fn values_held(&self, sorted: &Vec<V>) -> usize {
        sorted.len()
    }

    fn heap_bytes(&self, sorted: &Vec<V>) -> usize {
        sorted.capacity() * size_of::<V>()
    }
}

/// The values merged by an associative and commutative function. A change costs O(log n) calls.
///
/// ```
/// use recant::aggregate::{Aggregate, combine};
///
/// let any_flag = combine(|a: &u8, b: &u8| a | b);
/// assert_eq!(any_flag.of(&[0b001, 0b100, 0b101]), Some(0b101));
/// ```
pub fn combine<V: Data>(merge: impl Fn(&V, &V) -> V + Send + Sync + 'static) -> impl Aggregate<V, Output = V> {
    Combine(merge)
}

struct Combine<F>(F);

/// A complete binary tree in an array: node `i` has children `2i + 1` and `2i + 2`.
#[derive(Clone, Serialize, Deserialize)]
struct MergeTree<V: Ord> {
    nodes: Vec<Node<V>>,
    places: BTreeMap<V, Vec<usize>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Node<V> {
    value: V,
    /// The value merged with all those below it.
    merged: V,
    /// Where this node's index stands in its value's list of places.
    place: usize,
}

impl<F> Combine<F> {
    fn merge_upward<V: Data>(&self, nodes: &mut [Node<V>], from: usize)
    where
        F: Fn(&V, &V) -> V,
    {
        for index in std::iter::successors(Some(from), |index| Some(index.checked_sub(1)? / 2)) {
            if let Some(node) = nodes.get(index) {
                let children = nodes.iter().skip(2 * index + 1).take(2);
                nodes[index].merged = children.fold(node.value.clone(), |all, child| (self.0)(&all, &child.merged));
            }
        }
    }
}

impl<V: Data, F: Fn(&V, &V) -> V + Send + Sync + 'static> Aggregate<V> for Combine<F> {
    type State = MergeTree<V>;
    type Output = V;

    fn empty(&self) -> MergeTree<V> {
        MergeTree { nodes: Vec::new(), places: BTreeMap::new() }
    }

    fn add(&self, tree: &mut MergeTree<V>, value: &V) {
        let index = tree.nodes.len();
        let places = tree.places.entry(value.clone()).or_default();
        tree.nodes.push(Node { value: value.clone(), merged: value.clone(), place: places.len() });
        places.push(index);
        self.merge_upward(&mut tree.nodes, index);
    }

    fn remove(&self, tree: &mut MergeTree<V>, value: &V) {
        let Some(index) = tree.places.get_mut(value).and_then(Vec::pop) else { return };
        if tree.places[value].is_empty() {
            tree.places.remove(value);
        }
        // The last node fills the hole, which keeps the tree complete.
        tree.nodes.swap_remove(index);
        if let Some(moved) = tree.nodes.get(index)
            && let Some(places) = tree.places.get_mut(&moved.value)
        {
            places[moved.place] = index;
        }
        let vacated = tree.nodes.len();
        self.merge_upward(&mut tree.nodes, vacated);
        self.merge_upward(&mut tree.nodes, index);
    }

    fn result(&self, tree: &MergeTree<V>) -> Option<V> {
        tree.nodes.first().map(|root| root.merged.clone())
    }

    fn values_held(&self, tree: &MergeTree<V>) -> usize {
        tree.nodes.len()
    }

    fn heap_bytes(&self, tree: &MergeTree<V>) -> usize {
        // A list of places starts with room for four.
        let places = (4 * tree.places.len()).max(tree.nodes.capacity()) * size_of::<usize>();
        tree.nodes.capacity() * size_of::<Node<V>>() + tree_bytes::<V, Vec<usize>>(tree.places.len()) + places
    }
}
