//! Binds what DEFINE and MEASURES read of a match's rows.
//!
//! They end up as expressions over the latest row, then what PREV reads of those before it, then the registers.

use std::collections::BTreeMap;

use itertools::Itertools;
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, Spanned};

use super::calls::scalar_arguments;
use super::expression::{Binder, Name};
use super::over::count_of_rows;
use crate::data::Type;
use crate::sql::error::{Result, SqlError};
use crate::sql::expr::aggregates::{AGGREGATES, Function};
use crate::sql::expr::pattern::{Keeps, Lag, Register};
use crate::sql::expr::typing::Typed;
use crate::sql::expr::{AggregateCall, Expr, RowAggregate, columns_of};
use crate::sql::parse::simple_name;

/// Each PREV may add a value to a row, so the registers are numbered from here until all are known.
const FIRST_REGISTER: usize = usize::MAX / 2;
/// The columns that names stand for are numbered from here, until they are replaced by those of a row.
const FIRST_NAME: usize = usize::MAX / 4;
const MAX_OFFSET: i64 = 10_000;

pub(super) fn with_registers_at(first: usize, expr: &Expr) -> Expr {
    expr.rewrite(&mut |part| match part {
        Expr::Column(column) => column.checked_sub(FIRST_REGISTER).map(|register| Expr::Column(first + register)),
        _ => None,
    })
}

#[derive(Default)]
pub(super) struct Navigation {
    /// For each column that a name stands for: its variable, and how to read it from a row.
    of_rows: BTreeMap<usize, (Option<usize>, Expr)>,
    width: usize,
    time: Option<Typed>,
    pub registers: Vec<Register>,
    pub lags: Vec<Lag>,
}

impl Navigation {
    /// With the names of `scope` as each variable has them, and as the whole match does.
    pub fn new(
        variables: &[String],
        scope: &[Name],
        width: usize,
        (time, of_type): (&Expr, Type),
    ) -> (Self, Vec<Name>) {
        let mut navigation = Navigation { width, ..Navigation::default() };
        let mut names = Vec::new();
        for known in scope.iter().filter(|known| known.unqualified) {
            for (variable, table) in
                variables.iter().enumerate().map(|(index, name)| (Some(index), Some(name))).chain([(None, None)])
            {
                let value = Typed { expr: navigation.column(variable, known.value.expr.clone()), ..known.value };
                names.push(Name { table: table.cloned(), value, unqualified: table.is_none(), ..known.clone() });
            }
        }
        navigation.time = Some(Typed { expr: navigation.column(None, time.clone()), of_type });
        (navigation, names)
    }

    fn column(&mut self, variable: Option<usize>, of_row: Expr) -> Expr {
        let column = FIRST_NAME + self.of_rows.len();
        self.of_rows.insert(column, (variable, of_row));
        Expr::Column(column)
    }

    fn register(&mut self, variable: Option<usize>, argument: Expr, keeps: Keeps) -> Expr {
        let is_same = |own: &Register| (own.variable, &own.argument, &own.keeps) == (variable, &argument, &keeps);
        let index = self.registers.iter().position(is_same).unwrap_or(self.registers.len());
        if index == self.registers.len() {
            self.registers.push(Register { variable, argument, keeps });
        }
        Expr::Column(FIRST_REGISTER + index)
    }

    /// The one variable whose rows a call's argument reads, and how it reads one.
    fn of_one_row(&self, argument: &Expr, call: &ast::Function) -> Result<(Option<usize>, Expr)> {
        let read: Option<Vec<_>> =
            columns_of([argument]).iter().map(|column| Some(self.of_rows.get(column)?.0)).collect();
        let Some(variable) = read.filter(|read| read.iter().all_equal()).map(|read| read.first().copied().flatten())
        else {
            return Err(SqlError::new(
                call.name.span(),
                format!("{} must read one variable's rows, one at a time", call.name),
            )
            .help("name the same variable in all its columns, and put no FIRST, LAST or aggregate within it"));
        };
        let of_row =
            |part: &Expr| if let Expr::Column(column) = part { Some(self.of_rows[column].1.clone()) } else { None };
        Ok((variable, argument.rewrite(&mut |part| of_row(part))))
    }
}

impl Binder<'_, '_> {
    fn navigator(&mut self) -> &mut Navigation {
        self.navigation.get_or_insert_default()
    }

    /// A whole condition or measure. `A.x` is `LAST(A.x)`, which for the variable being defined is the latest row.
    pub(super) fn navigated(&mut self, expr: &Expr, defined: Option<usize>) -> Expr {
        let navigation = self.navigator();
        expr.rewrite(&mut |part| {
            let Expr::Column(column) = part else { return None };
            let (variable, of_row) = navigation.of_rows.get(column)?.clone();
            let is_latest = variable.is_none() || variable == defined;
            if let (None, Expr::Column(place)) = (variable, &of_row)
                && let Some(lag) = place.checked_sub(navigation.width).map(|lag| &mut navigation.lags[lag])
            {
                // It is read only when that variable is tried.
                lag.variable = defined;
            }
            Some(if is_latest { of_row } else { navigation.register(variable, of_row, Keeps::Last(0)) })
        })
    }

    /// `None` if the function has no meaning of its own in a pattern.
    pub(super) fn navigate(&mut self, name: &str, call: &ast::Function) -> Result<Option<Typed>> {
        let span = call.name.span();
        if let Some(&(_, function)) = AGGREGATES.iter().find(|(known, _)| *known == name) {
            return self.total(name, function, call).map(Some);
        }
        let (value, offset) = match name {
            "MATCH_ROWTIME" if scalar_arguments(call)?.is_empty() => return Ok(self.navigator().time.clone()),
            "NEXT" | "CLASSIFIER" | "MATCH_NUMBER" | "MATCH_PROCTIME" => return Err(SqlError::unsupported(span, name)),
            "FIRST" | "LAST" | "PREV" => match scalar_arguments(call)?[..] {
                [value] => (value, i64::from(name == "PREV")),
                [value, offset] => (value, count_of_rows(offset)?),
                _ => {
                    let help = format!("write {name}(A.x) or {name}(A.x, offset)");
                    return Err(SqlError::new(span, format!("wrong arguments to {name}")).help(help));
                }
            },
            _ => return Ok(None),
        };
        if offset > MAX_OFFSET {
            return Err(
                SqlError::new(span, format!("{name} reaches at most {MAX_OFFSET} rows")).help("lower the offset")
            );
        }
        let (Typed { expr, of_type }, offset, navigation) = (self.bind(value)?, offset as usize, self.navigator());
        let (variable, argument) = navigation.of_one_row(&expr, call)?;
        let expr = match name {
            "FIRST" => navigation.register(variable, argument, Keeps::First(offset)),
            "LAST" => navigation.register(variable, argument, Keeps::Last(offset)),
            _ if offset == 0 => expr,
            _ => {
                navigation.lags.push(Lag { variable, rows: offset, argument });
                navigation.column(variable, Expr::Column(navigation.width + navigation.lags.len() - 1))
            }
        };
        Ok(Some(Typed { expr, of_type }))
    }

    fn total(&mut self, name: &str, function: Function, call: &ast::Function) -> Result<Typed> {
        let counted = match &call.args {
            ast::FunctionArguments::List(list) if name == "COUNT" && call.filter.is_none() => {
                list.args.iter().exactly_one().ok()
            }
            _ => None,
        };
        let (variable, bound) = match (counted, AggregateCall::of_rows()) {
            (Some(FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table))), Some(of_rows)) => {
                let any = self.of_table(simple_name(table)?)?[0].value.expr.clone();
                (self.navigator().of_one_row(&any, call)?.0, of_rows)
            }
            _ => {
                let mut bound = self.aggregate_call(name, function, call)?;
                let (variable, argument) = self.navigator().of_one_row(&bound.argument, call)?;
                bound.argument = argument;
                (variable, bound)
            }
        };
        let argument = bound.argument.clone();
        let of_type = bound.result;
        let keeps = Keeps::Total(RowAggregate::new(vec![bound], 0));
        Ok(Typed { expr: self.navigator().register(variable, argument, keeps), of_type })
    }
}
