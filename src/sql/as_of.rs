//! FOR SYSTEM_TIME AS OF: joins each left row to the versions that were valid at a time of its own.

use itertools::Itertools;

use super::expr::{Columns, Expr};
use super::join::{Join, Kind};
use super::offset::{Offset, span_of};
use super::stage::{Stage, as_exprs, read_by};
use super::value::heap_bytes;
use super::{Row, Value};
use crate::model::{Span, Time};

impl Join {
    pub fn as_of(&self, time: &Expr, wanted: &Columns) -> Stage {
        let ([left, right], keys) = (&self.sides, self.keys());
        let needed = wanted | &read_by(&keys.others);
        let kept = [left.among(&needed), right.among(&needed)];
        let action = format!("take the key to join {}", keys.label);
        let rows = left.keyed(&keys.parts[0], &[as_exprs(&kept[0]), vec![time.clone()]].concat(), 0, &action);
        let versions = right.keyed(&keys.parts[1], &as_exprs(&kept[1]), keys.never_null, &action);

        let Offset { least, most, .. } = left.offset(time);
        let found = match left.offset(time).exact() {
            Some(0) => rows.versions_at(&versions, [Span::ZERO; 2], |_, start| start),
            // Versions that are kept waiting hold nothing back, as rows that are moved earlier would.
            Some(before @ 1..) => rows.versions_at(&versions.shift(before), [Span::ZERO; 2], |_, start| start),
            _ => {
                let before = if rows.facts().timeless { 0 } else { most.max(0) };
                rows.versions_at(&versions, [span_of(before), span_of((-least).max(0))], |row, start| {
                    row.last().and_then(Value::integer).map_or(start, |ticks| Time::new(ticks.min(i64::MAX - 1)))
                })
            }
        };

        let unknown = kept[1].iter().map(|&column| (column, Offset::UNKNOWN));
        let columns = left.delayed(&kept[0], 0, 0).into_iter().chain(unknown).collect_vec();
        let filter = Stage::new(left.stream.clone(), columns.clone()).require(keys.others).filter();
        let (width, pads, place) = (columns.len(), self.kind == Kind::Left, keys.label.clone());
        let pairs = found.try_flat_map(move |(_, (mut row, versions))| {
            let mut pairs: Vec<Row> = Vec::new();
            let has_time = row.pop().is_some_and(|time| !time.is_null());
            for pair in versions.iter().filter(|_| has_time).map(|version| [row.as_slice(), version].concat()) {
                let holds =
                    filter.holds(&pair, Time::NEG_INFINITY).map_err(|why| format!("{why}, in the join {place}"))?;
                pairs.extend(holds.then_some(pair));
            }
            if pads && pairs.is_empty() {
                row.resize(width, Value::Null);
                pairs.push(row);
            }
            Ok::<_, String>(pairs)
        });
        let pairs = pairs.assuming(|facts| (facts.heap_bytes, facts.key_heap_bytes) = (heap_bytes(width), 0));
        Stage::new(pairs.labelled(format!("join {}", keys.label)), columns)
    }
}
