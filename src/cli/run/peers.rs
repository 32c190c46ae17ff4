//! `--hosts`: process 0 reads, writes and keeps the checkpoints, and the others hold their shares of the keys.

use std::time::Duration as WallTime;

use clap::Args;
use itertools::Itertools;

use super::Arguments;
use crate::cli::failure::Failure;
use crate::cli::query::Query;
use crate::cli::sharing::groups;
use crate::codec::Fingerprint;
use crate::engine::cluster::{Cluster, check};
use crate::sql::{Duration, Scale};
use crate::stream::Revision;
use crate::{Engine, Error, Options};

/// How long a process has to stop by itself once the cluster has failed.
const GRACE: WallTime = WallTime::from_secs(2);

#[derive(Args)]
#[command(next_help_heading = "Cluster (unauthenticated: for trusted networks)")]
pub(super) struct PeerFlags {
    /// Share the keys among a process at each of these: NAME:PORT, or a port alone for loopback
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "process")]
    hosts: Vec<String>,
    /// This process's place in --hosts, from 0. Process 0 reads the inputs and writes the outputs
    #[arg(long, value_name = "I", requires = "hosts")]
    process: Option<usize>,
    /// How long to wait for a process that has not come, or is silent
    #[arg(long, value_name = "D", default_value = "30s", value_parser = wall_time, requires = "hosts")]
    peer_timeout: WallTime,
}

fn wall_time(text: &str) -> Result<WallTime, &'static str> {
    let duration = text.parse::<Duration>().ok().filter(|duration| duration.has_unit);
    let micros = duration.and_then(|duration| u64::try_from(duration.span.ticks()?).ok());
    micros.map(WallTime::from_micros).ok_or("write a duration, such as 500ms or 2m")
}

impl PeerFlags {
    pub fn processes(&self) -> usize {
        self.hosts.len().max(1)
    }

    /// Waits for all the others, if there is a cluster.
    pub fn join(&self, options: &Options, terms: &Fingerprint) -> Result<Option<Cluster>, Failure> {
        let Some(process) = self.process else { return Ok(None) };
        if options.engine != Engine::Timely {
            return Err(Failure::call("only the timely engine runs on a cluster", "leave out --engine"));
        }
        let hosts = self.hosts.iter().map(String::as_str).collect_vec();
        check(&hosts, process, self.peer_timeout).map_err(Failure::refusal)?;
        let terms = terms.clone().with("number of workers", options.workers);
        let cluster = Cluster::join_on(&hosts, process, self.peer_timeout, terms).map_err(Failure::of_run)?;
        // This process may be stuck on an input or an output, and so never look.
        let failure = cluster.failure();
        let watch = move || {
            if let Some(error) = failure() {
                std::thread::sleep(GRACE);
                Failure::of_run(error).report();
                std::process::exit(1);
            }
        };
        let unstarted = |error| Failure::run(format!("cannot start a thread: {error}"), "use fewer processes");
        std::thread::Builder::new().name("recant watch".into()).spawn(watch).map_err(unstarted)?;
        Ok(Some(cluster))
    }
}

/// Tells the other processes the scale of time and the rules to plan by, which only the inputs and the checkpoint show;
/// or that there is nothing to do.
pub(super) fn brief(cluster: Option<&Cluster>, rules: Option<(Scale, Revision)>) -> Result<(), Failure> {
    cluster
        .map_or(Ok(()), |cluster| cluster.open_channel(&Fingerprint::default())?.broadcast(&rules))
        .map_err(Failure::of_run)
}

pub(super) fn serve(arguments: &Arguments, query: &mut Query, cluster: &Cluster) -> Result<(), Failure> {
    let briefed = cluster
        .open_channel(&Fingerprint::default())
        .and_then(|lane| Ok((lane.receive::<Option<(Scale, Revision)>>(0)?, lane)));
    let (rules, _lane) = briefed.map_err(Failure::of_run)?;
    if let Some((scale, revision)) = rules {
        query.set_revision(revision);
        let plan = query.plan(Some(scale), arguments.level.clips())?;
        let options = arguments.options(&plan, None, None)?;
        let streams = plan.results.iter().map(|result| arguments.output.results.stream(result)).collect_vec();
        let served: Result<Vec<_>, Error> =
            groups(&plan, &options).iter().map(|group| group.serve(&streams, &options, cluster)).collect();
        served.and_then(|served| served.into_iter().try_for_each(|wait| wait())).map_err(Failure::of_run)?;
    }
    cluster.await_end().map_err(Failure::of_run)
}
