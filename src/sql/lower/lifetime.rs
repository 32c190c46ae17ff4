//! The changes of lifetime, and the proofs of how far back they reach.

use super::offset::{FAR, Offset};
use super::{Lowering, Rows};
use crate::model::Span;
use crate::sql::error::{Result, SqlError};
use crate::sql::expr::{Expr, Linear};
use crate::sql::plan::logical::{self, Read};
use crate::sql::plan::physical::{Lifetime, NewLifetime, Operator, OperatorId};

impl Lowering<'_> {
    fn changed(&mut self, input: OperatorId, change: Lifetime) -> OperatorId {
        self.add(Operator::Lifetime { input, change })
    }

    pub(super) fn lifetime(&mut self, input: &Read, change: &logical::Lifetime) -> Result<Rows> {
        let rows = self.relations[input.relation].clone();
        let change = match change.clone() {
            logical::Lifetime::ForWindows(origin) if !self.reads_inserts(origin, rows.operator) => return Ok(rows),
            logical::Lifetime::Inserts | logical::Lifetime::ForWindows(_) => Lifetime::Inserts,
            logical::Lifetime::Moving { length, label, place } => {
                self.refuse_static(&rows, place)?;
                Lifetime::Moving { length, label }
            }
            logical::Lifetime::Slice { from, until, label } => {
                let sliced = self.changed(rows.operator, Lifetime::Slice { from, until, label });
                return Ok(rows.recut(sliced, if from.is_finite() { FAR } else { 0 }));
            }
            logical::Lifetime::Deletes => {
                let mut offsets = vec![Offset::UNKNOWN; rows.offsets.len() + 1];
                offsets.push(Offset::START);
                return Ok(Rows::new(self.changed(rows.operator, Lifetime::Deletes { keeps_endless: false }), offsets));
            }
            logical::Lifetime::Alter { new_start, duration, end, label, place } => {
                let columns = Vec::from_iter(input.all_columns().chain([end]));
                let by_position =
                    |expr: Expr| expr.renumbered(|column| columns.iter().take_while(|&&own| own != column).count());
                return self.alter_lifetime(&rows, by_position(new_start), by_position(duration), label, place);
            }
        };
        Ok(Rows::new(self.changed(rows.operator, change), rows.offsets))
    }

    /// The expressions read a row that is followed by its start and its end.
    fn alter_lifetime(
        &mut self,
        rows: &Rows,
        new_start: Expr,
        duration: Expr,
        label: String,
        place: sqlparser::tokenizer::Span,
    ) -> Result<Rows> {
        let width = rows.offsets.len();
        let linear = |expr: &Expr| {
            expr.linear(&|index| match rows.offsets.get(index) {
                Some(offset) => Linear::before_start(offset.exact()?),
                None => Some(Linear { start: (index == width).into(), end: (index > width).into(), constant: 0 }),
            })
        };
        // How far past the old start, or the old end, something is, if that is a constant.
        let past = |linear: Option<Linear>, start: i64, end: i64| {
            linear.filter(|linear| (linear.start, linear.end) == (start, end)).map(|linear| Span::new(linear.constant))
        };
        let past_start = past(linear(&new_start), 1, 0);
        let past_end = past(linear(&new_start), 0, 1);
        let new_end = linear(&new_start).zip(linear(&duration)).and_then(|(start, length)| start.plus(length, 1));
        let end_past_end = past(new_end, 0, 1);
        let reads_end = [&new_start, &duration].iter().any(|expr| expr.any(|part| *part == Expr::Column(width + 1)));

        let moved = |offset: &Offset| match past_start.and_then(Span::ticks) {
            Some(by) => offset.delayed(by.into(), by.into()),
            None => Offset::UNKNOWN,
        };
        let offsets = rows.offsets.iter().map(moved).collect();
        if let (Some(start_by), Some(end_by)) = (past_start, end_past_end) {
            return Ok(Rows::new(
                self.changed(rows.operator, Lifetime::ShiftEach { start_by, end_by, label }),
                offsets,
            ));
        }
        if past_start.is_some() {
            self.refuse_static(rows, place)?;
        }
        let (noting, reach) = if reads_end {
            (Lifetime::Deletes { keeps_endless: past_end.is_none() }, past_end.map_or(Span::ZERO, |by| -by))
        } else if self.facts(rows.operator).timeless {
            (Lifetime::NoteStart, Span::ZERO)
        } else {
            (Lifetime::NoteStart, past_start.map_or(Span::INFINITY, |by| -by))
        };
        let noted = self.changed(rows.operator, noting);
        let lifetime = NewLifetime { width, new_start, duration, follows_start: past_start.is_some(), reads_end };
        Ok(Rows::new(self.changed(noted, Lifetime::Computed { lifetime, reach, label }), offsets))
    }

    /// A lifetime counted from −∞ is over at once, so every row would vanish.
    fn refuse_static(&self, rows: &Rows, place: sqlparser::tokenizer::Span) -> Result<()> {
        if !self.facts(rows.operator).timeless {
            return Ok(());
        }
        Err(SqlError::new(place, "a static table has no starts for a lifetime to count from")
            .help("name its time column with 'valid.start' or a WATERMARK"))
    }
}
