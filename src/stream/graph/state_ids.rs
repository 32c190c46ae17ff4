//! Stable ids for the parts of a query that have state, by which a checkpoint's state finds its owner.
//!
//! An input's id is its name. An operator's id is its kind and a hash of the ids of the inputs and stateful operators
//! that it reads, directly or through stateless nodes. So maps, labels and the order in which nodes were made change no
//! id. *Twins*, which would have one id, are numbered in order of schema, and then from left to right in the query.
//!
//! Checkpoints of format 2 hold these ids, so the way that they are made must not change.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Graph, Kind, Node};
use crate::codec::checksum;

/// The hashes of what a node reads are added modulo this prime, so that their order makes no difference.
const MODULUS: u64 = (1 << 61) - 1;

/// The ids of a query's inputs and stateful operators, in the order in which a run holds their state.
#[derive(Serialize, Deserialize)]
pub(crate) struct StateIds {
    /// One for each source. A constant has no state, and so no id.
    pub inputs: Vec<Option<String>>,
    pub operators: Vec<OperatorId>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct OperatorId {
    pub id: String,
    /// The schemas of its inputs.
    pub schema: String,
}

impl Graph {
    pub fn state_ids(&self) -> StateIds {
        let nodes = Vec::from_iter(self.nodes());
        let place_of = |node: &Node| nodes.partition_point(|other| other.id < node.id);
        let inputs = Vec::from_iter(nodes.iter().map(|node| node.inputs.iter().map(|input| place_of(input)).collect()));

        let mut ids = vec![None; nodes.len()];
        let mut hashes = vec![0; nodes.len()];
        let mut twins = BTreeMap::<String, usize>::new();
        for place in numbering_order(&nodes, &inputs) {
            let read = inputs[place].iter().fold(0, |sum, &input| (sum + hashes[input]) % MODULUS);
            hashes[place] = read;
            if let Some(name) = name(nodes[place], read) {
                let count = twins.entry(name.clone()).or_default();
                *count += 1;
                let id = format!("{name}/{count}");
                hashes[place] = checksum(0, id.as_bytes()) % MODULUS;
                ids[place] = Some(id);
            }
        }

        let mut state_ids = StateIds { inputs: Vec::new(), operators: Vec::new() };
        for (node, id) in nodes.into_iter().zip(ids) {
            if node.inputs.is_empty() {
                state_ids.inputs.push(id);
            } else if let Some(id) = id {
                state_ids.operators.push(OperatorId { id, schema: schema_of_state(node) });
            }
        }
        state_ids
    }
}

/// An id without its twin's number, for a node that has state. `read` is the hash of what the node reads.
fn name(node: &Node, read: u64) -> Option<String> {
    let kind = match node.kind {
        Kind::Constant | Kind::FlatMap | Kind::AlterLifetime | Kind::Union => return None,
        Kind::Log { .. } | Kind::Changes { .. } => return Some(node.label.clone()),
        Kind::Join(_) => "join",
        Kind::Reduce | Kind::HoppingAggregate => "reduce",
        Kind::Scan(_) => "scan",
        Kind::DelayEnds => "delay",
        Kind::Custom => "custom",
    };
    Some(format!("{kind}-{read:016x}"))
}

fn schema_of_state(node: &Node) -> String {
    node.input_schemas.iter().join("; ")
}

/// The places of all nodes, each after its inputs, and twins in the order in which they are numbered.
fn numbering_order(nodes: &[&Node], inputs: &[Vec<usize>]) -> Vec<usize> {
    // A node's depth is the most stateful operators on any path to it. Twins read the same, so they have one depth.
    let mut depths: Vec<usize> = Vec::new();
    for (node, inputs) in nodes.iter().zip(inputs) {
        let below = inputs.iter().map(|&input| depths[input]).max().unwrap_or(0);
        depths.push(below + usize::from(node.kind.has_state()));
    }
    let mut order = left_to_right(inputs);
    order.sort_by_cached_key(|&place| match nodes[place] {
        node if node.kind.has_state() => (2 * depths[place] - 1, schema_of_state(node)),
        _ => (2 * depths[place], String::new()),
    });
    order
}

/// A depth-first walk from the result, which is the last node. Each node is listed after its inputs.
fn left_to_right(inputs: &[Vec<usize>]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut is_seen = vec![false; inputs.len()];
    let result = inputs.len() - 1;
    let mut path = vec![(result, inputs[result].iter())];
    while let Some((place, unvisited)) = path.last_mut() {
        if let Some(&input) = unvisited.find(|&&input| !is_seen[input]) {
            is_seen[input] = true;
            path.push((input, inputs[input].iter()));
        } else {
            order.push(*place);
            path.pop();
        }
    }
    order
}
