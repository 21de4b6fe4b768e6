//! A kernel's pipelines: one for each shape in which it has been launched.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use ur_api::Result;

use crate::pipeline::Pipeline;

/// What a launch decides that a pipeline must be built for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    pub group: [usize; 3],
    pub local_bytes: usize,
}

#[derive(Default)]
pub struct Variants(RwLock<HashMap<Shape, Arc<Pipeline>>>);

impl Variants {
    /// No lock is held during a build, so that launches of other shapes go on.
    pub fn get_or_build(
        &self,
        shape: Shape,
        build: impl FnOnce(Shape) -> Result<Pipeline>,
    ) -> Result<Arc<Pipeline>> {
        if let Some(pipeline) = self.0.read().get(&shape) {
            return Ok(pipeline.clone());
        }
        let pipeline = Arc::new(build(shape)?);
        Ok(self.0.write().entry(shape).or_insert(pipeline).clone())
    }
}
