use std::ffi::c_int;

use ur_api::backend::MemoryKind;
use ur_api::ur::ExpPeerInfo;
use ur_api::{InfoOut, Result, bail, ensure};

use super::unanswered;
use crate::abi::handle::{Object, Ref};
use crate::device::Device;
use crate::hardware::warn_on_failure;

pub fn usm_p2p_enable_peer_access_exp(device: Ref<Device>, peer: Ref<Device>) -> Result<()> {
    set_access(&device, &peer, true)
}

pub fn usm_p2p_disable_peer_access_exp(device: Ref<Device>, peer: Ref<Device>) -> Result<()> {
    set_access(&device, &peer, false)
}

pub fn usm_p2p_peer_access_get_info_exp(
    device: Ref<Device>,
    peer: Ref<Device>,
    query: ExpPeerInfo,
    out: InfoOut,
) -> Result<()> {
    check_related(&device, &peer)?;
    let link = device.hardware.link(peer.hardware)?;
    match query {
        ExpPeerInfo::UR_PEER_ACCESS_SUPPORT => out.value(c_int::from(link.access)),
        ExpPeerInfo::UR_PEER_ATOMICS_SUPPORT => out.value(c_int::from(link.atomics)),
        _ => unanswered(query),
    }
}

fn set_access(device: &Device, peer: &Device, on: bool) -> Result<()> {
    check_related(device, peer)?;
    let (ours, theirs) = (device.hardware, peer.hardware);
    if ours == theirs {
        return Ok(());
    }
    let linked = ours.link(theirs)?.access;
    let Some(peers) = ours.driver.peers().filter(|_| linked) else {
        bail!(INVALID_OPERATION, "the device cannot reach its peer");
    };
    ensure!(
        on != (ours.driver).reaches(&*theirs.driver, MemoryKind::Device),
        INVALID_OPERATION,
        "peer access is {} already",
        if on { "on" } else { "off" }
    );
    if !on {
        warn_on_failure(ours.queues.wait(|_| true));
    }
    peers.set_access(&*theirs.driver, on)
}

fn check_related(device: &Device, peer: &Device) -> Result<()> {
    let adapter = |it: &Device| it.platform.adapter.handle();
    ensure!(
        adapter(device) == adapter(peer),
        INVALID_DEVICE,
        "the devices are not of one adapter"
    );
    Ok(())
}
