//! Small questions about sqlparser's syntax trees.

use std::fmt::Display;

use sqlparser::ast::{self, BinaryOperator, Ident, Spanned};

use crate::sql::error::{Result, SqlError};

/// Those of `items` with the name, or failing that with the name in another case.
pub(crate) fn named<T>(items: impl Iterator<Item = T> + Clone, name: &str, name_of: impl Fn(&T) -> &str) -> Vec<T> {
    let exact: Vec<T> = items.clone().filter(|item| name_of(item) == name).collect();
    if exact.is_empty() { items.filter(|item| name_of(item).eq_ignore_ascii_case(name)).collect() } else { exact }
}

/// SQL's text, cut to a length that suits a line.
pub(crate) fn label(sql: impl Display) -> String {
    let text = sql.to_string();
    text.char_indices().nth(100).map_or(text.clone(), |(cut, _)| format!("{}…", &text[..cut]))
}

pub(crate) fn simple_name(name: &ast::ObjectName) -> Result<&Ident> {
    match name.0.as_slice() {
        [ast::ObjectNamePart::Identifier(name)] => Ok(name),
        _ => Err(SqlError::unsupported(name.span(), "a name with a catalog or a database").help("give the name alone")),
    }
}

/// The values in `(a, b)`, or the one value.
pub(crate) fn parts_of(expr: &ast::Expr) -> &[ast::Expr] {
    if let ast::Expr::Tuple(parts) = expr { parts } else { std::slice::from_ref(expr) }
}

/// The operands of a run of one operator, such as `a AND b AND c`, found without recursion.
pub(crate) fn chain<'e>(expr: &'e ast::Expr, operator: &BinaryOperator) -> Vec<&'e ast::Expr> {
    let mut operands = Vec::new();
    let mut to_visit = vec![expr];
    while let Some(expr) = to_visit.pop() {
        match expr {
            ast::Expr::BinaryOp { left, op, right } if op == operator => to_visit.extend([&**right, left]),
            ast::Expr::Nested(inner) => to_visit.push(inner),
            _ => operands.push(expr),
        }
    }
    operands
}
