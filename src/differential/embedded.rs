//! A differential dataflow over moments, stepped on the caller's thread.

use std::cell::RefCell;
use std::rc::Rc;

use differential_dataflow::AsCollection;
use differential_dataflow::consolidation::consolidate;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::ProbeHandle;
use timely::dataflow::operators::ActivateCapability;
use timely::dataflow::operators::core::unordered_input::{UnorderedHandle, UnorderedInput};
use timely::worker::Worker;

use super::{Collection, Moment};
use crate::engine::local_worker;
use crate::model::{Change, Data, Time};

/// From an instant on, there are so many more copies of a row.
pub(crate) type Update<R> = ((R, Time), isize);

/// What a change does to the snapshots.
pub(crate) fn updates_of<R: Clone>(change: Change<R>) -> impl Iterator<Item = Update<R>> {
    let updates = [((change.row.clone(), change.old_end), 1), ((change.row, change.new_end), -1)];
    updates.into_iter().filter(|((_, instant), _)| *instant < Time::INFINITY)
}

type Feed<R> = UnorderedHandle<Moment, CapacityContainerBuilder<Vec<(R, Moment, isize)>>>;

pub(super) struct Embedded<R: Data, S> {
    input: Feed<R>,
    /// The open step, from the seal on.
    capability: ActivateCapability<Moment>,
    output: Rc<RefCell<Vec<Update<S>>>>,
    probe: ProbeHandle<Moment>,
    worker: Worker,
}

impl<R: Data, S: Data> Embedded<R, S> {
    pub fn new(dataflow: impl for<'s> FnOnce(Collection<'s, R>) -> Collection<'s, S>) -> Self {
        let mut worker = local_worker();
        let probe = ProbeHandle::new();
        let output = Rc::<RefCell<Vec<_>>>::default();
        let sink = Rc::clone(&output);
        let (input, capability) = worker.dataflow(|scope| {
            let (handles, updates) = scope.new_unordered_input();
            let record = move |(row, moment, copies): &(S, Moment, isize)| {
                sink.borrow_mut().push(((row.clone(), moment.instant), *copies));
            };
            dataflow(updates.as_collection()).inspect(record).probe_with(&probe);
            handles
        });
        Embedded { input, capability, output, probe, worker }
    }

    /// Gives the net updates, sorted, that one step's updates cause. No later step may have one before
    /// `sealed`, which lets differential merge those that are.
    pub fn step(&mut self, updates: impl Iterator<Item = Update<R>>, sealed: Time) -> Vec<Update<S>> {
        let step = self.capability.time().step;
        let timed = updates.map(|((row, instant), copies)| (row, Moment { step, instant }, copies));
        self.input.activate().session(&self.capability).give_iterator(timed);
        self.capability.downgrade(&Moment { step: step + 1, instant: sealed });
        self.worker.step_while(|| self.probe.less_equal(&Moment { step, instant: Time::INFINITY }));
        let mut output = self.output.take();
        consolidate(&mut output);
        output
    }
}
