//! The rewrites of a logical plan. None changes a byte of the output, which the reference engine checks by running the
//! plan as it was before them.

mod fuse_maps;
mod order_joins;
mod prune_columns;

use super::plan::logical::{Coalesce, LogicalPlan, Node, Select};

/// In the order in which they run.
const REWRITES: [fn(&mut LogicalPlan); 3] =
    [prune_columns::prune_columns, fuse_maps::fuse_maps, order_joins::order_joins];

pub(super) fn optimize(plan: &mut LogicalPlan) {
    for rewrite in REWRITES {
        rewrite(plan);
    }
}

/// Whether a SELECT only joins, filters and projects, so that each of its events is made of its inputs' events and none
/// depends on which columns it has. Any other compares whole rows: to break ties, or to cut them into events.
fn is_plain(plan: &LogicalPlan, select: &Select) -> bool {
    let is_plain = |node: &Node| match node {
        Node::Join(join) => join.is_plain_inner(),
        Node::Aggregate(_) | Node::Frames { .. } | Node::Rank { .. } => false,
        _ => true,
    };
    select.coalesce != Coalesce::Always
        && !plan.is_ranked(&select.input)
        && select.input.descendants().into_iter().all(is_plain)
}

fn has_join(node: &Node) -> bool {
    node.descendants().into_iter().any(|node| matches!(node, Node::Join(_)))
}
