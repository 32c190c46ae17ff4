//! Hands a run's output to its user's closures.

use crate::consistency::{Output, OutputBuffer};
use crate::model::Time;

type OnStep<R> = Box<dyn FnMut(Time, &[Output<R>])>;

pub(crate) struct Callbacks<R>(Vec<OnStep<R>>);

impl<R> Default for Callbacks<R> {
    fn default() -> Self {
        Callbacks(Vec::new())
    }
}

impl<R> Callbacks<R> {
    pub fn add(&mut self, callback: OnStep<R>) {
        self.0.push(callback);
    }

    pub fn call(&mut self, buffer: &mut OutputBuffer<R>) {
        if !self.0.is_empty() {
            for step in Vec::from_iter(buffer.drain()).chunk_by(|a, b| a.arrival() == b.arrival()) {
                for callback in &mut self.0 {
                    callback(step[0].arrival(), step);
                }
            }
        }
    }
}
