//! Every column of a logical plan has a number of its own. So a subquery can read the columns of the queries around it,
//! and a condition can move past a join, with no renumbering.

use itertools::Itertools;

use crate::data::Type;
use crate::sql::expr::Expr;

/// Ties between rows are broken by their columns in the order of these numbers.
pub(crate) type ColumnId = usize;

/// Each column's name, and its type where the binder had one at hand. They serve `explain` and the schemas of state.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ColumnNames(Vec<(String, Option<Type>)>);

impl ColumnNames {
    pub fn add(&mut self, name: impl Into<String>, of_type: Option<Type>) -> ColumnId {
        self.0.push((name.into(), of_type));
        self.0.len() - 1
    }

    pub fn name(&self, column: ColumnId) -> &str {
        &self.0[column].0
    }

    pub fn show(&self, expr: &Expr) -> String {
        expr.show(&|column| self.name(column).to_owned())
    }

    pub fn show_all<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> String {
        exprs.into_iter().map(|expr| self.show(expr)).join(", ")
    }

    /// Describes a row of these expressions, with the types of those that are columns.
    pub fn schema(&self, exprs: &[Expr]) -> String {
        let field = |expr: &Expr| match expr {
            &Expr::Column(column) if let Some(of_type) = self.0[column].1 => format!("{} {of_type}", self.name(column)),
            _ => self.show(expr),
        };
        format!("({})", exprs.iter().map(field).join(", "))
    }
}
