//! Takes one operator through an epoch's steps, and in and out of a checkpoint.

use std::borrow::Cow;
use std::rc::Rc;

use super::node::{Erased, unerase};
use super::wiring::merge;
use crate::codec;
use crate::consistency::{Schedule, Step};
use crate::model::Span;
use crate::operators::{Batch, Entries, Entry, Frontier, Hint, KeyedOperator, Size, Stamped};

pub(super) struct Player<O> {
    pub operator: O,
    pub expected_output: usize,
}

/// A player, whatever its operator.
pub(super) trait AnyPlayer {
    /// Gives the output, the size after each step that is measured, and the size at the end.
    fn play(&mut self, schedule: &Schedule, lag: Span, batches: Vec<Erased>) -> (Erased, Vec<Size>, Size);
    fn save(&self, frontier: Frontier, entries: &mut Entries) -> codec::Result<()>;
    fn load(&mut self, entry: Entry<'_>) -> codec::Result<()>;
    fn resume(&mut self, frontier: Frontier);
}

impl<O: KeyedOperator> AnyPlayer for Player<O> {
    fn play(&mut self, schedule: &Schedule, lag: Span, batches: Vec<Erased>) -> (Erased, Vec<Size>, Size) {
        let mut output = Batch::with_capacity(self.expected_output);
        let input = merge(batches.into_iter().map(unerase).collect(), O::rank);
        let sizes = play_epoch(&mut self.operator, input, schedule, lag, &mut output);
        self.expected_output = output.changes.len() + output.changes.len() / 4;
        (Rc::new(output.changes), sizes, self.operator.size())
    }

    fn save(&self, frontier: Frontier, entries: &mut Entries) -> codec::Result<()> {
        self.operator.save(frontier.sealed, entries)
    }

    fn load(&mut self, entry: Entry<'_>) -> codec::Result<()> {
        self.operator.load(entry)
    }

    fn resume(&mut self, frontier: Frontier) {
        // Through the one place that calls `advance`, so that it stays inlined there.
        let step = Step { arrival: frontier.sealed, frontier };
        end_steps(&mut self.operator, &[step], &[], &mut Vec::new(), &mut Batch::with_capacity(0));
    }
}

/// Runs an operator through an epoch's steps, and gives its size after those that are measured.
#[inline(never)]
fn play_epoch<O: KeyedOperator>(
    operator: &mut O,
    input: Vec<Stamped<O::Input>>,
    schedule: &Schedule,
    lag: Span,
    output: &mut Batch<O::Output>,
) -> Vec<Size> {
    let held_back = |step: &Step| Step { frontier: step.frontier.held_back(lag), ..*step };
    let steps: Cow<'_, [Step]> = if lag == Span::ZERO {
        schedule.steps.as_slice().into()
    } else {
        schedule.steps.iter().map(held_back).collect()
    };
    let (steps, mut sizes) = (&*steps, Vec::with_capacity(schedule.measured.len()));
    let (mut input, mut hints) = (input.into_iter(), [Hint::NONE; 64]);
    let mut next_measured = 0;
    while input.len() > 0 {
        for (hint, stamped) in hints.iter_mut().zip(input.as_slice()) {
            *hint = operator.locate(&stamped.change.row);
        }
        // Frontiers only advance, so with no work before the last of these changes there is none before any.
        let located = &input.as_slice()[..input.len().min(hints.len())];
        let last_step = located.last().map_or(0, |last| last.step);
        let horizon = steps.get((last_step as usize).wrapping_sub(1)).map_or(Frontier::START, |before| before.frontier);
        for (&hint, Stamped { step, change }) in hints.iter().zip(&mut input) {
            if next_measured < step || operator.has_work(horizon) {
                next_measured = end_steps(operator, &steps[..step as usize], &schedule.measured, &mut sizes, output);
            }
            output.step = step;
            operator.apply(change, hint, output);
        }
    }
    end_steps(operator, steps, &schedule.measured, &mut sizes, output);
    sizes
}

/// Ends those of `steps` that `output` has not passed, and gives the next step to be measured.
#[inline(never)]
fn end_steps<O: KeyedOperator>(
    operator: &mut O,
    steps: &[Step],
    measured: &[u32],
    sizes: &mut Vec<Size>,
    output: &mut Batch<O::Output>,
) -> u32 {
    let next_measured = |sizes: &[Size]| measured.get(sizes.len()).copied().unwrap_or(u32::MAX);
    while let Some(step) = steps.get(output.step as usize) {
        operator.advance(step.frontier, output);
        if next_measured(sizes) == output.step {
            sizes.push(operator.size());
        }
        output.step += 1;
    }
    next_measured(sizes)
}
