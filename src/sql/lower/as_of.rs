//! FOR SYSTEM_TIME AS OF: joins each left row to the versions that were valid at a time of its own.

use itertools::Itertools;

use super::Lowering;
use super::join::Join;
use super::offset::{Offset, span_of};
use super::stage::{Stage, as_exprs};
use crate::sql::expr::{Columns, Expr};
use crate::sql::plan::logical::JoinKind;
use crate::sql::plan::physical::{AsOfJoin, Keyed, Operator, VersionTime};
use crate::sql::plan::read_by;

impl Lowering<'_> {
    pub(super) fn as_of_join(&mut self, join: &Join, time: &Expr, wanted: &Columns) -> Stage {
        let [left, right] = &join.sides;
        let keys = join.keys(self.settings.revision, false);
        let needed = wanted | &read_by(&keys.others);
        let kept = [left.among(&needed), right.among(&needed)];
        let action = format!("take the key to join {}", keys.label);
        let rows = self.keyed(left, &keys.parts[0], &[as_exprs(&kept[0]), vec![time.clone()]].concat(), &action);
        let versions = self.keyed(right, &keys.parts[1], &as_exprs(&kept[1]), &action);

        let offset = left.offset(time);
        let time = match offset.exact() {
            Some(before @ 0..) => VersionTime::BeforeStart(before),
            _ => {
                let before = if self.facts(left.operator).timeless { 0 } else { offset.most.max(0) };
                VersionTime::Within([span_of(before), span_of((-offset.least).max(0))])
            }
        };
        let unknown = kept[1].iter().map(|&column| (column, Offset::UNKNOWN));
        let columns = left.delayed(&kept[0], 0, 0).into_iter().chain(unknown).collect_vec();
        let operator = AsOfJoin {
            rows,
            versions: Keyed { never_null: keys.never_null, ..versions },
            time,
            filter: Stage::new(left.operator, columns.clone()).filtered(&keys.others).filter(),
            is_left: join.kind == JoinKind::Left,
            label: keys.label,
        };
        Stage::new(self.add(Operator::AsOfJoin(Box::new(operator))), columns)
    }
}
