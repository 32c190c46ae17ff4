//! What a planner says of a stream's rows, so that a checkpoint can refuse state that was made of other rows.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

/// The descriptions that reach a node, each once. A union or a join can have several, and most typed queries have none.
#[derive(Clone, Default)]
pub(crate) struct Schema(Arc<BTreeSet<Arc<str>>>);

impl Schema {
    pub fn new(text: &str) -> Schema {
        Schema(Arc::new(BTreeSet::from([text.into()])))
    }

    /// The schema that a node inherits from its inputs.
    pub fn of_all(inputs: &[Schema]) -> Schema {
        match inputs {
            [only] => only.clone(),
            _ => Schema(Arc::new(inputs.iter().flat_map(|input| input.0.iter().cloned()).collect())),
        }
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { f.write_str("no schema") } else { write!(f, "{}", self.0.iter().format(" | ")) }
    }
}
