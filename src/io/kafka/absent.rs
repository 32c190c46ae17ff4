//! What stands in for Kafka in a build without that feature.

use std::io;

use super::sources::item::Items;
use super::sources::live::Reader;
use super::{DataError, Result};
use crate::sql::{Route, Table};

fn refuse<T>() -> Result<T> {
    Err(DataError::new("this build has no Kafka", "install recant with `--features kafka`, which needs a C compiler"))
}

pub(crate) fn check(_: &Route) -> Result<()> {
    refuse()
}

pub(super) fn bounded(_: &Table) -> Result<Box<dyn Items>> {
    refuse()
}

pub(super) fn endless(_: &Table) -> Result<Reader> {
    refuse()
}

pub(crate) enum Topic {}

impl Topic {
    pub fn open(_: &Route) -> Result<Topic> {
        refuse()
    }

    pub fn send(&mut self, _key: Option<&str>, _payload: &[u8]) -> io::Result<()> {
        match *self {}
    }

    pub fn check(&self) -> io::Result<()> {
        match *self {}
    }

    pub fn close(&mut self) -> io::Result<()> {
        match *self {}
    }
}
