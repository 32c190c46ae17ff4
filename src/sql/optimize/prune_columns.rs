//! Stops computing the columns of a view or a subquery that nothing reads, so that its joins do not hold them.
//!
//! A pruned column keeps its place, as a NULL. One that can fail stays, since its error is part of the result.

use super::{has_join, is_plain};
use crate::sql::expr::{Columns, Expr, columns_of};
use crate::sql::plan::logical::{Lifetime, LogicalPlan, Node, Read, Relation};

/// Which of a relation's columns are read, by position.
#[derive(Clone)]
enum Usage {
    Only(Columns),
    All,
}

impl Usage {
    fn has(&self, place: usize) -> bool {
        match self {
            Usage::Only(places) => places.contains(&place),
            Usage::All => true,
        }
    }

    /// Adds the places of those of a read's columns that `is_read`, given its place and its number.
    fn add(&mut self, read: &Read, is_read: impl Fn(usize, usize) -> bool) {
        if let Usage::Only(places) = self {
            places.extend((0..read.columns.len()).filter(|&place| is_read(place, read.columns[place])));
        }
    }
}

pub(super) fn prune_columns(plan: &mut LogicalPlan) {
    let mut usages = vec![Usage::Only(Columns::new()); plan.relations.len()];
    for &output in &plan.outputs {
        usages[output] = Usage::All;
    }
    // Readers come after what they read, so each usage is whole by its turn.
    for id in (0..plan.relations.len()).rev() {
        let usage = usages[id].clone();
        let may_prune = matches!(&plan.relations[id], Relation::Select(select) if is_plain(plan, select));
        match &mut plan.relations[id] {
            Relation::Select(select) => {
                let saves_state = has_join(&select.input);
                let mut live = Columns::new();
                for (place, expr) in select.exprs.iter_mut().enumerate() {
                    if !may_prune || usage.has(place) || expr.can_fail() {
                        live.extend(columns_of([&*expr]));
                    } else if saves_state || matches!(expr, Expr::Call(..)) {
                        // A column that is only passed on costs nothing, and may spare the making of a new row.
                        *expr = Expr::NULL;
                    }
                }
                note_reads(&select.input, live, &mut usages);
            }
            Relation::Lifetime { input, change } if !matches!(change, Lifetime::Alter { .. }) => {
                usages[input.relation].add(input, |place, _| usage.has(place));
            }
            Relation::TimeWindows { input, time, .. } => {
                let of_time = columns_of([&time.expr]);
                usages[input.relation].add(input, |place, column| usage.has(place) || of_time.contains(&column));
            }
            Relation::UnionAll(inputs) => {
                for &input in &*inputs {
                    match (&mut usages[input], &usage) {
                        (Usage::Only(places), Usage::Only(more)) => places.extend(more),
                        (own, _) => *own = Usage::All,
                    }
                }
            }
            other => {
                for input in other.inputs() {
                    usages[input] = Usage::All;
                }
            }
        }
    }
}

/// `live` has the columns that are read above `node`.
fn note_reads(node: &Node, mut live: Columns, usages: &mut [Usage]) {
    let nodes = node.descendants();
    live.extend(columns_of(nodes.iter().flat_map(|node| node.exprs())));
    // Frames break ties by the whole row, and ranks by the columns that they keep.
    let mut reads_all = false;
    for node in &nodes {
        match node {
            Node::Frames { .. } => reads_all = true,
            Node::Hold { columns, .. } => live.extend(columns),
            Node::Rank { over, .. } => live.extend(&over.kept),
            _ => {}
        }
    }
    for node in nodes {
        if let Node::Read(read) = node {
            usages[read.relation].add(read, |_, column| reads_all || live.contains(&column));
        }
    }
}
