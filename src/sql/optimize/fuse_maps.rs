//! Moves a view or a subquery that only filters and projects into its one reader, so that no row is made in between.
//! An aggregate then also sees the windows behind such a view, and need not copy rows into them.

use std::collections::BTreeMap;

use super::{has_join, is_plain};
use crate::sql::expr::{Columns, Expr, columns_of};
use crate::sql::plan::logical::{LogicalPlan, Node, Relation, RelationId, Select};

pub(super) fn fuse_maps(plan: &mut LogicalPlan) {
    let readers = plan.reader_counts();
    let mut fusible = BTreeMap::new();
    for id in (0..plan.relations.len()).filter(|&id| readers[id] > 0) {
        if let Some(node) = plan.relations[id].node_mut() {
            fuse(node, &mut fusible);
        }
        if let Relation::Select(select) = &plan.relations[id]
            && readers[id] == 1
            && is_fusible(plan, select)
        {
            fusible.insert(id, select.clone());
        }
    }
}

fn fuse(node: &mut Node, fusible: &mut BTreeMap<RelationId, Select>) {
    if let Node::Read(read) = node
        && let Some(Select { input, exprs, .. }) = fusible.remove(&read.relation)
    {
        let columns = read.columns.iter().copied().zip(exprs).collect();
        *node = Node::Map { input: Box::new(input), columns, start: read.start };
        return;
    }
    for input in node.inputs_mut() {
        fuse(input, fusible);
    }
}

fn is_fusible(plan: &LogicalPlan, select: &Select) -> bool {
    let nodes = select.input.descendants();
    let is_call = |expr: &Expr| matches!(expr, Expr::Call(..));
    let mut starts = Columns::new();
    let mut computes_below = false;
    for node in nodes {
        match node {
            Node::Read(read) => starts.extend(read.start),
            Node::WithStart { column, .. } => starts.extend([*column]),
            Node::Map { columns, start, .. } => {
                starts.extend(*start);
                computes_below |= columns.iter().any(|(_, expr)| is_call(expr));
            }
            _ => {}
        }
    }
    // Each reader of a column computes it again, which through a chain of views would multiply.
    let would_multiply = computes_below && select.exprs.iter().any(is_call);
    // The reader's filter would hide an error, and its own start may no longer be this one.
    let depends_on_place = select.exprs.iter().any(Expr::can_fail) || !columns_of(&select.exprs).is_disjoint(&starts);
    is_plain(plan, select) && !has_join(&select.input) && !would_multiply && !depends_on_place
}
