//! The tests, a file for each topic. Each file registers its own with `tests!`.

mod bad_input;
mod buffers;
mod command_buffers;
mod devices;
mod events;
mod hooks;
mod host_pointers;
mod launch_updates;
mod launches;
mod maps;
mod model;
mod objects;
mod process;
mod programs;
mod queues;
mod rects;
mod scale;
mod scene;
mod settings;
mod several_devices;
mod shaders;
mod staging;
mod stand_in;
mod sub_buffers;
mod usm;
mod usm_commands;
