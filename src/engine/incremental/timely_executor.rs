//! Several workers, on timely. The caller's thread is worker 0, which also feeds the inputs and gathers the output.
//!
//! A progress round costs microseconds, so a timely epoch is a batch of many steps. Each change carries its step's
//! index, and the steps' frontiers are broadcast beside the data.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use timely::container::CapacityContainerBuilder;
use timely::dataflow::InputHandle;
use timely::dataflow::channels::pact::{self, Exchange, ParallelizationContract};
use timely::dataflow::operators::vec::{Broadcast, Map};
use timely::dataflow::operators::{Capability, Concatenate, InputCapability, Operator};
use timely::worker::Worker;

use crate::consistency::Error;
use crate::engine::Options;
use crate::engine::cluster::Cluster;
use crate::engine::incremental::worker_pool::{WorkerPool, share_of, worker_of};
use crate::model::Data;
use crate::operators::routing::Share;
use crate::stream::Stream;
use crate::stream::graph::{Erased, Graph};
use crate::stream::pipeline::driver::OperatorInstance;
use crate::stream::pipeline::exchange::ExchangeBatch;
use crate::stream::pipeline::task::{BatchMap, Part, Report, Task, Workers};
use crate::stream::pipeline::{Pipeline, Routing, Stage, Work};

/// Timely's queues are unbounded, so the epochs under way are capped here.
const EPOCHS_IN_FLIGHT: usize = 4;

type Epoch = u64;
type Channel<'s, T> = timely::dataflow::Stream<'s, Epoch, Vec<T>>;
type Feed<T> = InputHandle<Epoch, CapacityContainerBuilder<Vec<T>>>;
type EpochLogic<T, U> = dyn FnMut(Epoch, &Task, Vec<T>) -> U;

pub(crate) struct TimelyExecutor<R> {
    handles: Handles<R>,
    worker: Worker,
    pool: WorkerPool,
    submitted: Epoch,
    received: Epoch,
}

/// The two ends of one worker's dataflow.
struct Handles<R> {
    tasks: Feed<Task>,
    sources: Vec<Feed<Erased>>,
    /// On worker 0: the workers' parts of each epoch's response, as they come.
    responses: Rc<RefCell<BTreeMap<Epoch, Vec<Part<R>>>>>,
}

/// Builds the dataflow on a worker that feeds nothing.
fn follow<R: Data>(worker: &mut Worker, graph: &Graph, share: Share) {
    drop(Handles::<R>::build(worker, graph, share));
}

impl<R: Data> TimelyExecutor<R> {
    /// Also returns the kinds of the operators that have state.
    pub fn start(query: &Stream<R>, graph: &Graph, options: &Options) -> Result<(Self, Vec<&'static str>), Error> {
        if let Some(process) = options.cluster.as_ref().map(Cluster::process).filter(|process| *process > 0) {
            return Err(Error::Invalid(format!("a run is process 0's, and this is {process}; call `Cluster::serve`")));
        }
        let (mut pool, mut builders) = WorkerPool::gather(options, || query.fingerprint())?;
        pool.spawn(builders.split_off(1), graph, follow::<R>)?;
        let mut worker = worker_of(builders.swap_remove(0));
        let share = share_of(&worker, options.cluster.as_ref());
        let (handles, kinds) = Handles::build(&mut worker, graph, share);
        Ok((TimelyExecutor { handles, worker, pool, submitted: 0, received: 0 }, kinds))
    }
}

impl<R: Data> Workers<R> for TimelyExecutor<R> {
    fn send(&mut self, task: Task, changes: Vec<Erased>) {
        self.submitted += 1;
        self.handles.tasks.send_batch(&mut vec![task]);
        self.handles.tasks.advance_to(self.submitted);
        for (source, changes) in self.handles.sources.iter_mut().zip(changes) {
            source.send_batch(&mut vec![changes]);
        }
        for source in &mut self.handles.sources {
            source.advance_to(self.submitted);
        }
        // Hands the other workers their shares before the caller goes back to reading.
        self.worker.step();
    }

    fn parts(&mut self) -> Result<Vec<Part<R>>, Error> {
        let epoch = self.received;
        while self.handles.responses.borrow().get(&epoch).map_or(0, Vec::len) < self.worker.peers() {
            self.pool.check()?;
            self.worker.step_or_park(self.pool.longest_wait());
        }
        self.received += 1;
        Ok(self.handles.responses.borrow_mut().remove(&epoch).unwrap_or_default())
    }

    fn capacity(&self) -> usize {
        EPOCHS_IN_FLIGHT
    }

    fn abandon(&mut self, why: &Error) {
        self.pool.abandon(why);
    }
}

impl Cluster {
    /// On any process but 0: holds its share of the keys of `query`, until process 0 drops its run of it. Process 0's
    /// runs and this process's calls pair off in order. Of the `options`, only the number of workers matters.
    ///
    /// # Errors
    /// If that run fails, or any process; if they differ in query or workers; and as [`Run::new`](crate::Run::new).
    pub fn serve<R: Data>(&self, query: &Stream<R>, options: impl Into<Options>) -> Result<(), Error> {
        self.start_serving(query, options.into())?()
    }
}

/// For the authors of [drivers](crate::low_level).
impl Cluster {
    /// As [`serve`](Self::serve), but it returns a closure that blocks until the run ends. So one thread can serve
    /// several runs.
    pub fn start_serving<R: Data>(
        &self,
        query: &Stream<R>,
        options: Options,
    ) -> Result<impl FnOnce() -> Result<(), Error> + use<R>, Error> {
        if self.process() == 0 {
            return Err(Error::Invalid("process 0 runs the query; give it `Options::cluster`".into()));
        }
        let options = options.cluster(self);
        options.validate()?;
        query.validate(&options)?;
        let (mut pool, builders) = WorkerPool::gather(&options, || query.fingerprint())?;
        pool.spawn(builders, &Graph::with_shortcuts(&query.node), follow::<R>)?;
        Ok(move || pool.serve())
    }
}

impl<R: Data> Handles<R> {
    fn build(worker: &mut Worker, graph: &Graph, share: Share) -> (Self, Vec<&'static str>) {
        let sources = graph.sources().map(|_| Feed::new()).collect();
        let mut handles = Handles { tasks: Feed::new(), sources, responses: Rc::default() };
        let responses = Rc::clone(&handles.responses);
        let (Pipeline { stages, kinds, .. }, result) = Pipeline::of(graph, share);
        worker.dataflow(|scope| {
            let tasks = handles.tasks.to_stream(scope).broadcast();
            let layout = Layout { tasks, share, reports: Rc::default() };
            let sources = handles.sources.iter_mut().map(|source| source.to_stream(scope)).collect();
            let output = layout.lay(stages, sources).swap_remove(result.0);
            layout.respond(output).sink(Exchange::new(|_| 0), "Gather", move |(parts, _)| {
                parts.for_each(|capability, parts| {
                    responses.borrow_mut().entry(epoch_of(&capability)).or_default().append(parts)
                });
            });
        });
        (handles, kinds)
    }
}

/// Makes timely's operators of one worker's stages.
struct Layout<'s> {
    /// Each epoch's, on every worker.
    tasks: Channel<'s, Task>,
    share: Share,
    reports: Rc<RefCell<BTreeMap<Epoch, Report>>>,
}

/// An epoch that an operator has begun to receive.
struct Pending<T> {
    items: Vec<T>,
    task: Option<(Task, Capability<Epoch>)>,
}

fn epoch_of(capability: &InputCapability<Epoch>) -> Epoch {
    capability.least().copied().unwrap_or_default()
}

impl<'s> Layout<'s> {
    /// Returns each stage's output, after those of the sources.
    fn lay(&self, stages: Vec<Stage>, mut outputs: Vec<Channel<'s, Erased>>) -> Vec<Channel<'s, Erased>> {
        for Stage { inputs, work } in stages.into_iter().skip(outputs.len()) {
            let input = match &inputs[..] {
                [only] => outputs[only.0].clone(),
                _ => self.tasks.scope().concatenate(inputs.iter().map(|edge| outputs[edge.0].clone())),
            };
            outputs.push(match work {
                Work::Pass => input,
                Work::Map(map) => self.map(input, map),
                Work::Process(instance, routing) => self.process(input, instance, routing),
            });
        }
        outputs
    }

    fn map(&self, input: Channel<'s, Erased>, map: Box<BatchMap>) -> Channel<'s, Erased> {
        let reports = Rc::clone(&self.reports);
        input.unary(pact::Pipeline, "Stateless", |_, _| {
            move |input, output| {
                input.for_each(|capability, batches| {
                    for batch in batches.drain(..) {
                        let mapped = reports.borrow_mut().entry(epoch_of(&capability)).or_default().map(&map, batch);
                        output.session(&capability).give_container(&mut vec![mapped]);
                    }
                });
            }
        })
    }

    fn process(
        &self,
        input: Channel<'s, Erased>,
        mut instance: OperatorInstance,
        routing: Option<Routing>,
    ) -> Channel<'s, Erased> {
        let reports = Rc::clone(&self.reports);
        let share = self.share;
        let mut process = move |epoch: Epoch, task: &Task, batches: Vec<Erased>| {
            instance.perform(task, batches, reports.borrow_mut().entry(epoch).or_default())
        };
        let Some(Routing { partition, open }) = routing else {
            return self.by_epoch(input, pact::Pipeline, Box::new(process));
        };
        let process = move |epoch, task: &Task, exchanged: Vec<ExchangeBatch>| {
            process(epoch, task, exchanged.into_iter().map(open).collect())
        };
        let exchanged = input.flat_map(move |batch| partition(batch, share));
        self.by_epoch(exchanged, Exchange::new(|batch: &ExchangeBatch| batch.worker), Box::new(process))
    }

    /// This worker's part of the response to each epoch. Every operator is upstream of `output`, so
    /// all have reported by the time that it is complete.
    fn respond<R: Data>(&self, output: Channel<'s, Erased>) -> Channel<'s, Part<R>> {
        let reports = Rc::clone(&self.reports);
        let respond = move |epoch: Epoch, _: &Task, batches: Vec<Erased>| {
            reports.borrow_mut().remove(&epoch).unwrap_or_default().with_output(batches)
        };
        self.by_epoch(output, pact::Pipeline, Box::new(respond))
    }

    /// Gives `logic` each epoch's items, once they are all there and in order of epoch.
    fn by_epoch<T: Clone + 'static, U: Clone + 'static>(
        &self,
        input: Channel<'s, T>,
        route: impl ParallelizationContract<Epoch, Vec<T>>,
        mut logic: Box<EpochLogic<T, U>>,
    ) -> Channel<'s, U> {
        input.binary_frontier(self.tasks.clone(), route, pact::Pipeline, "ByEpoch", |_, _| {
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
