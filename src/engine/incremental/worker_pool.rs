//! A run's workers other than the caller: threads of this process, and their links to other processes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use timely::WorkerConfig;
use timely::communication::Hooks;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::{Allocator, AllocatorBuilder, ProcessBuilder, Thread};
use timely::worker::Worker;

use crate::codec::Fingerprint;
use crate::consistency::Error;
use crate::engine::Options;
use crate::engine::backend::failure_of;
use crate::engine::cluster::{Channel, Cluster};
use crate::operators::routing::Share;
use crate::stream::graph::Graph;

/// As much as a main thread has, so that a query's depth does not depend on who runs it.
const STACK_BYTES: usize = 8 << 20;

/// How often a thread that waits for its workers looks at the other processes.
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

/// The threads stop when this is dropped.
#[derive(Default)]
pub(crate) struct WorkerPool {
    threads: Vec<JoinHandle<()>>,
    stop: Arc<AtomicBool>,
    failure: Arc<OnceLock<Error>>,
    channel: Option<Channel>,
}

pub(crate) fn worker_of(builder: AllocatorBuilder) -> Worker {
    let allocator = match builder {
        AllocatorBuilder::Thread(_) => Allocator::Thread(Thread::default()),
        AllocatorBuilder::Process(builder) => Allocator::Process(builder.build()),
        AllocatorBuilder::Tcp(builder) => Allocator::Tcp(builder.build()),
    };
    // A worker that has no clock never sleeps.
    Worker::new(WorkerConfig::default(), allocator, Some(Instant::now()))
}

pub(crate) fn share_of(worker: &Worker, cluster: Option<&Cluster>) -> Share {
    Share { own: worker.index(), workers: worker.peers(), spans_processes: cluster.is_some() }
}

#[cfg(feature = "differential")]
pub(crate) fn local_worker() -> Worker {
    Worker::new(WorkerConfig::default(), Allocator::Thread(Thread::default()), None)
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::Invalid(format!("cannot start so many workers ({error}); ask for fewer"))
}

impl WorkerPool {
    /// Gives a builder for each of this process's workers.
    pub fn gather(
        options: &Options,
        query: impl FnOnce() -> Fingerprint,
    ) -> Result<(WorkerPool, Vec<AllocatorBuilder>), Error> {
        let Hooks { refill, spill, .. } = Hooks::default();
        let mut pool = WorkerPool::default();
        let local = match options.serialize {
            true => ProcessBuilder::new_bytes_vector(options.workers, refill, spill),
            false => ProcessBuilder::new_typed_vector(options.workers, refill, spill),
        };
        let Some(cluster) = &options.cluster else {
            return Ok((pool, local.into_iter().map(AllocatorBuilder::Process).collect()));
        };
        let ends =
            pool.channel.insert(cluster.open_channel(&query().with("number of workers", options.workers))?).ends();
        let (builders, threads) =
            initialize_networking_from_sockets(local, ends, cluster.process(), options.workers, Hooks::default())
                .map_err(cannot_start)?;
        // Dropping these would wait for every peer, and panic if one has gone. They end with the channel.
        std::mem::forget(threads);
        Ok((pool, builders.into_iter().map(AllocatorBuilder::Tcp).collect()))
    }

    /// Starts a thread for each builder, on which `build` makes the dataflow.
    pub fn spawn(
        &mut self,
        builders: Vec<AllocatorBuilder>,
        graph: &Graph,
        build: fn(&mut Worker, &Graph, Share),
    ) -> Result<(), Error> {
        for builder in builders {
            let stop = Arc::clone(&self.stop);
            let failure = Arc::clone(&self.failure);
            let caller = thread::current();
            let graph = graph.clone();
            let cluster = self.channel.as_ref().map(|channel| channel.cluster().clone());
            let work = move || {
                // Were it dropped in a panic, it would poison timely's queues to other processes.
                let mut worker = worker_of(builder);
                let share = share_of(&worker, cluster.as_ref());
                let outcome = catch_unwind(AssertUnwindSafe(|| {
                    build(&mut worker, &graph, share);
                    while !stop.load(Ordering::Acquire) {
                        worker.step_or_park(None);
                    }
                }));
                if let Err(payload) = outcome {
                    let failure = failure.get_or_init(|| failure_of(&*payload));
                    if let Some(cluster) = &cluster
                        && cluster.process() > 0
                    {
                        cluster.fail(failure);
                    }
                    caller.unpark();
                }
            };
            match thread::Builder::new().name("recant worker".into()).stack_size(STACK_BYTES).spawn(work) {
                Ok(thread) => self.threads.push(thread),
                Err(error) => {
                    // The threads begun are waiting to hear from all their peers, and must not be joined.
                    self.threads.clear();
                    return Err(cannot_start(error));
                }
            }
        }
        Ok(())
    }

    /// Fails if any other worker has.
    pub fn check(&self) -> Result<(), Error> {
        if let Some(failure) = self.failure.get() {
            return Err(failure.clone());
        }
        self.channel.as_ref().map_or(Ok(()), |channel| channel.is_over().map(drop))
    }

    /// How long to sleep between two checks. A thread of this process wakes the caller if it fails.
    pub fn longest_wait(&self) -> Option<Duration> {
        self.channel.as_ref().map(|_| BETWEEN_LOOKS)
    }

    pub fn abandon(&mut self, why: &Error) {
        if let Some(channel) = &mut self.channel {
            channel.failure = Some(why.to_string());
        }
    }

    /// Waits until process 0 has done with the run.
    pub fn serve(self) -> Result<(), Error> {
        loop {
            self.check()?;
            if self.channel.as_ref().map_or(Ok(true), Channel::is_over)? {
                return Ok(());
            }
            thread::park_timeout(BETWEEN_LOOKS);
        }
    }
}

impl Drop for WorkerPool {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Release);
        for thread in self.threads.drain(..) {
            thread.thread().unpark();
            // A worker catches its own panic, so there is none to pass on.
            let _ = thread.join();
        }
    }
}
