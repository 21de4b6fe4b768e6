//! The driver lets go of the program's memory before the program may unmap it.

use super::Saboteur;
use super::layer::Layer;
use crate::client::command::*;
use crate::client::*;

tests![Alone: end_with_the_buffer_though_a_command_buffer_names_it];

fn end_with_the_buffer_though_a_command_buffer_names_it() {
    let (layer, f) = (Layer::install(), Fixture::new());
    let blocks = || {
        layer
            .census()
            .into_iter()
            .find(|(name, _)| *name == "block")
    };
    let host = HostMemory::new(0, &noise(16 * PAGE));
    let buffer = f.buffer_over(&host);
    let commands = f.record([fill_buffer(*buffer, 0, &[1], host.size())]);
    f.queue.run(commands.replay());
    drop(buffer);
    assert_repeats(host.bytes(), &[1]);
    let released = blocks();
    drop((host, commands));
    assert_eq!(blocks(), released);
}
