//! `recant tune`: the best level that meets some limits, checked on data that it was not chosen on.

use bytesize::ByteSize;
use clap::Args;
use itertools::Itertools;

use super::Failure;
use super::arguments::Share;
use super::failure::{print_lines, print_table};
use super::lab_flags::LabFlags;
use crate::data::{Units, grouped};
use crate::lab::{Cost, Experiment, Goal, Limit, Point, peer_settings, summary_table};
use crate::sql::Duration;
use crate::{Clock, LatePolicy, Level, Options, Span};

pub(super) const EXAMPLES: &str = "Examples:
  recant tune counts.sql --max-error 0.1% --max-latency 2s
  recant tune aloft.sql --max-corrections 0% --max-state 50MB";

#[derive(Args)]
pub(super) struct Arguments {
    /// The share of final results that may be wrong
    #[arg(long, value_name = "SHARE")]
    max_error: Option<Share>,
    /// How long after its start 99% of right results must have been said
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    max_latency: Option<Duration>,
    /// The most state, such as 50MB
    #[arg(long, value_name = "SIZE")]
    max_state: Option<ByteSize>,
    /// The share of the output's changes that may be corrections
    #[arg(long, value_name = "SHARE")]
    max_corrections: Option<Share>,
    /// What decides first among the levels that meet the limits [default: the first that has no limit]
    #[arg(long, value_enum, value_name = "COST")]
    minimize: Option<CostName>,
    #[command(flatten)]
    lab: LabFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CostName {
    Error,
    Latency,
    State,
    Corrections,
}

pub(super) fn tune(arguments: &Arguments) -> Result<(), Failure> {
    let experiment = arguments.lab.open(&[])?;
    let goal = arguments.goal(&experiment)?;
    let units = experiment.units[0];
    let tuning = experiment.tune(&goal)?;

    let limits = if goal.limits.is_empty() { "none".to_owned() } else { describe(&goal.limits, units) };
    let priorities = goal.priorities.iter().map(|cost| cost.name()).join(", then ");
    let [first, rest] = [tuning.messages_tuned_on, tuning.messages_held_back].map(|count| grouped(count as u64));
    print_paragraph(format!("Limits: {limits}. Within them, the least {priorities}."))?;
    print_paragraph(format!(
        "Tried {} levels on the first {first} messages, and held back the last {rest}.",
        tuning.tried.len()
    ))?;
    require_one(&goal, &tuning.tried, units)?;
    show("Best", vec![("tuned on".into(), &tuning.tried[0]), ("held back".into(), &tuning.held_back)], &experiment)?;
    match &tuning.retried {
        None if tuning.has_timely_results() => print_paragraph("It meets the limits on the part held back too.")?,
        None => print_paragraph("The part held back has no results before the input's end, so it checks little.")?,
        Some(retried) => {
            let missed = describe(&tuning.missed, units);
            print_paragraph(format!(
                "On the part held back it misses {missed}. So the search was made again, on all."
            ))?;
            require_one(&goal, retried, units)?;
            show("Best on the whole trace", vec![("tuned on".into(), &retried[0])], &experiment)?;
            print_paragraph("No unseen data has checked this one, so leave a margin.")?;
        }
    }
    if experiment.ignores_watermark {
        print_paragraph(
            "This is without the query's WATERMARK. For `recant run`, put 'valid.start' in its place, or give it a lag \
             no shorter than --remember.",
        )?;
    }
    let Some(best) = &tuning.best else { return Err(Failure::AnswerIsNo) };
    print_lines("the result", peer_settings(best.level, experiment.options.clock, units))
}

fn print_paragraph(text: impl AsRef<str>) -> Result<(), Failure> {
    print_lines("the result", [text.as_ref(), ""])
}

impl Arguments {
    fn goal(&self, experiment: &Experiment) -> Result<Goal, Failure> {
        let foremost = self.minimize.map(|name| Cost::ALL[name as usize]);
        if self.max_latency.is_some() || foremost == Some(Cost::Latency) {
            experiment.require_latency()?;
        }
        let latency =
            self.max_latency.map(|latency| experiment.units[0].span_of("--max-latency", latency)).transpose()?;
        let as_number = |span: Span| {
            span.ticks()
                .map_or(f64::INFINITY.copysign(if span > Span::ZERO { 1.0 } else { -1.0 }), |ticks| ticks as f64)
        };
        let limits = [
            self.max_error.map(|share| share.0),
            latency.map(as_number),
            self.max_state.map(|size| size.as_u64() as f64),
            self.max_corrections.map(|share| share.0),
        ];
        let limits = Cost::ALL.into_iter().zip(limits).filter_map(|(cost, most)| Some(Limit { cost, most: most? }));
        Ok(Goal::new(limits.collect(), foremost))
    }
}

fn describe(limits: &[Limit], units: Units) -> String {
    limits
        .iter()
        .map(|limit| format!("{} ≤ {}", limit.cost.name(), limit.cost.quantity(units).show(limit.most)))
        .join(" and ")
}

fn labelled_table(rows: Vec<(String, &Point)>, units: Units) -> Result<(), Failure> {
    let (labels, points): (Vec<String>, Vec<&Point>) = rows.into_iter().unzip();
    let rows = [String::new()].into_iter().chain(labels).zip(summary_table(points, units));
    print_table(&rows.map(|(label, cells)| [vec![label], cells].concat()).collect_vec())?;
    print_lines("the result", [""])
}

/// `rows` are one level's figures on some parts of the trace.
fn show(title: &str, rows: Vec<(String, &Point)>, experiment: &Experiment) -> Result<(), Failure> {
    let (Level { block, remember }, units) = (rows[0].1.level, experiment.units[0]);
    let Options { clock, tick, late, .. } = experiment.options;
    let others = [
        (clock == Clock::Arrival).then(|| " --clock arrival".to_owned()),
        tick.map(|tick| format!(" --tick {}", experiment.units[1].flag(Span::new(tick)))),
        (late == LatePolicy::Clip).then(|| " --late clip".to_owned()),
        // A run that remembers for ever would otherwise fail on these.
        (late == LatePolicy::Drop && remember == Span::INFINITY && rows[0].1.metrics.late > 0)
            .then(|| " --late drop".to_owned()),
    ];
    let others: String = others.into_iter().flatten().collect();
    print_paragraph(format!("{title}: --block {} --remember {}{others}", units.flag(block), units.flag(remember)))?;
    labelled_table(rows, units)
}

/// If no point meets the goal, explains why and fails.
fn require_one(goal: &Goal, points: &[Point], units: Units) -> Result<(), Failure> {
    let conflicts = goal.conflicts(points);
    for conflict in &conflicts {
        let together = if conflict.limits.len() > 1 { " together" } else { "" };
        print_paragraph(format!("No level meets {}{together}. The nearest:", describe(&conflict.limits, units)))?;
        let labels = conflict.limits.iter().map(|limit| format!("giving way on {}", limit.cost.name()));
        labelled_table(labels.zip(conflict.nearest.iter().copied()).collect(), units)?;
    }
    if conflicts.is_empty() { Ok(()) } else { Err(Failure::AnswerIsNo) }
}
