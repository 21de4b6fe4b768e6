//! What devices say of themselves.

use ferrule::{Device, DeviceKind, HostPtrPolicy, Owner, Properties, Result};

use crate::{Rig, STRICT, cases};

cases![a_device_describes_itself, the_best_device_is_chosen];

fn a_device_describes_itself(rig: &Rig) -> Result<()> {
    let device = rig.queue.device();
    let it: &Properties = device.properties()?;
    match device.adapter() {
        "cpu" | "opencl" => assert!(it.kind == DeviceKind::Cpu && it.has_double && it.runs_spirv),
        "cuda" => {
            assert!(it.kind == DeviceKind::DiscreteGpu && it.vendor.contains("NVIDIA"));
            assert!(it.has_half && it.sub_group_sizes.contains(&32));
            assert!(device.free_memory().is_some());
        }
        _ => assert!(!matches!(it.kind, DeviceKind::Other)),
    }
    assert!(!device.name().is_empty() && !it.vendor.is_empty() && it.compute_units > 0);
    assert!((1 << 20..=it.memory).contains(&it.max_allocation) && it.local_memory >= 1 << 14);
    assert!(device.free_memory().is_none_or(|free| free <= it.memory));
    assert!((64..=it.max_group_size).contains(&it.max_group_shape[0]));
    assert!(!it.sub_group_sizes.is_empty() && it.sub_group_sizes.is_sorted());

    let HostPtrPolicy { staging, .. } = it.host_pointers;
    assert_eq!(staging == Owner::Runtime, rig.runtime_stages);
    let other = rig.other.device();
    assert!(other == device || other.properties()?.host_pointers.alignment == STRICT);
    Ok(())
}

/// The CPU adapter is listed last, and beats only what cannot build kernels or plays a GPU.
fn the_best_device_is_chosen(rig: &Rig) -> Result<()> {
    let (first, cpu) = (rig.queue.device(), rig.other.device());
    let it = first.properties()?;
    let is_gpu = matches!(it.kind, DeviceKind::DiscreteGpu | DeviceKind::IntegratedGpu);
    let wins = it.runs_spirv && (is_gpu || first.adapter() != "vulkan");
    assert_eq!(Device::best()?, if wins { first } else { cpu });
    Ok(())
}
