//! A run on a cluster. Process 0 reads, writes and keeps the checkpoints, and the others hold their shares of the keys.

use std::sync::Arc;
use std::time::Duration as WallTime;

use itertools::Itertools;

use super::{ClusterOptions, Ending, RunOptions, Summary};
use crate::codec::Fingerprint;
use crate::data::monitor::{Monitor, Progress};
use crate::data::{Error, Scale};
use crate::engine::cluster::check;
use crate::engine::{Cluster, Engine, Options};
use crate::job::groups::groups;
use crate::sql::{PlanOptions, Query};
use crate::stream::Revision;

/// How long a process has to stop by itself once the cluster has failed.
const GRACE: WallTime = WallTime::from_secs(2);

/// Waits for all the other processes.
pub(super) fn join(own: &ClusterOptions, options: &Options, fingerprint: &Fingerprint) -> Result<Cluster, Error> {
    if options.engine != Engine::Timely {
        return Err(Error::usage("only the timely engine runs on a cluster", "leave out --engine"));
    }
    let hosts = own.hosts.iter().map(String::as_str).collect_vec();
    check(&hosts, own.process, own.peer_timeout).map_err(Error::refusal)?;
    let fingerprint = fingerprint.clone().with("number of workers", options.workers);
    Cluster::join_on(&hosts, own.process, own.peer_timeout, fingerprint).map_err(Error::of_engine)
}

/// Reports a failure of the cluster to the monitor if the returned guard is still held some time after it. A process
/// that is blocked on an input or an output would never notice.
pub(super) fn watch(cluster: &Cluster, monitor: &Monitor) -> Result<Arc<Monitor>, Error> {
    let wait_for_failure = cluster.failure();
    let guard = Arc::new(monitor.clone());
    let monitor = Arc::downgrade(&guard);
    let watch = move || {
        let Some(error) = wait_for_failure() else { return };
        std::thread::sleep(GRACE);
        if let Some(monitor) = monitor.upgrade() {
            monitor.report(&Progress::Stuck(Error::of_engine(error)));
        }
    };
    let started = std::thread::Builder::new().name("recant watch".into()).spawn(watch);
    started.map_err(|error| Error::run(format!("cannot start a thread: {error}"), "use fewer processes"))?;
    Ok(guard)
}

/// Sends the other processes the scale of time and the revision to plan by, which only the inputs and the checkpoint
/// show. `None` says that there is nothing to do.
pub(super) fn broadcast_rules(cluster: Option<&Cluster>, rules: Option<(Scale, Revision)>) -> Result<(), Error> {
    let Some(cluster) = cluster else { return Ok(()) };
    let channel = cluster.open_channel(&Fingerprint::default()).map_err(Error::of_engine)?;
    channel.broadcast(&rules).map_err(Error::of_engine)
}

/// Computes this process's share, until process 0 has left.
pub(super) fn serve(query: &Query, options: &RunOptions, cluster: &Cluster) -> Result<Summary, Error> {
    let channel = cluster.open_channel(&Fingerprint::default()).map_err(Error::of_engine)?;
    let rules = channel.receive::<Option<(Scale, Revision)>>(0).map_err(Error::of_engine)?;
    if let Some((scale, revision)) = rules {
        let plan = query.plan(PlanOptions { scale: Some(scale), revision, ..options.settings.plan_options() })?;
        let of_results = options.settings.result_options(&plan, None, None)?;
        let streams = plan.results.iter().map(|result| options.output.stream(result)).collect_vec();
        let mut waits = Vec::new();
        for group in groups(&plan, &of_results) {
            waits.push(group.serve(&streams, &of_results, cluster).map_err(Error::of_engine)?);
        }
        for wait in waits {
            wait().map_err(Error::of_engine)?;
        }
    }
    cluster.await_end().map_err(Error::of_engine)?;
    Ok(Summary::empty(Ending::Served))
}
