//! Changes on their way to another worker, with their type erased.
//!
//! Timely's exchange is large, and would otherwise be compiled again for each keyed operator of a user's query.

use std::any::Any;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use timely::bytes::arc::BytesMut;
use timely::communication::Bytesable;
use timely::{Bincode, ExchangeData};

#[derive(Clone)]
pub(crate) struct ExchangeBatch {
    pub worker: u64,
    content: Content,
}

#[derive(Clone)]
enum Content {
    /// Threads hand each other the value itself. The function encodes it, should it have to leave the process.
    Value(Arc<Shared>, fn(Arc<Shared>) -> Vec<u8>),
    Encoded(Vec<u8>),
}

type Shared = dyn Any + Send + Sync;

fn typed<T: Any + Send + Sync>(value: Arc<Shared>) -> Arc<T> {
    value.downcast().expect("a batch is opened by the operator that packed it")
}

impl ExchangeBatch {
    pub fn new<T: ExchangeData + Sync>(worker: u64, value: T) -> ExchangeBatch {
        let encode = |value: Arc<Shared>| {
            let mut bytes = Vec::new();
            Bincode::from(typed::<T>(value)).into_bytes(&mut bytes);
            bytes
        };
        ExchangeBatch { worker, content: Content::Value(Arc::new(value), encode) }
    }

    pub fn open<T: ExchangeData + Sync + Clone>(self) -> T {
        match self.content {
            Content::Value(value, _) => Arc::unwrap_or_clone(typed(value)),
            Content::Encoded(bytes) => Bincode::<T>::from_bytes(BytesMut::from(bytes).freeze()).payload,
        }
    }
}

impl Serialize for ExchangeBatch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.content {
            Content::Value(value, encode) => (self.worker, encode(Arc::clone(value))).serialize(serializer),
            Content::Encoded(bytes) => (self.worker, bytes).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for ExchangeBatch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer)
            .map(|(worker, bytes)| ExchangeBatch { worker, content: Content::Encoded(bytes) })
    }
}
