//! Joins. An equality between the two sides becomes the key. Every kind of join but the inner one is an inner one, and a
//! reduction that asks which rows it matched.

use itertools::Itertools;

use super::Lowering;
use super::bounds::Bounds;
use super::offset::{FAR, Offset, span_of, ticks_of};
use super::stage::{Stage, as_exprs};
use crate::sql::expr::{Columns, EQUALS, Expr, Function, columns_of};
use crate::sql::parse::label;
use crate::sql::plan::logical::{self, JoinKind};
use crate::sql::plan::physical::{self, Keeps, Keyed, Operator};
use crate::sql::plan::{ColumnId, Condition, read_by};
use crate::stream::Revision;

/// A join whose inputs have been lowered. Each pair of things here is the left side's, and the right's.
pub(super) struct Join {
    pub kind: JoinKind,
    pub sides: [Stage; 2],
    bounds: [Bounds; 2],
    on: Vec<Condition>,
}

/// A join's conditions, sorted into its key and the rest.
pub(super) struct Keys {
    pub parts: [Vec<Expr>; 2],
    /// In so many of the parts, from the first, NULL matches nothing.
    pub never_null: usize,
    pub label: String,
    pub others: Vec<Condition>,
    /// For each side, its parts of the key that may fail on a row which the other side's columns would have ruled out.
    /// They are NULL then.
    deferred: [Vec<Expr>; 2],
}

impl Join {
    /// The two sides of an equality between the join's sides, and whether NULL equals NULL in it.
    fn as_key<'e>(&self, condition: &'e Expr) -> Option<([&'e Expr; 2], bool)> {
        let Expr::Call(function @ (EQUALS | Function::Same), operands) = condition else { return None };
        let mut orders = [[&operands[0], &operands[1]], [&operands[1], &operands[0]]].into_iter();
        let parts = orders.find(|[left, right]| self.sides[0].covers(left) && self.sides[1].covers(right))?;
        Some((parts, *function == Function::Same))
    }

    /// A key is computed for every row, but AND must guard it as it guards any expression. `may_defer` says that the
    /// caller reports the errors of [`Keys::deferred`].
    pub fn keys(&self, revision: Revision, may_defer: bool) -> Keys {
        let mut keys = Keys {
            parts: Default::default(),
            never_null: 0,
            label: "every pair".to_owned(),
            others: Vec::new(),
            deferred: Default::default(),
        };
        let mut labels = Vec::new();
        for (index, condition) in self.on.iter().enumerate() {
            let Some((parts, matches_null)) = self.as_key(&condition.expr) else {
                keys.others.push(condition.clone());
                continue;
            };
            for (side, part) in parts.into_iter().enumerate() {
                let mut part = part.clone();
                if revision == Revision::Current && part.can_fail() {
                    let (own, others): (Vec<_>, Vec<_>) = self.on[..index]
                        .iter()
                        .map(|guard| &guard.expr)
                        .partition(|guard| self.sides[side].covers(guard));
                    part = part.guarded_by(own.into_iter().cloned().collect());
                    let has_other_guards = !others.is_empty() || !self.sides[1 - side].conditions.is_empty();
                    if may_defer && has_other_guards && !matches_null && part.can_reject() {
                        keys.deferred[side].push(part.clone());
                        part = Expr::call(Function::OrNull, vec![part]);
                    }
                }
                keys.parts[side].insert(keys.never_null, part);
            }
            keys.never_null += usize::from(!matches_null);
            labels.push(&condition.label);
        }
        if !labels.is_empty() {
            keys.label = format!("on {}", label(labels.iter().join(" AND ")));
        }
        keys
    }
}

impl Lowering<'_> {
    pub(super) fn join(
        &mut self,
        logical::Join { kind, inputs, on, as_of }: &logical::Join,
        wanted: &Columns,
    ) -> Stage {
        let needed = &(wanted | &read_by(on)) | &columns_of(as_of);
        let sides = inputs.each_ref().map(|input| self.node(input, &needed));
        let is_static = sides.each_ref().map(|side| self.facts(side.operator).timeless);
        let bounds = [0, 1].map(|side| match is_static[1 - side] {
            true => Bounds::OF_STATIC_PARTNERS,
            false => Bounds::new(&sides[side], &sides[1 - side], on),
        });
        let mut join = Join { kind: *kind, sides, bounds, on: on.clone() };
        match as_of {
            Some(time) if !is_static[1] => return self.as_of_join(&join, time, wanted),
            // A static table has one version, which is valid at any time that is not NULL.
            Some(time) => join
                .on
                .push(Condition { expr: Expr::call(Function::Not, vec![time.is_null()]), label: "a time".into() }),
            None => {}
        }
        if *kind == JoinKind::Inner { self.pairs(&join, wanted) } else { self.outer_join(join, wanted) }
    }

    /// Any join that keeps a side's rows by whether they are matched.
    fn outer_join(&mut self, mut join: Join, wanted: &Columns) -> Stage {
        let preserved = if join.kind == JoinKind::Full { 0..2 } else { 0..1 };
        // A row with its start tells which events a pair is of, and bounds when their partners start.
        let needed = wanted | &read_by(&join.on);
        let mut kept = wanted.clone();
        for side in &mut join.sides[preserved.clone()] {
            let start = self.names.add("its start", None);
            let columns = [side.among(&needed), vec![start]].concat();
            *side = self.narrow(&side.clone().with_start(start), &columns, "note the start");
            kept.extend(columns);
        }
        let pairs = self.pairs(&join, &kept);
        let pairs = self.narrow(&pairs, &pairs.among(&kept), "take the pairs");
        if let JoinKind::Semi | JoinKind::Anti = join.kind {
            return self.by_partners(&join, 0, &pairs);
        }
        let columns = pairs.among(wanted);
        let mut all = self.project(&pairs, &as_exprs(&columns), "take the columns");
        let mut offsets = Vec::from_iter(columns.iter().map(|&column| (column, Offset::UNKNOWN)));
        for side in preserved {
            let unmatched = self.by_partners(&join, side, &pairs);
            let pad = |column: Expr| if unmatched.covers(&column) { column } else { Expr::NULL };
            let padded =
                self.project(&unmatched, &as_exprs(&columns).into_iter().map(pad).collect_vec(), "pad with NULLs");
            all = self.add(Operator::Union([all, padded]));
            if join.kind != JoinKind::Full {
                offsets = unmatched.delayed(&columns, 0, 0);
            }
        }
        Stage::new(all, offsets)
    }

    /// The rows of one side while they have no partner or, for a semi join, while they have one.
    fn by_partners(&mut self, join: &Join, side: usize, pairs: &Stage) -> Stage {
        let rows = &join.sides[side];
        let bounds = &join.bounds[side];
        let columns = rows.layout.keys().copied().collect_vec();
        let matches = self.project(pairs, &as_exprs(&columns), "take the rows that are matched");
        let keeps = match (join.kind, bounds.deadline(rows)) {
            (JoinKind::Semi, _) => Keeps::Matched,
            (JoinKind::Lookup, _) | (_, None) => Keeps::Unmatched,
            (_, Some(deadline)) if self.settings.revision == Revision::Format1 => {
                self.lowered.follows_old_rule |= !self.facts(rows.operator).is_endless();
                Keeps::UnmatchedIfLasting(deadline)
            }
            (_, Some(deadline)) => Keeps::UnmatchedFrom(deadline),
        };
        let reach = bounds.gap.max(0);
        let kept = self.add(Operator::Partners { rows: rows.operator, matches, reach: span_of(reach), keeps });
        // A result starts when its row or a partner starts, or ends.
        let longest_life = ticks_of(self.facts(rows.operator).of_union(self.facts(matches)).longest_life());
        Stage::new(kept, rows.delayed(&columns, 0, reach + longest_life))
    }

    fn pairs(&mut self, join: &Join, wanted: &Columns) -> Stage {
        let keys = join.keys(self.settings.revision, true);
        let needed = wanted | &read_by(&keys.others);
        let kept = join.sides.each_ref().map(|side| side.among(&needed));
        let action = format!("take the key to join {}", keys.label);
        let sides = [0, 1].map(|side| {
            let keyed = self.keyed(&join.sides[side], &keys.parts[side], &as_exprs(&kept[side]), &action);
            Keyed { never_null: keys.never_null, ..keyed }
        });
        let gaps = join.bounds.each_ref().map(|bounds| bounds.gap);
        let has_distinct_right = matches!(join.kind, JoinKind::Semi | JoinKind::Anti)
            && kept[1].is_empty()
            && (gaps[0] == FAR || self.facts_of(&sides[1]).has_panes());

        // A pair starts with the later of its rows.
        let delayed = |side: usize| join.sides[side].delayed(&kept[side], (-gaps[1 - side]).max(0), gaps[side].max(0));
        let mut joined = Stage::new(sides[0].rows.input, [delayed(0), delayed(1)].concat()).filtered(&keys.others);
        let reach = gaps.map(|gap| span_of(gap.max(0)));
        let operator = physical::Join { sides, has_distinct_right, reach, filter: joined.filter(), label: keys.label };
        joined.operator = self.add(Operator::Join(Box::new(operator)));
        for (side, parts) in keys.deferred.into_iter().enumerate().filter(|(_, parts)| !parts.is_empty()) {
            let errors = self.key_errors(join, side, parts, &kept.concat());
            joined.operator = self.add(Operator::Union([joined.operator, errors]));
        }
        joined
    }

    /// Gives no rows of these `columns`, but an error for each pair in which one of a side's `parts` fails and no earlier
    /// condition is false. Such a row has no key, so it is tried with every row of the other side.
    fn key_errors(&mut self, join: &Join, side: usize, parts: Vec<Expr>, columns: &[ColumnId]) -> physical::OperatorId {
        let fails = Condition { expr: Expr::call(Function::Fails, parts), label: "the rows whose key fails".into() };
        let mut sides = join.sides.clone();
        sides[side] = sides[side].clone().filtered([&fails]);
        let read = read_by(&join.on);
        let kept = sides.each_ref().map(|side| side.among(&read));
        let label = "to report the errors in its key";
        let keyed = [0, 1].map(|side| self.keyed(&sides[side], &[], &as_exprs(&kept[side]), label));
        let unknown = kept.concat().into_iter().map(|column| (column, Offset::UNKNOWN));
        let mut pairs = Stage::new(sides[0].operator, unknown).filtered(&join.on);
        let reach = join.bounds.each_ref().map(|bounds| span_of(bounds.gap.max(0)));
        let operator = physical::Join {
            sides: keyed,
            has_distinct_right: false,
            reach,
            filter: pairs.filter(),
            label: label.into(),
        };
        pairs.operator = self.add(Operator::Join(Box::new(operator)));
        self.project(&pairs, &vec![Expr::NULL; columns.len()], "take the key")
    }
}
