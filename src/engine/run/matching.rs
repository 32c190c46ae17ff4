//! Matches the state in a checkpoint to the inputs and operators of a query, or says why it does not fit.

use std::collections::BTreeMap;

use crate::consistency::{Error, incompatible};
use crate::operators::Entries;
use crate::stream::graph::state_ids::{OperatorId, StateIds};

/// For each of the query's sources, the place of its state among the `count` that were saved. A constant needs none.
pub(super) fn match_inputs(
    own: &StateIds,
    saved: Option<&StateIds>,
    count: usize,
) -> Result<Vec<Option<usize>>, Error> {
    if count != saved.unwrap_or(own).inputs.len() {
        return Err(incompatible(format!("it is of {count} inputs")));
    }
    let Some(saved) = saved else { return Ok((0..count).map(Some).collect()) };
    let mut unclaimed: BTreeMap<&String, usize> =
        saved.inputs.iter().enumerate().filter_map(|(place, id)| Some((id.as_ref()?, place))).collect();
    let mut places = Vec::new();
    for id in &own.inputs {
        let claim =
            |id| unclaimed.remove(id).ok_or_else(|| incompatible(format!("it has no state for the input {id}")));
        places.push(id.as_ref().map(claim).transpose()?);
    }
    match unclaimed.first_key_value() {
        Some((id, _)) => Err(incompatible(format!("it has state for the input {id}, which the query does not read"))),
        None => Ok(places),
    }
}

/// Puts the saved `entries` in the order of the query's operators, which have these `names`.
pub(super) fn match_operators(
    own: &StateIds,
    names: &[String],
    saved: &StateIds,
    entries: Vec<Entries>,
) -> Result<Vec<Entries>, Error> {
    let mut unclaimed: BTreeMap<&String, (&String, Entries)> =
        saved.operators.iter().zip(entries).map(|(saved, entries)| (&saved.id, (&saved.schema, entries))).collect();
    let mut matched = Vec::new();
    for (OperatorId { id, schema }, name) in own.operators.iter().zip(names) {
        let Some((saved_schema, entries)) = unclaimed.remove(id) else {
            return Err(incompatible(format!("it has no state for the operator `{name}`, whose id is {id}")));
        };
        if saved_schema != schema {
            return Err(incompatible(format!(
                "the operator `{name}`, whose id is {id}, reads `{schema}`, but its saved state is of `{saved_schema}`"
            )));
        }
        matched.push(entries);
    }
    match unclaimed.first_key_value() {
        Some((id, _)) => Err(incompatible(format!("it has state for the operator {id}, which the query lacks"))),
        None => Ok(matched),
    }
}
