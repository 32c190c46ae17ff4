//! One worker has nothing to exchange and nobody to wait for, so it calls its operators in turn. That spares it
//! timely's round of progress, and lets a batch be small enough to stay in the cache.

use crate::consistency::Error;
use crate::model::Data;
use crate::operators::routing::Share;
use crate::stream::graph::{Erased, Graph};
use crate::stream::pipeline::task::{Part, Report, Task, Workers};
use crate::stream::pipeline::{Edge, Pipeline, Stage, Work};

pub(crate) struct LocalExecutor<R> {
    stages: Vec<Stage>,
    result: Edge,
    /// For each stage: how many inputs read it.
    readers: Vec<usize>,
    answered: Vec<Part<R>>,
}

impl<R> LocalExecutor<R> {
    /// Also returns the kinds of the operators that have state.
    pub fn new(graph: &Graph) -> (Self, Vec<&'static str>) {
        let (Pipeline { stages, kinds, .. }, result) = Pipeline::of(graph, Share::ALL);
        let mut readers = vec![0; stages.len()];
        for edge in stages.iter().flat_map(|stage| &stage.inputs) {
            readers[edge.0] += 1;
        }
        (LocalExecutor { stages, result, readers, answered: Vec::new() }, kinds)
    }
}

impl<R: Data> Workers<R> for LocalExecutor<R> {
    fn send(&mut self, task: Task, changes: Vec<Erased>) {
        let mut report = Report::default();
        let mut outputs = run(&mut self.stages, &self.readers, &task, changes, &mut report);
        self.answered = vec![report.with_output(outputs.swap_remove(self.result.0).0)];
    }

    fn parts(&mut self) -> Result<Vec<Part<R>>, Error> {
        Ok(std::mem::take(&mut self.answered))
    }

    fn capacity(&self) -> usize {
        0
    }
}

/// Runs each stage in turn. Returns each stage's unread batches, with how many readers it has left.
fn run(
    stages: &mut [Stage],
    readers: &[usize],
    task: &Task,
    changes: Vec<Erased>,
    report: &mut Report,
) -> Vec<(Vec<Erased>, usize)> {
    let mut outputs = Vec::<(Vec<Erased>, usize)>::with_capacity(stages.len());
    let mut changes = changes.into_iter();
    for (Stage { inputs, work }, &readers) in stages.iter_mut().zip(readers) {
        let mut batches = Vec::from_iter(changes.next());
        for edge in inputs {
            let (of_input, unread) = &mut outputs[edge.0];
            *unread -= 1;
            // The last reader takes the batches, and so need not copy their rows.
            match (*unread, batches.is_empty()) {
                (0, true) => batches = std::mem::take(of_input),
                (0, false) => batches.append(of_input),
                _ => batches.extend_from_slice(of_input),
            }
        }
        match work {
            Work::Pass => {}
            Work::Map(map) => batches = batches.into_iter().map(|batch| report.map(map, batch)).collect(),
            Work::Process(instance, _) => batches = vec![instance.perform(task, batches, report)],
        }
        outputs.push((batches, readers));
    }
    outputs
}
