//! What a join's conditions say about when a row's partners can start.

use super::offset::{FAR, Offset, Sum, is_near};
use super::stage::Stage;
use crate::sql::expr::Expr;
use crate::sql::plan::Condition;
use crate::sql::plan::physical::Deadline;

/// The limits on the partners of one side's rows.
pub(super) struct Bounds {
    bounds: Vec<Bound>,
    /// The most by which a partner starts after its row. It may be negative.
    pub gap: i128,
}

/// A partner's time, whose offset is `partner`, is at most the row's `terms` and `constant` added up.
struct Bound {
    terms: Vec<(i128, Expr)>,
    constant: i128,
    partner: Offset,
}

impl Bounds {
    /// Those of partners in a static table, which have all started before any row.
    pub const OF_STATIC_PARTNERS: Bounds = Bounds { bounds: Vec::new(), gap: 0 };

    pub fn new(rows: &Stage, partners: &Stage, on: &[Condition]) -> Bounds {
        let bound = |sum: Sum<'_>| {
            let (own, others): (Vec<_>, Vec<_>) = sum.terms.into_iter().partition(|(_, term)| rows.covers(term));
            let ([(1, time)], [_, ..]) = (&others[..], &own[..]) else { return None };
            let terms = own.into_iter().map(|(sign, term)| (-sign, term.clone())).collect();
            Some(Bound { terms, constant: -sum.constant, partner: partners.offset(time) })
        };
        let all = on.iter().flat_map(|condition| Sum::limited_by(&condition.expr)).filter_map(bound);
        let mut bounds: Vec<Bound> = all.filter(|bound| is_near(bound.partner.least)).collect();
        if bounds.iter().any(|bound| is_near(bound.partner.most)) {
            bounds.retain(|bound| is_near(bound.partner.most));
        }
        let gaps = bounds.iter().filter_map(|bound| match &bound.terms[..] {
            [(1, time)] => Some(bound.constant + bound.partner.most - rows.offset(time).least),
            _ => None,
        });
        Bounds { gap: gaps.filter(|&gap| is_near(gap)).min().unwrap_or(FAR), bounds }
    }

    /// The last instant at which the partner of a row of `rows` could start, if there is any bound.
    pub fn deadline(&self, rows: &Stage) -> Option<Deadline> {
        let sum = |bound: &Bound| {
            let offset = if is_near(bound.partner.most) { bound.partner.most } else { bound.partner.least };
            (bound.constant + offset, bound.terms.iter().map(|(sign, term)| (*sign, rows.local(term))).collect())
        };
        let is_firm = self.bounds.iter().any(|bound| is_near(bound.partner.most));
        (!self.bounds.is_empty()).then(|| Deadline { sums: self.bounds.iter().map(sum).collect(), is_firm })
    }
}
