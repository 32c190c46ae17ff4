//! Streaming SQL. [`Query`] compiles a script, and [`job`](crate::job) runs it.

// SQL, lowered onto the same operators as the Rust API.
//
// Take `SELECT k, SUM(v) FROM LIFETIME(TABLE t, 5) WHERE v > 0 GROUP BY k`:
//
// 1. [`parse`] cuts the script into statements, and [`table`] reads `t`'s declaration.
// 2. [`planner`] walks the query. [`from`] gathers what it reads, for which [`lifetime`] turns the
//    table function into an `alter_lifetime`.
// 3. [`select`] has [`bind`] type `v > 0`, `k` and `SUM(v)` into [`expr`]essions over numbered columns.
// 4. [`selection`] lowers the clauses in turn. [`group`] asks [`stage`] for one `flat_map` that filters and
//    splits each row into `(k, v)`, and follows it with a `reduce` by [`aggregates`].

mod aggregates;
mod as_of;
mod bind;
mod bounds;
mod calendar;
mod calls;
mod cast;
mod connector;
mod dialect;
mod error;
mod expr;
mod frames;
mod from;
mod functions;
mod group;
mod insert;
mod join;
mod key_windows;
mod lifetime;
mod literal;
mod matching;
mod offset;
mod options;
mod order;
mod ordering;
mod over;
mod parse;
mod plan;
mod planner;
mod query;
mod rank;
mod relation;
mod select;
mod selection;
mod sets;
mod stage;
mod subquery;
mod supply;
mod table;
mod table_functions;
mod tokens;
mod typing;
mod windows;

pub(crate) use crate::data::{Duration, Row, Scale, Type, Value};
use crate::data::{decimal, time, value};
use crate::stream::Revision;
#[cfg(feature = "kafka")]
pub(crate) use connector::Startup;
pub(crate) use connector::{Connector, Route};
pub(crate) use dialect::{Dialect, Format, Layout, format_of};
pub(crate) use error::{SqlError, nearest, suggestion};
pub(crate) use options::SinkOptions;
pub(crate) use order::Direction;
pub(crate) use parse::{MAX_SCRIPT_BYTES, Script};
pub(crate) use plan::{Answer, Feed, Plan, unique_names};
pub use query::Query;
pub(crate) use query::{PlanOptions, schema_of};
pub(crate) use supply::Supply;
pub(crate) use table::{Table, TableColumn};
