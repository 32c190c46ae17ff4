//! Where a run's state is at present.

use super::Run;
use crate::engine::explain::name;
use crate::model::Data;
use crate::operators::Size;
use crate::stream::graph::{Graph, Node};

/// What one part of a run holds on one worker.
pub struct StateSize<'a> {
    /// What it is, and the input's name or the operator's label.
    pub part: [&'a str; 2],
    /// The number of the worker.
    pub worker: usize,
    /// How much it holds.
    pub size: Size,
}

/// In the order in which the engine numbers them.
pub(super) fn names(graph: &Graph) -> Vec<String> {
    let name = |node: &Node| format!("{} {}", name(node.kind), node.label.trim()).trim_end().to_owned();
    graph.nodes().filter(|node| node.kind.has_state()).map(name).collect()
}

/// For the authors of [drivers](crate::low_level).
impl<R: Data> Run<R> {
    /// What each input, gate and operator holds, as of the latest batch that has been computed.
    pub fn state_sizes(&self) -> impl Iterator<Item = StateSize<'_>> {
        let inputs = self.handles.iter().map(|handle| handle.state_size());
        let inputs = inputs.map(|(name, size)| StateSize { part: ["ids of the input", name], worker: 0, size });
        let others = self.demux.iter().flat_map(|demux| &demux.others).map(|(output_stage, _)| output_stage);
        let gates = others.chain([&self.output_stage]).map(|output_stage| output_stage.size());
        let gates = gates.map(|size| StateSize { part: ["results that are not yet due", ""], worker: 0, size });
        let operators = self.engine.state_sizes().iter().enumerate().flat_map(move |(worker, sizes)| {
            self.operators.iter().zip(sizes).map(move |(name, &size)| StateSize {
                part: ["operator", name],
                worker,
                size,
            })
        });
        inputs.chain(gates).chain(operators)
    }
}
