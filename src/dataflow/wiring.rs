//! Puts operators on timely.
//!
//! A progress round costs microseconds, so a timely epoch is a batch of many steps. Each change
//! carries its step's index, and the steps' frontiers are broadcast beside the data.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::panic::resume_unwind;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use timely::dataflow::channels::pact::{Exchange, ParallelizationContract, Pipeline};
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Capability, Concatenate, InputCapability, Operator as _};

use super::engine::{Response, unfit, unwritable};
use super::node::{Erased, unerase};
use super::parcel::Parcel;
use super::player::{AnyPlayer, Player};
use crate::codec::Bytes;
use crate::consistency::Schedule;
use crate::model::{Data, Span};
use crate::operators::flat_map::Fault;
use crate::operators::stored::owner;
use crate::operators::{Entries, Entry, Frontier, KeyedOperator, Size, Stamped};

pub(super) type Epoch = u64;
pub(super) type Channel<'s, T> = timely::dataflow::Stream<'s, Epoch, Vec<T>>;

/// A stream of whole batches, each a `Vec<Stamped<R>>`. Erasing `R` lets a graph's edges share a map.
pub(super) type Edge<'s> = Channel<'s, Erased>;

/// What every worker is told of an epoch.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Task {
    Play(Arc<Schedule>),
    Save(Frontier),
    /// A chunk of entries, for the nth operator that has state.
    Load(usize, Arc<Bytes>),
    /// All is loaded, as it was at this frontier.
    Resume(Frontier),
}

/// What one worker's operators have to tell the run of an epoch, beside the output.
#[derive(Default)]
struct Report {
    faults: Vec<Vec<Stamped<Fault>>>,
    sizes: Vec<Vec<Size>>,
    account: Account,
}

/// The state of one worker's operators at the end of an epoch, each under its number.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Account {
    pub worker: usize,
    pub sizes: BTreeMap<usize, Size>,
    pub saved: BTreeMap<usize, Entries>,
}

pub(super) struct Wiring<'s> {
    /// Each epoch's, on every worker.
    tasks: Channel<'s, Task>,
    reports: Rc<RefCell<BTreeMap<Epoch, Report>>>,
    /// Of the operators so far that have state.
    pub kinds: RefCell<Vec<&'static str>>,
}

/// An epoch that an operator has begun to receive.
struct Pending<T> {
    items: Vec<T>,
    task: Option<(Task, Capability<Epoch>)>,
}

pub(super) fn epoch_of(capability: &InputCapability<Epoch>) -> Epoch {
    capability.least().copied().unwrap_or_default()
}

/// Joins the batches of one epoch, each in order of step. The sort is stable, which keeps each
/// event's changes in order: they all come by one route.
pub(super) fn merge<R>(mut parts: Vec<Vec<Stamped<R>>>, rank: impl Fn(&R) -> u8) -> Vec<Stamped<R>> {
    parts.retain(|part| !part.is_empty());
    if parts.len() <= 1 {
        return parts.pop().unwrap_or_default();
    }
    let mut merged = Vec::with_capacity(parts.iter().map(Vec::len).sum());
    parts.into_iter().for_each(|part| merged.extend(part));
    merged.sort_by_key(|stamped| (stamped.step, rank(&stamped.change.row)));
    merged
}

impl<'s> Wiring<'s> {
    pub fn new(tasks: Channel<'s, Task>) -> Self {
        Wiring { tasks, reports: Rc::default(), kinds: RefCell::default() }
    }

    pub fn union(&self, mut inputs: Vec<Edge<'s>>) -> Edge<'s> {
        if inputs.len() == 1 { inputs.swap_remove(0) } else { self.tasks.scope().concatenate(inputs) }
    }

    /// Whether this worker is the one that `keyed` gives `key`.
    pub fn owns<K: Hash>(&self, key: &K) -> bool {
        let scope = self.tasks.scope();
        owner(key, scope.peers()) == scope.index()
    }

    /// An operator that maps each batch on its own, where it is.
    pub fn stateless<R: Data, S: Data>(
        &self,
        inputs: Vec<Edge<'s>>,
        map: impl Fn(Vec<Stamped<R>>, &mut Vec<Stamped<Fault>>) -> Vec<Stamped<S>> + 'static,
    ) -> Edge<'s> {
        self.map_batches(inputs, Box::new(move |batch, faults| Rc::new(map(unerase(batch), faults))))
    }

    /// The part of `stateless` that is compiled once, and not for each closure.
    pub fn map_batches(&self, inputs: Vec<Edge<'s>>, map: Box<BatchMap>) -> Edge<'s> {
        let reports = Rc::clone(&self.reports);
        self.union(inputs).unary(Pipeline, "Stateless", |_, _| {
            move |input, output| {
                input.for_each(|capability, batches| {
                    for batch in batches.drain(..) {
                        let mut faults = Vec::new();
                        output.session(&capability).give_container(&mut vec![map(batch, &mut faults)]);
                        if !faults.is_empty() {
                            reports.borrow_mut().entry(epoch_of(&capability)).or_default().faults.push(faults);
                        }
                    }
                });
            }
        })
    }

    /// An operator with state by key. Each worker runs it on its share of the keys.
    pub fn keyed<K: Data, V: Data, O: KeyedOperator<Input = (K, V)>>(
        &self,
        inputs: Vec<Edge<'s>>,
        lag: Span,
        operator: O,
    ) -> Edge<'s> {
        let open = |parcel: Parcel| -> Erased { Rc::new(parcel.open::<Vec<Stamped<(K, V)>>>()) };
        self.exchanged(inputs, share_out::<K, V>, open, self.player(lag, operator))
    }

    /// An operator with state, which each worker runs on the changes that it has already.
    #[cfg(feature = "cli")]
    pub fn in_place<O: KeyedOperator>(&self, input: Edge<'s>, lag: Span, operator: O) -> Edge<'s> {
        self.by_epoch(input, Pipeline, self.player(lag, operator))
    }

    fn player<O: KeyedOperator>(&self, lag: Span, operator: O) -> Box<EpochLogic<Erased, Erased>> {
        self.kinds.borrow_mut().push(O::KIND);
        self.assign(lag, Box::new(Player { operator, expected_output: 0 }))
    }

    /// Has the latest operator do each epoch's task.
    fn assign(&self, lag: Span, mut player: Box<dyn AnyPlayer>) -> Box<EpochLogic<Erased, Erased>> {
        let (reports, number, scope) = (Rc::clone(&self.reports), self.kinds.borrow().len() - 1, self.tasks.scope());
        let (kind, share) = (self.kinds.borrow()[number], [scope.index(), scope.peers()]);
        Box::new(move |epoch: Epoch, task: &Task, batches: Vec<Erased>| -> Erased {
            let (mut schedule, mut saved) = (&Schedule::default(), None);
            let outcome = match task {
                Task::Play(steps) => {
                    schedule = steps;
                    Ok(())
                }
                Task::Save(frontier) => {
                    player.save(frontier.held_back(lag), saved.insert(Entries::new(kind))).map_err(unwritable)
                }
                Task::Load(of, chunk) if *of == number => {
                    Entry::each_of(chunk, share, &mut |entry| player.load(entry)).map_err(unfit)
                }
                Task::Load(..) => Ok(()),
                Task::Resume(frontier) => {
                    player.resume(frontier.held_back(lag));
                    Ok(())
                }
            };
            outcome.unwrap_or_else(|error| resume_unwind(Box::new(error)));
            let (output, sizes, size) = player.play(schedule, lag, batches);
            let mut reports = reports.borrow_mut();
            let report = reports.entry(epoch).or_default();
            report.sizes.push(sizes);
            report.account.sizes.insert(number, size);
            report.account.saved.extend(saved.map(|saved| (number, saved)));
            output
        })
    }

    /// The part of `keyed` that is compiled once.
    fn exchanged(
        &self,
        inputs: Vec<Edge<'s>>,
        share_out: fn(Erased, usize) -> Vec<Parcel>,
        open: fn(Parcel) -> Erased,
        mut play: Box<EpochLogic<Erased, Erased>>,
    ) -> Edge<'s> {
        let (input, workers) = (self.union(inputs), self.tasks.scope().peers());
        if workers == 1 {
            return self.by_epoch(input, Pipeline, play);
        }
        let play =
            move |epoch, task: &Task, parcels: Vec<Parcel>| play(epoch, task, parcels.into_iter().map(open).collect());
        let parcels = input.flat_map(move |batch| share_out(batch, workers));
        self.by_epoch(parcels, Exchange::new(|parcel: &Parcel| parcel.worker), Box::new(play))
    }

    /// This worker's part of the response to each epoch. Every operator is upstream of `output`, so
    /// all have reported by the time that it is complete.
    pub fn respond<R: Data>(&self, output: Edge<'s>) -> Channel<'s, (Response<R>, Account)> {
        let (reports, worker) = (Rc::clone(&self.reports), self.tasks.scope().index());
        let respond = move |epoch: Epoch, _: &Task, batches: Vec<Erased>| {
            let Report { faults, sizes, account } = reports.borrow_mut().remove(&epoch).unwrap_or_default();
            let changes = merge(batches.into_iter().map(unerase).collect(), |_| 0);
            (Response { changes, faults: merge(faults, |_| 0), sizes }, Account { worker, ..account })
        };
        self.by_epoch(output, Pipeline, Box::new(respond))
    }

    /// Gives `logic` each epoch's items, once they are all there and in order of epoch.
    fn by_epoch<T: Clone + 'static, U: Clone + 'static>(
        &self,
        input: Channel<'s, T>,
        route: impl ParallelizationContract<Epoch, Vec<T>>,
        mut logic: Box<EpochLogic<T, U>>,
    ) -> Channel<'s, U> {
        input.binary_frontier(self.tasks.clone(), route, Pipeline, "ByEpoch", |_, _| {
            let mut epochs: BTreeMap<Epoch, Pending<T>> = BTreeMap::new();
            move |(items, items_frontier), (tasks, tasks_frontier), output| {
                let begin = || Pending { items: Vec::new(), task: None };
                items.for_each(|capability, items| {
                    epochs.entry(epoch_of(&capability)).or_insert_with(begin).items.append(items)
                });
                tasks.for_each(|capability, tasks| {
                    epochs.entry(epoch_of(&capability)).or_insert_with(begin).task =
                        tasks.pop().zip(capability.retain_least(0));
                });
                let is_complete =
                    |epoch: &Epoch| !items_frontier.less_equal(epoch) && !tasks_frontier.less_equal(epoch);
                while let Some(entry) = epochs.first_entry().filter(|entry| is_complete(entry.key())) {
                    if let (epoch, Pending { items, task: Some((task, capability)) }) = entry.remove_entry() {
                        output.session(&capability).give_container(&mut vec![logic(epoch, &task, items)]);
                    }
                }
            }
        })
    }
}

type BatchMap = dyn Fn(Erased, &mut Vec<Stamped<Fault>>) -> Erased;
type EpochLogic<T, U> = dyn FnMut(Epoch, &Task, Vec<T>) -> U;

/// Splits a batch by the worker that owns each key.
fn share_out<K: Data, V: Data>(batch: Erased, workers: usize) -> Vec<Parcel> {
    let mut shares = vec![Vec::new(); workers];
    for stamped in unerase::<Vec<Stamped<(K, V)>>>(batch) {
        shares[owner(&stamped.change.row.0, workers)].push(stamped);
    }
    (0..).zip(shares).filter(|(_, share)| !share.is_empty()).map(|(worker, share)| Parcel::new(worker, share)).collect()
}
