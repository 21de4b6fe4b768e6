//! A backend's limit on the size of a launch.

use super::Layer;
use crate::cases::portable::portable_kernel;
use crate::client::program::*;
use crate::client::*;

tests![Alone: no_launch_is_larger_than_its_kernel_allows];

fn no_launch_is_larger_than_its_kernel_allows() {
    let (layer, f) = (Layer::install(), &Fixture::new());
    let add =
        "%old = AtomicIAdd u32 (PtrAccessChain global*u32 %out @GlobalLinearId) 1:u32 0:u32 1:u32";
    let kernel = portable_kernel(f, &kernel_cases::kernel("", add), "main");
    let (global, group) = ([40, 6, 7], [8, 2, 1]);
    let items = global.iter().product();
    // A group cannot be cut.
    for (limit, largest) in [(1, 16), (50, 48), (170, 160), (500, 480), (items, items)] {
        case!("at most {limit} work-items");
        let memory = f.memory(Kind::Device, &vec![0; 4 * items]);
        layer.limit_launches(limit);
        f.queue.run(launch(
            *kernel,
            Grid::new(&[], &global, &group),
            arguments![&memory],
        ));
        assert_eq!(layer.largest_launch(), largest);
        assert_eq!(words(&memory.bytes()), vec![1; items]);
    }
}
