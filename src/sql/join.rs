//! Lowers a tree of joins, in the order written.
//!
//! Each condition is applied as early as its columns and the joins above them allow, and an equality between
//! the two sides of a join becomes its key. Every other kind of join is an inner one, and a reduction that
//! asks which rows it matched.

use std::rc::Rc;

use itertools::Itertools;
use sqlparser::tokenizer::Span;

use super::Revision;
use super::bounds::Bounds;
use super::expr::{Columns, EQUALS, Expr, Function, columns_of, new_columns};
use super::offset::{FAR, Offset, span_of, ticks_of};
use super::stage::{Condition, Stage, as_exprs, label, read_by};
use crate::model::Time;
use crate::operators::join::Reach;

#[derive(Clone)]
pub(super) enum Tree {
    Leaf(Rc<Stage>),
    /// The same rows, with their start as one more column.
    Started(Rc<Tree>, usize),
    Join(Rc<Tree>, Rc<Attachment>),
}

/// The right side of a join, and how it is joined.
#[derive(Clone)]
pub(super) struct Attachment {
    pub kind: Kind,
    pub rows: Tree,
    pub on: Vec<Condition>,
    /// For a join to versions, the time of the left row at which they are valid.
    pub as_of: Option<Expr>,
    pub span: Span,
    pub revision: Revision,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Inner,
    Left,
    Full,
    Semi,
    Anti,
    /// A left join that fetches a subquery's value, and so never waits for a partner.
    Lookup,
}

impl Tree {
    pub fn of(stage: Stage) -> Tree {
        Tree::Leaf(Rc::new(stage))
    }

    pub fn join(self, kind: Kind, rows: Tree, on: Vec<Condition>) -> Tree {
        self.attach(Attachment { kind, rows, on, as_of: None, span: Span::empty(), revision: Revision::Current })
    }

    pub fn attach(self, attachment: Attachment) -> Tree {
        Tree::Join(Rc::new(self), Rc::new(attachment))
    }

    pub fn columns(&self) -> Columns {
        let (mut columns, mut to_visit) = (Columns::new(), vec![self]);
        while let Some(tree) = to_visit.pop() {
            match tree {
                Tree::Leaf(stage) => columns.extend(stage.layout.keys()),
                Tree::Started(rows, start) => {
                    columns.insert(*start);
                    to_visit.push(rows);
                }
                Tree::Join(left, right) => to_visit.extend([left, &right.rows]),
            }
        }
        columns
    }

    /// The rows that pass `conditions`, with at least the `wanted` columns.
    pub fn lower(&self, mut conditions: Vec<Condition>, wanted: &Columns) -> Stage {
        let (left, Attachment { kind, rows: right, on, as_of, revision, .. }) = match self {
            Tree::Leaf(stage) => return Stage::clone(stage).require(conditions),
            Tree::Started(rows, start) => {
                let below = take_within(&mut conditions, rows);
                return rows.lower(below, &(wanted | &read_by(&conditions))).with_start(*start).require(conditions);
            }
            Tree::Join(left, right) => (left, &**right),
        };
        let mut on = on.clone();
        if *kind == Kind::Inner {
            on.append(&mut conditions);
        }
        let (to_left, to_right) = match kind {
            Kind::Full => (Vec::new(), Vec::new()),
            Kind::Inner => (take_within(&mut on, left), take_within(&mut on, right)),
            _ => (take_within(&mut conditions, left), take_within(&mut on, right)),
        };
        let wanted = wanted | &read_by(&conditions);
        let needed = &(&wanted | &read_by(&on)) | &columns_of(as_of);
        let mut join = Join::new(*kind, *revision, left.lower(to_left, &needed), right.lower(to_right, &needed), on);
        match as_of {
            Some(time) if !join.sides[1].stream.facts().timeless => join.as_of(time, &wanted),
            // A static table has one version, which is valid at any time that is not NULL.
            time => {
                let is_known = |time: &Expr| Expr::call(Function::Not, vec![time.is_null()]);
                join.on.extend(time.iter().map(|time| Condition { expr: is_known(time), label: "a time".into() }));
                join.lower(&wanted)
            }
        }
        .require(conditions)
    }
}

fn take_within(conditions: &mut Vec<Condition>, tree: &Tree) -> Vec<Condition> {
    let columns = tree.columns();
    conditions.extract_if(.., |condition| columns_of([&condition.expr]).is_subset(&columns)).collect()
}

/// Each pair of things here is the left side's, and the right's.
pub(super) struct Join {
    pub kind: Kind,
    revision: Revision,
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
}

impl Join {
    fn new(kind: Kind, revision: Revision, left: Stage, right: Stage, on: Vec<Condition>) -> Join {
        Join {
            kind,
            revision,
            bounds: [Bounds::new(&left, &right, &on), Bounds::new(&right, &left, &on)],
            sides: [left, right],
            on,
        }
    }

    fn lower(mut self, wanted: &Columns) -> Stage {
        let preserved = match self.kind {
            Kind::Inner => return self.pairs(wanted),
            Kind::Full => 0..2,
            _ => 0..1,
        };
        // A row with its start tells which events a pair is of, and bounds when their partners start.
        let (needed, mut kept) = (wanted | &read_by(&self.on), wanted.clone());
        for side in &mut self.sides[preserved.clone()] {
            let start = new_columns(1);
            let columns = [side.among(&needed), vec![start]].concat();
            *side = side.clone().with_start(start).narrowed(&columns, "note the start");
            kept.extend(columns);
        }
        let pairs = self.pairs(&kept);
        let pairs = pairs.narrowed(&pairs.among(&kept), "take the pairs");
        if let Kind::Semi | Kind::Anti = self.kind {
            return self.by_partners(0, &pairs);
        }
        let columns = pairs.among(wanted);
        let mut stream = pairs.rows(&as_exprs(&columns), "take the columns");
        let mut offsets = Vec::from_iter(columns.iter().map(|&column| (column, Offset::UNKNOWN)));
        for side in preserved {
            let lone = self.by_partners(side, &pairs);
            let padded =
                as_exprs(&columns).into_iter().map(|column| if lone.covers(&column) { column } else { Expr::NULL });
            stream = stream.union(&lone.rows(&padded.collect_vec(), "pad with NULLs"));
            if self.kind != Kind::Full {
                offsets = lone.delayed(&columns, 0, 0);
            }
        }
        Stage::new(stream, offsets)
    }

    /// The rows of one side while they have no partner or, for a semi join, while they have one.
    fn by_partners(&self, side: usize, pairs: &Stage) -> Stage {
        let (rows, bounds) = (&self.sides[side], &self.bounds[side]);
        let columns = rows.layout.keys().copied().collect_vec();
        let (matches, reach) = (pairs.rows(&as_exprs(&columns), "take the rows that are matched"), bounds.gap.max(0));
        let stream = match (self.kind, bounds.deadline(rows)) {
            (Kind::Semi, _) => rows.stream.matched(&matches, span_of(reach)),
            (Kind::Lookup, _) | (_, None) => rows.stream.unmatched(&matches, span_of(reach)),
            (_, Some(deadline)) if self.revision == Revision::Format1 => {
                rows.stream.unmatched_if_lasting(&matches, bounds.are_firm(), deadline)
            }
            (_, Some(deadline)) => rows.stream.unmatched_from(&matches, span_of(reach), bounds.are_firm(), deadline),
        };
        // A result starts when its row or a partner starts, or ends.
        let longest_life = ticks_of(rows.stream.facts().of_union(matches.facts()).longest_life());
        Stage::new(stream, rows.delayed(&columns, 0, reach + longest_life))
    }

    pub fn keys(&self) -> Keys {
        let (mut keys, mut labels, mut others) = ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
        let mut never_null = 0;
        for condition in &self.on {
            let Some((parts, matches_null)) = self.as_key(&condition.expr) else {
                others.push(condition.clone());
                continue;
            };
            keys.iter_mut().zip(parts).for_each(|(keys, part)| keys.insert(never_null, part.clone()));
            never_null += usize::from(!matches_null);
            labels.push(&condition.label);
        }
        let on =
            if labels.is_empty() { "every pair".into() } else { format!("on {}", label(labels.iter().join(" AND "))) };
        Keys { parts: keys, never_null, label: on, others }
    }

    fn pairs(&self, wanted: &Columns) -> Stage {
        let Keys { parts: keys, never_null, label: on, others } = self.keys();
        let needed = wanted | &read_by(&others);
        let kept = self.sides.each_ref().map(|side| side.among(&needed));
        let action = format!("take the key to join {on}");
        let [left, mut right] =
            [0, 1].map(|side| self.sides[side].keyed(&keys[side], &as_exprs(&kept[side]), never_null, &action));
        let gaps = self.bounds.each_ref().map(|bounds| bounds.gap);
        // Where only being matched counts, one partner does as well as many.
        if matches!(self.kind, Kind::Semi | Kind::Anti)
            && kept[1].is_empty()
            && (gaps[0] == FAR || right.facts().has_panes())
        {
            right = right.distinct();
        }

        // A pair starts with the later of its rows.
        let delayed = |side: usize| self.sides[side].delayed(&kept[side], (-gaps[1 - side]).max(0), gaps[side].max(0));
        let mut joined = Stage::new(self.sides[0].stream.clone(), [delayed(0), delayed(1)].concat()).require(others);
        // The join tries the conditions too, so that it does not spell out every pair of a theta join.
        // It lets through those that fail to compute, for the next operator to report.
        let (filter, [from_left, from_right]) = (joined.filter(), gaps.map(|gap| span_of(gap.max(0))));
        joined.stream = left
            .join_within(&right, Reach { from_left, from_right }, move |_, left, right| {
                Some([left.as_slice(), right].concat()).filter(|row| filter.holds(row, Time::NEG_INFINITY) != Ok(false))
            })
            .labelled(on);
        joined
    }

    /// The two sides of an equality between the join's sides, and whether NULL equals NULL in it.
    fn as_key<'e>(&self, condition: &'e Expr) -> Option<([&'e Expr; 2], bool)> {
        let Expr::Call(function @ (EQUALS | Function::Same), operands) = condition else { return None };
        let mut orders = [[&operands[0], &operands[1]], [&operands[1], &operands[0]]].into_iter();
        let parts = orders.find(|[left, right]| self.sides[0].covers(left) && self.sides[1].covers(right))?;
        Some((parts, *function == Function::Same))
    }
}
