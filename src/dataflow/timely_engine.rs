//! Runs a graph on timely workers. The caller's thread is worker 0, which feeds the inputs and
//! gathers the output, so one worker needs no threads at all.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use timely::WorkerConfig;
use timely::communication::Allocator;
use timely::communication::allocator::Thread;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::InputHandle;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Operator;
use timely::dataflow::operators::vec::Broadcast;
use timely::worker::Worker;

use super::crew::{Crew, worker_of};
use super::engine::{Backend, Request, Response, unfit};
use super::node::{Erased, Graph};
use super::wiring::{Account, Epoch, Task, Wiring, epoch_of, merge};
use super::{Options, Stream};
use crate::cluster::Cluster;
use crate::consistency::Error;
use crate::model::Data;
use crate::operators::{Entries, Frontier, Size};

/// Timely's queues are unbounded, so the epochs under way are capped here.
const EPOCHS_IN_FLIGHT: usize = 4;

type Feed<T> = InputHandle<Epoch, CapacityContainerBuilder<Vec<T>>>;
type Parts<R> = Vec<(Response<R>, Account)>;

pub(super) struct TimelyEngine<R> {
    handles: Handles<R>,
    worker: Worker,
    crew: Crew,
    submitted: Epoch,
    received: Epoch,
    holdings: Vec<Vec<Size>>,
}

/// The two ends of one worker's dataflow.
struct Handles<R> {
    tasks: Feed<Task>,
    sources: Vec<Feed<Erased>>,
    /// On worker 0: the workers' parts of each epoch's response, as they come.
    responses: Rc<RefCell<BTreeMap<Epoch, Parts<R>>>>,
    /// Of the operators that have state.
    kinds: Vec<&'static str>,
}

pub(crate) fn lone_worker() -> Worker {
    Worker::new(WorkerConfig::default(), Allocator::Thread(Thread::default()), None)
}

/// Builds the dataflow on a worker that feeds nothing.
fn follow<R: Data>(worker: &mut Worker, graph: &Graph) {
    drop(Handles::<R>::build(worker, graph));
}

impl<R: Data> TimelyEngine<R> {
    pub fn start(query: &Stream<R>, graph: &Graph, options: &Options) -> Result<Self, Error> {
        if let Some(process) = options.cluster.as_ref().map(Cluster::process).filter(|process| *process > 0) {
            return Err(Error::Invalid(format!("a run is process 0's, and this is {process}; call `Cluster::serve`")));
        }
        let (mut crew, builders) = Crew::gather(options, || query.fingerprint())?;
        let mut builders = builders.into_iter();
        let first = builders.next();
        crew.spawn(builders, graph, follow::<R>)?;
        let mut worker = first.map_or_else(lone_worker, worker_of);
        let handles = Handles::build(&mut worker, graph);
        let holdings = vec![Vec::new(); worker.peers()];
        Ok(TimelyEngine { handles, worker, crew, submitted: 0, received: 0, holdings })
    }

    fn send(&mut self, task: Task, changes: Vec<Erased>) {
        self.submitted += 1;
        self.handles.tasks.send_batch(&mut vec![task]);
        self.handles.tasks.advance_to(self.submitted);
        for (source, changes) in self.handles.sources.iter_mut().zip(changes) {
            source.send_batch(&mut vec![changes]);
        }
        self.handles.sources.iter_mut().for_each(|source| source.advance_to(self.submitted));
        // Hands the other workers their shares before the caller goes back to reading.
        self.worker.step();
    }

    /// Waits for every worker's part of the oldest epoch.
    fn parts(&mut self) -> Result<Parts<R>, Error> {
        let epoch = self.received;
        while self.handles.responses.borrow().get(&epoch).map_or(0, Vec::len) < self.worker.peers() {
            self.crew.check()?;
            self.worker.step_or_park(self.crew.longest_wait());
        }
        self.received += 1;
        let parts = self.handles.responses.borrow_mut().remove(&epoch).unwrap_or_default();
        for (_, Account { worker, sizes, .. }) in &parts {
            self.holdings[*worker] = sizes.values().copied().collect();
        }
        Ok(parts)
    }

    fn perform(&mut self, task: Task) -> Result<Parts<R>, Error> {
        self.send(task, Vec::new());
        self.parts()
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

    /// Gives what waits for the run's end.
    pub(crate) fn start_serving<R: Data>(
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
        let (mut crew, builders) = Crew::gather(&options, || query.fingerprint())?;
        crew.spawn(builders.into_iter(), &Graph::with_shortcuts(&query.node), follow::<R>)?;
        Ok(move || crew.serve())
    }
}

impl<R: Data> Handles<R> {
    fn build(worker: &mut Worker, graph: &Graph) -> Self {
        let sources = graph.sources().map(|_| Feed::new()).collect();
        let mut handles = Handles { tasks: Feed::new(), sources, responses: Rc::default(), kinds: Vec::new() };
        let responses = Rc::clone(&handles.responses);
        worker.dataflow(|scope| {
            let tasks = handles.tasks.to_stream(scope);
            let wiring = Wiring::new(if scope.peers() == 1 { tasks } else { tasks.broadcast() });
            let edges = handles.sources.iter_mut().map(|source| source.to_stream(scope)).collect();
            let output = graph.fold(edges, |node, inputs| node.logic.wire(inputs, &wiring));
            wiring.respond(output).sink(Exchange::new(|_| 0), "Gather", move |(parts, _)| {
                parts.for_each(|capability, parts| {
                    responses.borrow_mut().entry(epoch_of(&capability)).or_default().append(parts)
                });
            });
            handles.kinds = wiring.kinds.take();
        });
        handles
    }
}

impl<R: Data> Backend<R> for TimelyEngine<R> {
    fn submit(&mut self, request: Request) {
        self.send(Task::Play(request.schedule), request.changes);
    }

    fn capacity(&self) -> usize {
        if self.worker.peers() == 1 { 0 } else { EPOCHS_IN_FLIGHT }
    }

    fn receive(&mut self) -> Result<Response<R>, Error> {
        let (changes, faults, sizes): (_, _, Vec<_>) =
            self.parts()?.into_iter().map(|(part, _)| (part.changes, part.faults, part.sizes)).collect();
        Ok(Response { changes: merge(changes, |_| 0), faults: merge(faults, |_| 0), sizes: sizes.concat() })
    }

    #[cfg(feature = "cli")]
    fn holdings(&self) -> &[Vec<Size>] {
        &self.holdings
    }

    fn save(&mut self, frontier: Frontier) -> Result<Vec<Entries>, Error> {
        let mut operators = Vec::from_iter(self.handles.kinds.iter().map(|kind| Entries::new(kind)));
        for (number, entries) in self.perform(Task::Save(frontier))?.into_iter().flat_map(|(_, account)| account.saved)
        {
            operators[number].chunks.extend(entries.chunks);
        }
        Ok(operators)
    }

    fn load(&mut self, operators: Vec<Entries>, frontier: Frontier) -> Result<(), Error> {
        let kinds = Vec::from_iter(operators.iter().map(|entries| &*entries.kind));
        if kinds != self.handles.kinds {
            return Err(unfit(format!("it is of {kinds:?}, and not {:?}", self.handles.kinds)));
        }
        for (number, entries) in operators.into_iter().enumerate() {
            entries
                .chunks
                .into_iter()
                .try_for_each(|chunk| self.perform(Task::Load(number, Arc::new(chunk))).map(drop))?;
        }
        self.perform(Task::Resume(frontier)).map(drop)
    }

    fn abandon(&mut self, why: &Error) {
        self.crew.abandon(why);
    }
}

#[cfg(test)]
mod tests {
    use crate::aggregate::{Avg, Max};
    use crate::{Event, Float, Input, Level, Options, Run};

    /// Threads hand each other values as they are, which would hide a type that cannot be read back.
    #[test]
    fn workers_that_serialize_agree_with_one() {
        let output = |options: Options| {
            let input = Input::log("t").watermark(3);
            let rows = input.stream().moving(4);
            let query = rows
                .reduce((Avg, Max))
                .join(&rows)
                .try_flat_map(|row| if row.0 == 9 { Err("nine") } else { Ok([row]) });
            let mut run = Run::new(&query, options.batch_size(16)).unwrap();
            let key = |time: i64| if time == 70 { 9 } else { time % 5 };
            let events =
                (0..80).map(|time| (time, Event::since(time - time % 3, (key(time), Float::new(time as f64 / 7.0)))));
            let outcome = run.insert_all(&input, events).and_then(|()| run.finish());
            (outcome, run.drain().collect::<Vec<_>>())
        };
        let expected = output(Options::new(Level::MIDDLE));
        assert!(expected.0.is_err() && expected.1.len() > 100);
        assert_eq!(output(Options { serialize: true, ..Options::new(Level::MIDDLE).workers(3) }), expected);
    }
}
