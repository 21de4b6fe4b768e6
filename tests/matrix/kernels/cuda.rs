//! PTX, which needs no tool to build. It is two modules, so that there is something to link.

pub fn binary(kernel: &str) -> Option<Vec<u8>> {
    Some(match kernel {
        "count" => include_bytes!("count.ptx").to_vec(),
        _ => include_bytes!("kernels.ptx").to_vec(),
    })
}
