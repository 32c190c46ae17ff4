//! The law of checkpoints.

use super::failure::{Violation, require};
use super::timeline::Panel;
use super::trial::Trial;
use crate::consistency::{incompatible, unwritable};
use crate::model::Data;
use crate::{Metrics, Options, Output, Run, codec};

impl<R: Data, S: Data> Trial<'_, R, S> {
    pub(super) fn resumes_unchanged(&self) -> Result<(), Violation> {
        let (expected, counts) = self.play_resuming(|_| false)?;
        // State that has lasted several steps may be of another shape than state that has just been loaded.
        for (period, phase) in [(1, 0), (3, self.delivery.messages.len() % 3)] {
            let (output, own_counts) = self.play_resuming(|step| step % period == phase)?;
            let when = format!("resumed before step {phase} and then every {period}");
            require(output == expected, || {
                let panels = vec![Panel::of_output("said unbroken", &expected), Panel::of_output("said", &output)];
                (format!("the messages are others when it is {when}"), panels)
            })?;
            require(own_counts == counts, || {
                (format!("{when}, it counts {own_counts:?}, not {counts:?}"), Vec::new())
            })?;
        }
        Ok(())
    }

    /// It is resumed before the steps that are `chosen`, of which the inputs' end is the last.
    fn play_resuming(&self, chosen: impl Fn(usize) -> bool) -> Result<(Vec<Output<S>>, Metrics), Violation> {
        let start = |workers: usize| Run::new(&self.harness.query, Options { workers, ..self.options.clone() });
        let mut run = start(1)?;
        for (index, step) in self.delivery.steps().chain([&[][..]]).enumerate() {
            let arrival = step.first().map_or(self.delivery.end(), |first| first.arrival);
            if chosen(index) && run.ends_before(arrival.into()) {
                let saved = codec::encode(&run.save()?).map_err(unwritable)?;
                // Starting threads is most of this law's cost.
                run = start(if index % 7 == 2 { self.options.workers } else { 1 })?;
                run.restore(codec::decode(&saved).map_err(incompatible)?)?;
            }
            step.iter().try_for_each(|sent| self.harness.give(&mut run, sent))?;
        }
        run.finish()?;
        // What is retained depends on how it is laid out, which loading may change.
        let counts = Metrics { peak_state_entries: 0, peak_state_bytes: 0, ..run.metrics() };
        Ok((run.drain().collect(), counts))
    }
}
