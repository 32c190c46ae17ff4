//! A query under test, and the searches for a counterexample.

use std::fmt;
use std::ops::ControlFlow;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

use super::failure::Violation;
use super::trial::{Harness, OfInputs, Reference, SubjectSpec, Trial};
use super::{Counterexample, Delivery, Failure, Law, Report, Scope, hasty_deliveries, options};
use crate::model::{Data, History};
use crate::{Clock, LatePolicy, Level, Options, Stream};

/// A query of `N` inputs with rows `R`, whose output has rows `S`, to be checked against [`Law`]s.
///
/// ```
/// use recant::aggregate::Max;
/// use recant::laws::{Law, Subject};
///
/// let highest = Subject::new([1, 2, 3], |[bids]| bids.reduce_all(Max))
///     .relational(|[bids]| bids.into_iter().max().into_iter().collect())
///     .cases(20);
/// assert!(highest.check(Law::SnapshotReducible).is_ok());
/// ```
#[must_use]
pub struct Subject<R, S, const N: usize> {
    rows: Vec<R>,
    spec: SubjectSpec<R, S>,
    cases: u32,
    seed: u64,
}

impl<R: fmt::Debug, S, const N: usize> fmt::Debug for Subject<R, S, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subject").field("rows", &self.rows).field("inputs", &N).finish_non_exhaustive()
    }
}

fn of_inputs<T, U, const N: usize>(function: impl Fn([T; N]) -> U + 'static) -> OfInputs<T, U> {
    Box::new(move |values| function(values.into_iter().collect_array().expect("a trial has its subject's inputs")))
}

impl<R: Data, S: Data, const N: usize> Subject<R, S, N> {
    /// `query`, on inputs whose rows are drawn from `rows`. A handful that share keys and values finds most.
    pub fn new(rows: impl IntoIterator<Item = R>, query: impl Fn([Stream<R>; N]) -> Stream<S> + 'static) -> Self {
        let spec = SubjectSpec { query: of_inputs(query), reference: None, relational: None };
        Subject { rows: rows.into_iter().collect(), spec, cases: 256, seed: 2007 }
    }

    /// Says what the query means, as a function of whole histories. This is then the answer for every law.
    pub fn reference(mut self, answer: impl Fn([History<R>; N]) -> History<S> + 'static) -> Self {
        self.spec.reference = Some(Reference::Function(of_inputs(answer)));
        self
    }

    /// Takes the definition of another query for the [`reference`](Self::reference), to check an identity.
    pub fn equivalent_to(mut self, other: impl Fn([Stream<R>; N]) -> Stream<S> + 'static) -> Self {
        self.spec.reference = Some(Reference::Query(of_inputs(other)));
        self
    }

    /// Gives [`Law::SnapshotReducible`] its function, from the inputs' rows at one instant, sorted, to the
    /// output's in any order.
    pub fn relational(mut self, function: impl Fn([Vec<R>; N]) -> Vec<S> + 'static) -> Self {
        self.spec.relational = Some(of_inputs(function));
        self
    }

    /// Sets how many cases [`check`](Self::check) tries, in place of 256.
    pub fn cases(self, cases: u32) -> Self {
        Subject { cases, ..self }
    }

    /// Sets the seed of [`check`](Self::check).
    pub fn seed(self, seed: u64) -> Self {
        Subject { seed, ..self }
    }

    /// Tries [`hasty_deliveries`] at random [`options`], and shrinks the first case that fails.
    ///
    /// # Errors
    /// [`Failure::Broken`] with that case, or [`Failure::Invalid`] if the law does not suit the subject.
    pub fn check(&self, law: Law) -> Result<Report, Failure<R>> {
        let defaults = Config::default();
        let is_set = |name: &str| std::env::var_os(name).is_some();
        let cases = if is_set("PROPTEST_CASES") { defaults.cases } else { self.cases };
        let rng_seed = if is_set("PROPTEST_RNG_SEED") { defaults.rng_seed } else { RngSeed::Fixed(self.seed) };
        if cases == 0 || self.rows.is_empty() {
            return Err(Failure::Invalid("there is nothing to try; give the subject some rows, and some cases".into()));
        }
        let config = Config { cases, rng_seed, failure_persistence: None, max_shrink_iters: 10_000, ..defaults };
        let strategy = (hasty_deliveries(prop::sample::select(self.rows.clone()), N), options());
        let outcome = TestRunner::new(config).run(&strategy, |(delivery, options)| {
            self.check_on(law, &delivery, options).map_err(|_| TestCaseError::fail(law.to_string()))
        });
        match outcome {
            Ok(()) => Ok(Report { law, deliveries: cases.into(), cases: cases.into() }),
            Err(TestError::Abort(why)) => Err(Failure::Invalid(why.to_string())),
            Err(TestError::Fail(_, (delivery, options))) => {
                self.check_on(law, &delivery, options).map_err(|failure| self.pare(failure))?;
                Err(Failure::Invalid(format!(
                    "a case failed once and then passed, so something in the query is not deterministic:\n{}",
                    delivery.script()
                )))
            }
        }
    }

    /// Tries every delivery in `scope`, at middle, strong and weak, or at the level that the law is about.
    /// The fewest messages come first, so a counterexample is as small as any in the scope.
    ///
    /// # Errors
    /// As [`check`](Self::check). A scope that may hold over a billion deliveries is refused.
    pub fn check_exhaustively(&self, law: Law, scope: Scope) -> Result<Report, Failure<R>> {
        let rows = self.rows.iter().cloned().unique().collect_vec();
        let harness = Harness::new(&self.spec.query, &[false; N]);
        scope.validate(rows.len(), harness.read.len()).map_err(Failure::Invalid)?;
        let levels = [Level::MIDDLE, Level::STRONG, Level::WEAK];
        let settings =
            levels.map(|level| law.suit(Options::new(level).late(LatePolicy::Drop).workers(2).batch_size(1)));
        let settings = settings.iter().unique_by(|options| options.level).collect_vec();
        let mut deliveries = 0;
        let outcome = scope.search(&rows, (&harness.read, N), |delivery| {
            deliveries += 1;
            let checked = settings.iter().try_for_each(|options| self.try_case(law, &harness, &delivery, options));
            checked.map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
        match outcome {
            ControlFlow::Break(failure) => Err(failure),
            ControlFlow::Continue(()) => Ok(Report { law, deliveries, cases: deliveries * settings.len() as u64 }),
        }
    }

    /// Tries one case. A law sets the level if it is about one, and only the laws that compare messages
    /// use a tick, several workers or a batch size.
    ///
    /// # Errors
    /// As [`check`](Self::check). A delivery that a run refuses is [`Failure::Invalid`].
    pub fn check_on(&self, law: Law, delivery: &Delivery<R>, options: impl Into<Options>) -> Result<(), Failure<R>> {
        if delivery.logs.len() > N {
            let inputs = delivery.logs.len();
            return Err(Failure::Invalid(format!("the delivery is to {inputs} inputs, but the subject has {N}")));
        }
        let logs = delivery.logs.iter().copied().pad_using(N, |_| false).collect_vec();
        let harness = Harness::new(&self.spec.query, &logs);
        let delivery = Delivery { logs, ..delivery.keeping(|_, sent| harness.read.contains(&sent.input)) };
        self.try_case(law, &harness, &delivery, &law.suit(options.into()))
    }

    fn try_case(
        &self,
        law: Law,
        harness: &Harness<R, S>,
        delivery: &Delivery<R>,
        options: &Options,
    ) -> Result<(), Failure<R>> {
        Trial { spec: &self.spec, harness, delivery, options }.check(law).map_err(|violation| match violation {
            Violation::Invalid(why) => Failure::Invalid(why),
            Violation::Found(finding) => Failure::Broken(Box::new(Counterexample {
                law,
                delivery: delivery.clone(),
                options: options.clone(),
                finding,
            })),
        })
    }

    /// Proptest tries once to take each event out, before it simplifies them. This goes on until no
    /// message can go, and no option can be the usual one.
    fn pare(&self, failure: Failure<R>) -> Failure<R> {
        let Failure::Broken(found) = &failure else { return failure };
        let Counterexample { law, delivery, options, .. } = &**found;
        let plainer = [
            Options { level: Level::MIDDLE, ..options.clone() },
            Options { clock: Clock::Event, ..options.clone() },
            Options { late: LatePolicy::Drop, ..options.clone() },
        ];
        let plainer = plainer.into_iter().map(|plainer| law.suit(plainer)).filter(|plainer| plainer != options);
        let cases = delivery
            .lesser()
            .map(|lesser| (lesser, options.clone()))
            .chain(plainer.map(|plainer| (delivery.clone(), plainer)));
        let mut failures = cases.filter_map(|(delivery, options)| self.check_on(*law, &delivery, options).err());
        let smaller = failures.find(|failure| matches!(failure, Failure::Broken(_)));
        drop(failures);
        smaller.map_or(failure, |smaller| self.pare(smaller))
    }
}
