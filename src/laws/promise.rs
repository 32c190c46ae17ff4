//! The laws about what is emitted step by step.

use differential_dataflow::consolidation::consolidate;
use itertools::Itertools;

use super::failure::{Violation, require};
use super::timeline::Panel;
use super::trial::{Trial, history_of};
use crate::differential::{ProductOrder, updates_of};
use crate::model::{Change, Data, Event, History, Time};
use crate::{Frontier, Output, reference};

fn changes<S>(output: &[Output<S>]) -> impl Iterator<Item = &Change<S>> {
    output.iter().filter_map(|message| match message {
        Output::Change { change, .. } => Some(change),
        Output::Sync { .. } => None,
    })
}

fn syncs<S>(output: &[Output<S>]) -> impl Iterator<Item = Time> {
    output.iter().filter_map(|message| match message {
        Output::Change { .. } => None,
        Output::Sync { time, .. } => Some(*time),
    })
}

fn as_far_as<S: Data>(due: Time, history: &History<S>) -> History<S> {
    reference::alter_lifetime(history, |_, start, end| (start, end.min(due)))
}

/// What is wrong with the form of a step's output, if anything.
fn misstep<S: Data>(output: &[Output<S>], before: Frontier, after: Frontier) -> Option<String> {
    let mut made: Vec<Event<&S>> = Vec::new();
    for change in changes(output) {
        if !(before.sealed..after.due).contains(&change.sync_time()) {
            return Some(format!("it changes instant {}, which is sealed or not yet due", change.sync_time()));
        }
        if change.old_end == change.new_end || made.contains(&Event::new(change.start, change.old_end, &change.row)) {
            return Some(format!("its changes to {:?} are not netted", change.row));
        }
        made.push(Event::new(change.start, change.new_end, &change.row));
    }
    let owed = (after.sealed > before.sealed).then_some(after.sealed);
    let is_last = owed.is_none() || matches!(output.last(), Some(Output::Sync { .. }));
    (!syncs(output).eq(owed) || !is_last).then(|| match owed {
        Some(time) => format!("it should end with one sync, to {time}"),
        None => "it syncs although nothing more is sealed".to_owned(),
    })
}

impl<R: Data, S: Data> Trial<'_, R, S> {
    pub(super) fn never_contradicts_a_sync(&self) -> Result<(), Violation> {
        let output = self.output()?;
        let mut synced = Time::NEG_INFINITY;
        for message in &output {
            let (arrival, is_sound) = match message {
                Output::Change { arrival, change } => (arrival, change.sync_time() >= synced),
                Output::Sync { arrival, time } => (arrival, *time > std::mem::replace(&mut synced, *time)),
            };
            require(is_sound, || {
                (format!("at {arrival} it goes back on a sync"), vec![Panel::of_output("said", &output)])
            })?;
        }
        history_of(&output).map(drop)
    }

    pub(super) fn keeps_the_promise(&self) -> Result<(), Violation> {
        let mut emitted = Vec::new();
        let mut before = Frontier::START;
        let mut corrections = 0;
        let run = self.each_step(|model, output, arrival| {
            let after = model.frontier(&self.harness.read, self.harness.query.facts().lag);
            let fault = misstep(&output, before, after);
            corrections += changes(&output).filter(|change| change.sync_time() < before.due).count() as u64;
            emitted.extend(output);
            before = after;
            require(fault.is_none(), || {
                (
                    format!("in the step at {arrival}, {}", fault.unwrap_or_default()),
                    vec![Panel::of_output("said", &emitted)],
                )
            })?;
            // Events are compared, and not only snapshots, so the cuts must be the answer's too.
            let told = as_far_as(after.due, &history_of(&emitted)?);
            let answer = as_far_as(after.due, &self.answer(&model.histories())?);
            require(told == answer, || {
                let why = format!("after the step at {arrival}, the output before {} is not the answer", after.due);
                (why, vec![Panel::of_history("answer", &answer), Panel::of_history("output", &told)])
            })
        })?;
        let counted = run.metrics().corrections;
        require(counted == corrections, || {
            (
                format!("the run counts {counted} corrections, but made {corrections}"),
                vec![Panel::of_output("said", &emitted)],
            )
        })
    }

    pub(super) fn strong_never_corrects(&self) -> Result<(), Violation> {
        let mut emitted = Vec::new();
        let mut sealed = Time::NEG_INFINITY;
        let run = self.each_step(|_, output, arrival| {
            let newly_sealed = sealed..syncs(&output).last().unwrap_or(sealed);
            let stray = changes(&output).map(Change::sync_time).find(|instant| !newly_sealed.contains(instant));
            sealed = newly_sealed.end;
            emitted.extend(output);
            require(stray.is_none(), || {
                let why = format!("the step at {arrival} speaks of an instant that it does not seal");
                (why, vec![Panel::of_output("said", &emitted)])
            })
        })?;
        require(run.metrics().corrections == 0, || {
            ("the run counts corrections".to_owned(), vec![Panel::of_output("said", &emitted)])
        })
    }

    pub(super) fn agrees_under_product_order(&self) -> Result<(), Violation> {
        let mut twin = ProductOrder::new(&self.harness.query, &self.harness.inputs).ok_or_else(|| {
            Violation::Invalid(
                "the query has a lifetime change, a scan or an operator of your own; check SnapshotReducible instead"
                    .into(),
            )
        })?;
        let mut emitted = Vec::new();
        let mut given = vec![History::new(); self.harness.inputs.len()];
        // Differential's updates so far, less ours.
        let mut surplus = Vec::new();
        let checked = self.each_step(|model, output, arrival| {
            let accepted = model.histories();
            let news = given.iter().zip(&accepted).enumerate().flat_map(|(input, (old, new))| {
                old.changes_to(new).into_iter().flat_map(updates_of).map(move |update| (input, update))
            });
            surplus.extend(twin.step::<R, S>(news.collect_vec()));
            surplus.extend(changes(&output).cloned().flat_map(updates_of).map(|(update, copies)| (update, -copies)));
            consolidate(&mut surplus);
            given = accepted;
            emitted.extend(output);
            let due = model.frontier(&self.harness.read, self.harness.query.facts().lag).due;
            let Some(((row, instant), copies)) =
                surplus.iter().filter(|((_, at), _)| *at < due).min_by_key(|((_, at), _)| at)
            else {
                return Ok(());
            };
            require(false, || {
                let why = format!(
                    "after the step at {arrival}, at instant {instant}, differential has {copies:+} of {row:?}"
                );
                (why, vec![Panel::of_output("said", &emitted)])
            })
        });
        checked.map(drop)
    }
}
