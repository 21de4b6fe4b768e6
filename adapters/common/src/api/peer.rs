use std::ffi::c_int;

use ur_api::backend::MemoryKind;
use ur_api::ur::{ExpPeerInfo, Status};
use ur_api::{InfoOut, Result, ensure};

use super::unanswered;
use crate::driver::warn_on_failure;
use crate::handle::{Object, Ref};
use crate::object::device::Device;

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
    let link = device.physical.driver.link(&peer.physical.driver)?;
    match query {
        ExpPeerInfo::UR_PEER_ACCESS_SUPPORT => out.value(c_int::from(link.access)),
        ExpPeerInfo::UR_PEER_ATOMICS_SUPPORT => out.value(c_int::from(link.atomics)),
        _ => unanswered(query),
    }
}

fn set_access(device: &Device, peer: &Device, on: bool) -> Result<()> {
    check_related(device, peer)?;
    let (ours, theirs) = (device.physical, peer.physical);
    if ours == theirs {
        return Ok(());
    }
    ensure!(
        ours.driver.link(&theirs.driver)?.access,
        INVALID_OPERATION,
        "the device cannot reach its peer"
    );
    ensure!(
        on != (ours.driver).reaches(&theirs.driver, MemoryKind::Device),
        INVALID_OPERATION,
        "peer access is {} already",
        if on { "on" } else { "off" }
    );
    if !on {
        match ours.queues.wait(|_| true) {
            // The caller is a host task that one of them is waiting for.
            Err(refusal) if refusal.status() == Status::INVALID_OPERATION => return Err(refusal),
            waited => warn_on_failure(waited),
        }
    }
    ours.driver.set_peer_access(&theirs.driver, on)
}

fn check_related(device: &Device, peer: &Device) -> Result<()> {
    let adapter = |device: &Device| device.platform.adapter.handle();
    ensure!(
        adapter(device) == adapter(peer),
        INVALID_DEVICE,
        "the devices are not of one adapter"
    );
    Ok(())
}
