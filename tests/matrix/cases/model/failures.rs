//! A command that fails among the others. Those that depend on it change no byte.

use super::world::World;
use crate::cases::faults::Layer;
use crate::client::command::*;
use crate::client::*;

impl World<'_> {
    pub fn fail(&mut self) {
        narrate!("fail a fill");
        self.replay();
        let before: Vec<_> = self.models().map(|model| model.clone()).collect();
        let scratch = self.fixture.allocate(Kind::Device, PAGE);
        (self.schedule).begin_failure(fill(scratch.start, Layer::DOOMED, PAGE));
        for _ in 0..self.rng.u8(..5) {
            self.transfer();
        }
        // A free that fails still gives the memory back, or the test ends with a leak.
        self.schedule.submit(scratch.into_free());
        self.schedule.end_failure();
        self.models()
            .zip(before)
            .for_each(|(model, bytes)| *model = bytes);
    }

    fn models(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        let allocations = self
            .allocations
            .iter_mut()
            .map(|allocation| &mut allocation.model);
        allocations.chain(self.families.iter_mut().map(|family| &mut family.model))
    }
}
