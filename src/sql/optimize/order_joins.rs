//! Orders inner joins so that no cross product is built where equalities connect the tables.
//!
//! Nothing is known of the inputs' sizes. So the written order stands unless it has such a product, and otherwise each
//! next input is the first, as written, that an equality connects to those so far.

use itertools::Itertools;

use crate::sql::expr::{Columns, EQUALS, Expr, Function, columns_of};
use crate::sql::plan::logical::{JoinKind, LogicalPlan, Node};
use crate::sql::plan::{Condition, place_conditions};

pub(super) fn order_joins(plan: &mut LogicalPlan) {
    for node in plan.relations.iter_mut().filter_map(|relation| relation.node_mut()) {
        order(node);
    }
}

fn order(node: &mut Node) {
    let mut group = Group::default();
    let products = group.gather(node);
    if products > 0 && group.inputs.len() > 2 {
        let (sequence, products_left) = group.connected_sequence();
        if products_left < products {
            let mut inputs = sequence.into_iter().map(|index| group.inputs[index].0.clone()).collect_vec();
            inputs.iter_mut().for_each(order);
            let joins = inputs.into_iter().reduce(|left, right| left.join(JoinKind::Inner, right, Vec::new()));
            let joins = place_conditions(joins.unwrap_or(Node::OneRow), group.conditions);
            let written = std::mem::replace(node, Node::OneRow);
            *node = Node::Reordered { joins: Box::new(joins), written: Box::new(written) };
            return;
        }
    }
    order_below(node);
}

/// Goes on to the nodes below a group of joins, or below any other node.
fn order_below(node: &mut Node) {
    let is_in_group = |node: &Node| matches!(node, Node::Join(join) if join.is_plain_inner());
    let is_group = is_in_group(node);
    for input in node.inputs_mut() {
        if is_group && is_in_group(input) { order_below(input) } else { order(input) }
    }
}

/// Inner joins that read each other, taken apart.
#[derive(Default)]
struct Group<'n> {
    /// Each with its columns.
    inputs: Vec<(&'n Node, Columns)>,
    conditions: Vec<Condition>,
}

/// What each side of an equality reads.
fn sides(condition: &Condition) -> Option<[Columns; 2]> {
    let Expr::Call(EQUALS | Function::Same, operands) = &condition.expr else { return None };
    Some([columns_of([&operands[0]]), columns_of([&operands[1]])]).filter(|sides| !sides.iter().any(Columns::is_empty))
}

/// Whether an equality can be the key of a join between these columns.
fn connects([first, second]: &[Columns; 2], left: &Columns, right: &Columns) -> bool {
    (first.is_subset(left) && second.is_subset(right)) || (second.is_subset(left) && first.is_subset(right))
}

impl<'n> Group<'n> {
    /// Adds a node's inputs and conditions, and gives how many of its joins have no key.
    fn gather(&mut self, node: &'n Node) -> usize {
        match node {
            Node::Join(join) if join.is_plain_inner() => {
                let products_below = self.gather(&join.inputs[0]) + self.gather(&join.inputs[1]);
                self.conditions.extend(join.on.iter().cloned());
                let [left, right] = join.inputs.each_ref().map(Node::columns);
                let has_key = join.on.iter().filter_map(sides).any(|sides| connects(&sides, &left, &right));
                products_below + usize::from(!has_key)
            }
            _ => {
                self.inputs.push((node, node.columns()));
                0
            }
        }
    }

    /// The indexes of the inputs in their new order, and how many joins still have no key.
    fn connected_sequence(&self) -> (Vec<usize>, usize) {
        let mut equalities = self.conditions.iter().filter_map(sides).collect_vec();
        let mut remaining = (1..self.inputs.len()).collect_vec();
        let mut sequence = vec![0];
        let mut joined = self.inputs[0].1.clone();
        let mut products = 0;
        while !remaining.is_empty() {
            let is_connected =
                |&index: &usize| equalities.iter().any(|sides| connects(sides, &joined, &self.inputs[index].1));
            let connected = remaining.iter().position(is_connected);
            products += usize::from(connected.is_none());
            let next = remaining.remove(connected.unwrap_or(0));
            joined.extend(&self.inputs[next].1);
            equalities.retain(|sides| !sides.iter().all(|side| side.is_subset(&joined)));
            sequence.push(next);
        }
        (sequence, products)
    }
}
