//! The tests, a file for each topic. Each file registers its own with `tests!`.
//!
//! | To | Use |
//! |---|---|
//! | Call the ABI | `ok!`, `gives!` or `get!` |
//! | Enqueue or record | `queue.run`, `push`, `submit`, `f.record` or `f.refuses`, with a `client::command` |
//! | Run a kernel | `f.kernel(name)`, from `tests/matrix/kernels` |
//! | Cover a new command everywhere | `Scene::commands` |
//! | Catch a stray access | `HostMemory` |
//! | Check the order of two commands | `Stalled`, in `out_of_order` |
//! | Make the driver fail | `Layer::install`, in `faults` |
//! | Read Ferrule's log | `logged` |
//! | Skip | `skip!`, or `skip!(machine: ..)` if another machine may run the test |
//!
//! `queue.gate()` is a host task. To test the direct path to the driver too, loop over
//! `f.holders()`, whose second is a kernel that polls a flag. It gives up after some seconds, so
//! follow a call that must not wait with `gate.assert_shut()`. Other work need not pass it, so wait
//! for none meanwhile.

mod backlog;
mod bad_input;
mod bindless;
mod buffers;
mod callbacks;
mod capabilities;
mod command_buffers;
mod devices;
mod driver;
mod driver_handles;
mod event_states;
mod events;
mod faults;
#[cfg(target_arch = "x86_64")]
mod float_env;
mod high_addresses;
mod hooks;
mod host_pointers;
mod host_threads;
mod idle_memory;
mod image_kernels;
mod images;
mod launch_conflicts;
mod launch_lifetime;
mod launch_updates;
mod launch_variants;
mod launches;
mod libsycl;
mod life;
mod lifetime;
mod linear_cost;
mod maps;
mod misnamed;
mod model;
mod native;
mod native_graphs;
mod objects;
mod opencl;
mod out_of_order;
mod portable;
mod process;
mod programs;
mod queues;
mod rects;
mod registration;
mod reusable_events;
mod routines;
mod scale;
mod scene;
mod settings;
mod several_devices;
mod shaders;
pub mod sharing;
mod soak;
mod staging;
mod stand_in;
mod strided_writes;
mod sub_buffers;
mod ten_times;
mod thread_limits;
mod threads;
mod usm;
mod usm_commands;
mod usm_pools;
mod validation;
mod virtual_memory;
