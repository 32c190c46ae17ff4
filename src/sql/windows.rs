//! The time windows. Each adds a window's bounds to a row, and makes it valid from that window's last instant.

use std::cmp::Ordering;

use itertools::Itertools;
use sqlparser::ast::{self, Spanned};

use super::bind::Binder;
use super::calendar::Calendar;
use super::error::{Result, SqlError};
use super::expr::{Expr, Function, columns_of, instant_value, new_columns};
use super::join::{Kind, Tree};
use super::offset::{FAR, Offset};
use super::planner::Planner;
use super::relation::{Column, Origin, Relation};
use super::stage::{Condition, Stage, as_exprs, label};
use super::table_functions::Named;
use super::value::heap_bytes;
use super::{Row, Scale, Value};
use crate::model::{Grid, Hopping, Span, Time, Window};
use crate::stream::{Ends, Facts, Stream};

/// Rows that are about to be put in windows.
struct Timed {
    stream: Stream<Row>,
    columns: Vec<Column>,
    time: Expr,
    time_label: String,
    /// The most by which a row starts after its time, and so after its window's last instant.
    lateness: i128,
    /// Whether each row starts at its time.
    is_start: bool,
    scale: Scale,
}

/// A short call still counts in its hour; but a replaced version or a superseded aggregate must not count twice.
pub(super) fn as_windows_read(relation: Relation) -> Relation {
    match relation.origin {
        Origin::Table if !relation.stream.facts().is_endless() => {
            Relation::new(relation.stream.inserts(), relation.columns)
        }
        _ => relation,
    }
}

fn lateness(rows: &Stage, time: &Expr) -> i128 {
    if rows.stream.facts().timeless { 0 } else { rows.offset(time).most.max(0) }
}

impl Timed {
    /// What `windows` finds for a row's time. That gives `None` past the range of time.
    fn finder<T, F: Fn(Time) -> Option<T>>(
        &self,
        windows: F,
    ) -> impl Fn(&Row, Time) -> std::result::Result<T, String> + use<T, F> {
        let (time, name, scale) = (self.time.clone(), self.time_label.clone(), self.scale);
        move |row, start| {
            let instant = time.evaluate(row, start)?.integer().map(Time::new);
            let instant = instant.ok_or_else(|| format!("`{name}` is NULL, which is in no window"))?;
            windows(instant).ok_or_else(|| format!("the window of {} passes the range of time", scale.show(instant)))
        }
    }

    /// Gives each row the values of each window that `windows` finds for its time.
    fn with<I: IntoIterator<Item = [Value; 3]> + 'static>(
        &self,
        windows: impl Fn(Time) -> Option<I> + Send + Sync + 'static,
    ) -> Stream<Row> {
        let find = self.finder(windows);
        let rows = self.stream.flat_map_with_start(move |mut row: Row, start| {
            let all = find(&row, start)?;
            Ok(all.into_iter().with_position().map(move |(position, bounds)| {
                let mut wider = Row::with_capacity(row.len() + bounds.len());
                if position.is_last {
                    wider.append(&mut row)
                } else {
                    wider.extend_from_slice(&row)
                }
                wider.extend(bounds);
                wider
            }))
        });
        rows.labelled("add the window")
    }

    /// `start` is the offset of a window's start from its last instant.
    fn finish(&self, rows: &Stream<Row>, start: Offset, action: String) -> Relation {
        let width = self.columns.len();
        let stream = starting(rows, width + 3, move |row, own| own.max(time_at(row, width + 2))).labelled(action);
        let offsets = [start, Offset::between(-1, -1), Offset::START].map(|offset| offset.delayed(0, self.lateness));
        Relation::new(stream, with_window_columns(&self.columns, self.scale, offsets))
    }
}

pub(super) fn with_window_columns(own: &[Column], scale: Scale, offsets: [Offset; 3]) -> Vec<Column> {
    let mut columns = own.iter().map(|column| Column { offset: Offset::UNKNOWN, ..column.clone() }).collect_vec();
    for (name, offset) in ["window_start", "window_end", "window_time"].into_iter().zip(offsets) {
        // A window of a windowed table takes over these names.
        columns.iter_mut().filter(|column| column.name == name).for_each(|column| column.name.push('0'));
        columns.push(Column::new(name, scale.instant_type(), offset));
    }
    columns
}

/// The same rows from a later start, if they last until then.
fn starting(
    rows: &Stream<Row>,
    width: usize,
    start: impl Fn(&Row, Time) -> Time + Send + Sync + 'static,
) -> Stream<Row> {
    let facts = match rows.facts() {
        facts if facts.is_endless() => facts.of_lifetime_from_start(Ends::Never, Span::ZERO),
        facts => facts.without_key(),
    };
    rows.alter(Facts { heap_bytes: heap_bytes(width), ..facts }, move |row, own, end| (start(row, own), end))
}

fn bounds(window: Window) -> [Value; 3] {
    [window.start, window.end, window.last_instant()].map(instant_value)
}

fn time_at(row: &Row, column: usize) -> Time {
    row[column].integer().map_or(Time::NEG_INFINITY, Time::new)
}

impl Planner<'_> {
    fn timed(&self, (input, table): Named<'_>, column: &ast::Expr) -> Result<Timed> {
        let time = self.instant(&self.scope(&input, table, 0), column)?;
        let input = as_windows_read(input);
        let rows = Stage::of(&input, 0);
        let is_start = !input.stream.facts().timeless && rows.offset(&time) == Offset::START;
        let (lateness, time, Relation { stream, columns, .. }) = (lateness(&rows, &time), rows.local(&time), input);
        Ok(Timed { stream, columns, time, time_label: label(column), lateness, is_start, scale: self.scale })
    }

    fn window_offset(&self, offset: Option<&ast::Expr>) -> Result<i64> {
        offset.map_or(Ok(0), |offset| self.constant_duration(offset))
    }

    pub(super) fn tumble(
        &self,
        input: Named<'_>,
        time: &ast::Expr,
        size: &ast::Expr,
        offset: Option<&ast::Expr>,
    ) -> Result<Relation> {
        let (timed, ticks) = (self.timed(input, time)?, self.positive_duration(size)?);
        let grid = Grid::new(ticks, self.window_offset(offset)?);
        let window =
            move |instant: Time| Some(grid.window(instant)).filter(|own| own.start.is_finite() && own.end.is_finite());
        let bare = (timed.lateness == 0 && timed.stream.facts().is_endless()).then(|| {
            let (find, time, are_inserts) =
                (timed.finder(window), timed.time.clone(), timed.stream.facts().insert_only);
            let at_once = (timed.is_start && are_inserts).then(|| timed.stream.at_last_instants(timed.finder(window)));
            let checked = timed.stream.flat_map_with_start(move |row: Row, start| find(&row, start).map(|_| Some(row)));
            let last_instant = move |row: &Row, own: Time| {
                let instant = time.evaluate(row, own).ok().and_then(|value| value.integer());
                instant.map_or(own, |instant| grid.window(Time::new(instant)).last_instant())
            };
            starting(&checked.labelled("check the time"), timed.columns.len(), last_instant).or_faster(at_once)
        });
        let (rows, start) = (timed.with(move |instant| Some([bounds(window(instant)?)])), i128::from(ticks) - 1);
        let action = format!("tumble by {}", label(size));
        let origin = bare.map_or(Origin::Other, |bare| Origin::Tumbles { bare: bare.labelled(&action), size: ticks });
        Ok(Relation { origin, ..timed.finish(&rows, Offset::between(start, start), action) })
    }

    pub(super) fn hop(
        &self,
        input: Named<'_>,
        time: &ast::Expr,
        lengths: [&ast::Expr; 2],
        offset: Option<&ast::Expr>,
        is_cumulative: bool,
    ) -> Result<Relation> {
        let (timed, slide, size) =
            (self.timed(input, time)?, self.positive_duration(lengths[0])?, self.positive_duration(lengths[1])?);
        let hopping = Hopping::new(slide, size, self.window_offset(offset)?, is_cumulative);
        if is_cumulative && !hopping.is_even() {
            return Err(SqlError::new(lengths[1].span(), "the size of CUMULATE must be a multiple of its step")
                .help("change one of them"));
        }
        let copies = timed.with(move |instant| hopping.fits(instant).then(|| hopping.windows(instant).map(bounds)));
        let start = Offset::between(i128::from(if is_cumulative { slide } else { size }) - 1, i128::from(size) - 1);
        let action = format!(
            "{} by {} over {}",
            if is_cumulative { "cumulate" } else { "hop" },
            label(lengths[0]),
            label(lengths[1])
        );
        let relation = timed.finish(&copies.limiting_copies(hopping.overlap()), start, action);
        if timed.lateness > 0 || !timed.stream.facts().is_endless() {
            return Ok(relation);
        }
        // The first window's last instant rides in the row just as far as the change of lifetime.
        let first = move |instant: Time| [[Value::Null, Value::Null, instant_value(hopping.first_window(instant))]];
        let (once, width) =
            (timed.with(move |instant| hopping.fits(instant).then(|| first(instant))), timed.columns.len());
        let once = starting(&once, width + 3, move |row, _| time_at(row, width + 2)).labelled("from its first window");
        let once = once.map(move |mut row| {
            row[width + 2] = Value::Null;
            row
        });
        Ok(Relation { origin: Origin::Hops { once: once.labelled("leave the window open"), hopping }, ..relation })
    }

    pub(super) fn calendar(
        &self,
        input: Named<'_>,
        time: &ast::Expr,
        unit: &ast::Expr,
        zone: Option<&ast::Expr>,
    ) -> Result<Relation> {
        if self.scale != Scale::Timestamps {
            return Err(SqlError::new(time.span(), "CALENDAR needs timestamps, and the input's times are integers")
                .help("give the table a computed time, such as `ts AS TO_TIMESTAMP_LTZ(millis, 3)`"));
        }
        let text = |expr: &ast::Expr| match Binder::constant(expr, |value| Ok(value.expr)) {
            Ok(Value::String(text)) => Ok((text.to_string(), expr.span())),
            _ => Err(SqlError::new(expr.span(), "this must be a constant string")
                .help("write it like 'day', 'Europe/Berlin'")),
        };
        let (timed, calendar) = (self.timed(input, time)?, Calendar::new(text(unit)?, zone.map(text).transpose()?)?);
        let start = Offset { spread: 0, ..Offset::between(0, calendar.longest().into()) };
        let rows = timed.with(move |instant| Some([bounds(calendar.window(instant)?)]));
        Ok(timed.finish(&rows, start, format!("by the calendar's {}", label(unit))))
    }

    /// A row is in each of the `periods` that holds its time, and gains that one's other columns too.
    pub(super) fn windows_of(
        &self,
        input: Named<'_>,
        time: &ast::Expr,
        periods: Named<'_>,
        limits: [&ast::Expr; 2],
    ) -> Result<Relation> {
        let [own, other] = [&input, &periods].map(|(relation, _)| new_columns(relation.columns.len() + 1));
        let instant = self.instant(&self.scope(&input.0, input.1, own), time)?;
        let scope = self.scope(&periods.0, periods.1, other);
        let (from, until) = (self.instant(&scope, limits[0])?, self.instant(&scope, limits[1])?);
        let of_periods = (other..).zip(periods.0.columns.clone());
        let extra = of_periods
            .filter(|(number, column)| column.in_wildcard && ![&from, &until].contains(&&Expr::Column(*number)));
        let (numbers, columns): (Vec<usize>, _) = (own..).zip(input.0.columns.clone()).chain(extra).unzip();

        let before = |bound: &Expr, is_before: bool, text: &ast::Expr| Condition {
            expr: Expr::call(Function::Compare(Ordering::Less, is_before), vec![instant.clone(), bound.clone()]),
            label: format!("{} {} {}", label(time), if is_before { "<" } else { ">=" }, label(text)),
        };
        let on = vec![before(&from, false, limits[0]), before(&until, true, limits[1])];
        let [rows, periods] = [(input.0, own), (periods.0, other)]
            .map(|(side, first)| Tree::of(Stage::of(&as_windows_read(side), first)));
        let exprs = [as_exprs(&numbers), vec![from, until]].concat();
        let pairs = rows.join(Kind::Inner, periods, on).lower(Vec::new(), &columns_of(exprs.iter().chain([&instant])));
        let lateness = lateness(&pairs, &instant);
        let rows = pairs.rows(&exprs, "add the window").map(|mut row| {
            row.push(instant_value(time_at(&row, row.len() - 1) - Span::TICK));
            row
        });
        let timed = Timed {
            stream: rows.labelled("add its last instant"),
            columns,
            time: instant,
            time_label: label(time),
            lateness,
            is_start: false,
            scale: self.scale,
        };
        Ok(timed.finish(&timed.stream, Offset::between(0, FAR), "by the periods".into()))
    }
}
