//! What a run tells a person: progress, losses and the closing summary.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;

use super::failure::warn;
use super::replay::{Job, Replay};
use crate::Metrics;
use crate::io::{Scales, printable};
use crate::lab::Quantity;
use crate::model::Span;
use crate::sql::{Plan, Scale};

/// A bar on stderr, if that is a terminal, once a run has lasted a second.
pub(super) struct Progress {
    bar: ProgressBar,
    appears_at: Option<Instant>,
}

impl Progress {
    pub fn new(is_wanted: bool, total_bytes: Option<u64>) -> Self {
        let template = match total_bytes {
            Some(_) => "{wide_bar} {percent}%  {msg}  {eta} left",
            None => "{spinner} {msg}  {elapsed}",
        };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(total_bytes, ProgressDrawTarget::hidden()).with_style(style);
        Progress { bar, appears_at: is_wanted.then(|| Instant::now() + Duration::from_secs(1)) }
    }

    pub fn show(&mut self, bytes: u64, records: u64) {
        if self.appears_at.take_if(|appears_at| *appears_at <= Instant::now()).is_some() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        if !self.bar.is_hidden() {
            self.bar.set_position(bytes);
            self.bar.set_message(format!("{} rows", HumanCount(records)));
        }
    }

    /// Takes the bar out of the way while something else is written.
    pub fn suspend(&self, write: impl FnOnce()) {
        self.bar.suspend(write);
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

/// Says how much was left out, whether or not anyone asked for a summary.
pub(super) fn warn_of_losses(job: &Job, late_output: Option<&Path>) {
    let (metrics, whose) = (job.run.metrics(), job.name.as_ref().map_or(String::new(), |name| format!("for {name}, ")));
    let warn = |loss: &str| warn(&format!("{whose}{loss}"));
    let kept =
        late_output.map_or("--late-output PATH keeps them".into(), |path| format!("they are in {}", path.display()));
    if metrics.late > 0 {
        warn(&format!("late messages: {}, with {} events dropped; {kept}", metrics.late, metrics.dropped));
    }
    if metrics.unmatched_retractions > 0 {
        warn(&format!(
            "retractions that matched no event, or none that could still change: {}; {kept}",
            metrics.unmatched_retractions
        ));
    }
    if metrics.empty_events > 0 {
        warn(&format!("events skipped because they end at their start: {}", metrics.empty_events));
    }
}

/// What `--metrics` writes.
#[derive(Serialize)]
pub(super) struct Counts {
    #[serde(flatten)]
    total: Metrics,
    /// Rows that could not be read, if a table skips those.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<u64>,
    /// If there are several results.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    sinks: BTreeMap<String, Metrics>,
    /// On a cluster, the most bytes that each process's operators have held.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    peak_state_bytes_by_process: Vec<u64>,
}

impl Counts {
    pub fn of(Replay { jobs, incidents, gauge, .. }: &mut Replay<'_>, plan: &Plan) -> Counts {
        let skipped = plan.inputs.iter().any(|(table, _)| table.skips).then_some(incidents.skipped);
        let peaks = gauge.as_ref().map(|gauge| gauge.peaks.clone()).filter(|peaks| peaks.len() > 1);
        let peak_state_bytes_by_process = peaks.unwrap_or_default();
        if let ([job], [_]) = (&jobs[..], &plan.results[..]) {
            return Counts { total: job.run.metrics(), skipped, sinks: BTreeMap::new(), peak_state_bytes_by_process };
        }
        let (mut total, mut sinks) = (Metrics::default(), BTreeMap::new());
        for Job { run, group, .. } in jobs {
            let of_run = run.metrics();
            total.input_messages += of_run.input_messages;
            total.late += of_run.late;
            total.dropped += of_run.dropped;
            total.duplicates += of_run.duplicates;
            total.unmatched_retractions += of_run.unmatched_retractions;
            total.empty_events += of_run.empty_events;
            total.row_errors += of_run.row_errors;
            total.peak_state_entries += of_run.peak_state_entries;
            total.peak_state_bytes += of_run.peak_state_bytes;
            for (index, &result) in group.results.iter().enumerate() {
                let own = run.metrics_of(index);
                total.inserts += own.inserts;
                total.retractions += own.retractions;
                total.corrections += own.corrections;
                sinks.insert(plan.results[result].name().to_owned(), own);
            }
        }
        Counts { total, skipped, sinks, peak_state_bytes_by_process }
    }

    pub fn write(&self, mut output: impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut output, self)?;
        writeln!(output)?;
        output.flush()
    }

    pub fn summary(&self, scales: Scales) -> String {
        let of_sink =
            |(name, metrics): (&String, &Metrics)| format!("\n== {}{}", printable(name), summary(metrics, scales));
        let each = itertools::join(self.sinks.iter().map(of_sink), "\n");
        let skipped = self.skipped.map(|skipped| format!("\n{:<12} {}", "skipped", HumanCount(skipped)));
        (if self.sinks.is_empty() { summary(&self.total, scales) } else { each }) + &skipped.unwrap_or_default()
    }
}

fn summary(metrics: &Metrics, scales: Scales) -> String {
    let count = |count: u64| HumanCount(count).to_string();
    let if_any = |label: &'static str, number: u64| (number > 0).then(|| (label, count(number)));
    let latency = metrics.first_answer_latency_mean.filter(|_| scales.valid == scales.arrival).map(|ticks| {
        let shown = match scales.valid {
            Scale::Ticks => format!("{ticks:.1} ticks"),
            Scale::Timestamps => {
                let unit = if ticks.abs() < 60e6 { 1_000 } else { 1_000_000 };
                scales.valid.show_span(Span::new(((ticks / unit as f64).round() as i64).saturating_mul(unit)))
            }
        };
        ("latency", format!("{shown} on average, from a result's start to its first answer"))
    });
    let dropped =
        if metrics.late > 0 { format!(" ({} events dropped)", count(metrics.dropped)) } else { String::new() };
    let lines = [
        Some(("rows in", count(metrics.input_messages))),
        Some(("late", count(metrics.late) + &dropped)),
        if_any("duplicates", metrics.duplicates),
        if_any("row errors", metrics.row_errors),
        Some(("inserts", count(metrics.inserts))),
        Some(("retractions", count(metrics.retractions))),
        Some(("corrections", count(metrics.corrections))),
        latency,
        Some((
            "peak state",
            format!(
                "{} entries, {}",
                count(metrics.peak_state_entries),
                Quantity::Bytes.show(metrics.peak_state_bytes as f64)
            ),
        )),
    ];
    lines.into_iter().flatten().fold(String::new(), |text, (label, value)| format!("{text}\n{label:<12} {value}"))
}
