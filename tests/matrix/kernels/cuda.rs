//! PTX, which needs no tool to build. It is several modules, so that there is something to link.

pub fn binary(kernel: &str) -> Option<Vec<u8>> {
    Some(match kernel {
        "count" => include_bytes!("count.ptx").to_vec(),
        "spin" => include_bytes!("spin.ptx").to_vec(),
        "trap_now" => include_bytes!("trap.ptx").to_vec(),
        _ => include_bytes!("kernels.ptx").to_vec(),
    })
}
