//! UNION, EXCEPT, INTERSECT and VALUES.

use itertools::Itertools;
use sqlparser::ast::{self, SetOperator, SetQuantifier, Spanned};
use sqlparser::tokenizer::Span;

use super::bind::Binder;
use super::error::{Result, SqlError};
use super::expr::{Expr, evaluate_all};
use super::offset::{Offset, ticks_of};
use super::relation::{Column, Relation};
use super::stage::Stage;
use super::typing::{Typed, common_type, mismatch, unify};
use super::value::heap_bytes;
use super::{Row, Type};
use crate::model::Time;
use crate::stream::{SetOperation, Stream};

impl Relation {
    /// With its columns cast to these types.
    pub fn cast_to(&self, types: impl IntoIterator<Item = Type>, action: &str) -> Relation {
        let (stage, columns) = (Stage::of(self, 0), self.columns.iter().zip(types).enumerate());
        let cast = columns.map(|(index, (column, to))| {
            let expr = Typed { expr: Expr::Column(index), of_type: column.of_type }.into_type(to);
            (Column::new(&column.name, to, stage.offset(&expr)), expr)
        });
        let (columns, exprs): (_, Vec<Expr>) = cast.unzip();
        Relation::new(stage.rows(&exprs, action), columns)
    }
}

/// `place` is the right side's text.
pub(super) fn combine(
    sides: [Relation; 2],
    operator: SetOperator,
    quantifier: SetQuantifier,
    place: &ast::SetExpr,
) -> Result<Relation> {
    let is_all = match quantifier {
        SetQuantifier::All => true,
        SetQuantifier::Distinct | SetQuantifier::None => false,
        _ => return Err(SqlError::unsupported(place.span(), &format!("{operator} {quantifier}"))),
    };
    let [left, right] = sides.each_ref().map(|side| &side.columns);
    if left.len() != right.len() {
        let message = format!("this side of {operator} has {} columns, and the other {}", right.len(), left.len());
        return Err(SqlError::new(place.span(), message).help("select the same number of columns on both"));
    }
    let common = |(a, b): (&Column, &Column)| {
        common_type(a.of_type, b.of_type).ok_or_else(|| {
            let message =
                format!("`{}` is {} on this side of {operator}, and {} on the other", a.name, b.of_type, a.of_type);
            SqlError::new(place.span(), message).help("CAST one of them")
        })
    };
    let types: Vec<Type> = left.iter().zip(right).map(common).try_collect()?;
    let [left, right] =
        sides.map(|side| side.cast_to(types.iter().copied(), &format!("CAST to the types of the {operator}")));
    let columns =
        left.columns.iter().zip(&right.columns).map(|(a, b)| Column { offset: a.offset.hull(b.offset), ..a.clone() });
    let both = Relation::new(left.stream.union(&right.stream), columns.collect());
    let stream = match operator {
        SetOperator::Union if is_all => return Ok(both),
        SetOperator::Union => both.by_row().distinct(),
        SetOperator::Intersect => left.stream.combined(&right.stream, both.spread(), SetOperation::Intersect, is_all),
        SetOperator::Except | SetOperator::Minus => {
            left.stream.combined(&right.stream, both.spread(), SetOperation::Except, is_all)
        }
    };
    let longest_life = ticks_of(both.stream.facts().longest_life());
    Ok(both.recut(stream, longest_life))
}

pub(super) fn span_of_row(row: &ast::Parens<Vec<ast::Expr>>) -> Span {
    row.opening_token.0.span.union(&row.closing_token.0.span)
}

pub(super) fn check_width(values: &ast::Values, width: usize) -> Result<()> {
    values.rows.iter().find(|row| row.content.len() != width).map_or(Ok(()), |row| {
        Err(SqlError::new(span_of_row(row), format!("this row has {} values, not {width}", row.content.len()))
            .help("give each column one"))
    })
}

/// A static table.
pub(super) fn values(values: &ast::Values) -> Result<Relation> {
    let width = values.rows.first().map_or(0, |row| row.content.len());
    check_width(values, width)?;
    let (mut rows, mut columns) = (vec![Row::with_capacity(width); values.rows.len()], Vec::new());
    for index in 0..width {
        let bound = values.rows.iter().map(|row| Binder::new(&[]).bind(&row.content[index])).try_collect()?;
        let wrong = |why: String| mismatch(values.span(), format!("in column {} of VALUES, {why}", index + 1));
        let (exprs, of_type) = unify(bound).map_err(wrong)?;
        let constants = evaluate_all(&exprs, &[], Time::NEG_INFINITY).map_err(wrong)?;
        rows.iter_mut().zip(constants).for_each(|(row, value)| row.push(value));
        columns.push(Column::new(&format!("EXPR${index}"), of_type, Offset::UNKNOWN));
    }
    let stream = Stream::constant(rows).assuming(|facts| facts.heap_bytes = heap_bytes(width)).labelled("VALUES");
    Ok(Relation::new(stream, columns))
}
