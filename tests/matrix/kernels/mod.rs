//! The same few kernels in each adapter's native format. This is the one place that asks an
//! adapter's name.
//!
//! Data are `u32` and arithmetic wraps. `i` is the global id in x, with no offset.
//!
//! | Kernel | Does |
//! |---|---|
//! | `axpb(out*, in*, a, b)` | `out[i] = a * in[i] + b` |
//! | `flip(out*, in*, a, b)` | `out[i] = in[i] ^ a ^ b` |
//! | `locate(out*)` | Writes six words at the work-item's linear id: its global id with the offset, and its group's size. |
//! | `echo(out*, a, b: u64, c: [u32; 5], d)` | Writes the nine words of its other arguments. |
//! | `follow(out*, table**)` | `out[i] = *table[i]` |
//! | `churn(data*, rounds)` | Repeats `data[i] = data[i] * 1664525 + 1013904223`. |
//! | `reverse(data*, first: local, second: local)` | Through local memory, `data[i] = data[mirror] + 3 * data[i]`, where `mirror` is as far from the other end of the group. |
//! | `count()` | `counters[i] += 1`, in a device global that starts as 100 to 115. |
//! | `spin(flag*, most)` | Polls any of `flag[0]`, `flag[32]`, … `flag[992]` until one is not 0, or `most` times, and writes the number of polls to `flag[1]`. |
//! | `trap_now()` | Faults, and so loses the device. Only CUDA has it. |

mod cuda;
pub mod hip;
pub mod spirv;
mod vulkan;

/// Those above. Vulkan has more, for what is peculiar to shaders.
const SHARED: [&str; 9] = [
    "axpb", "flip", "locate", "echo", "follow", "churn", "reverse", "count", "spin",
];

/// A binary that holds `kernel`, alone or with others, if the adapter's format can express it.
pub fn binary(adapter: &str, kernel: &str) -> Option<Vec<u8>> {
    let is_portable = adapter == "cpu" || std::env::var_os(spirv::VARIABLE).is_some();
    let binary = match adapter {
        _ if is_portable && SHARED.contains(&kernel) => spirv::binary,
        "cuda" if SHARED.contains(&kernel) || kernel == "trap_now" => cuda::binary,
        "hip" if SHARED.contains(&kernel) => hip::binary,
        "vulkan" => vulkan::binary,
        _ => return None,
    };
    binary(kernel)
}
