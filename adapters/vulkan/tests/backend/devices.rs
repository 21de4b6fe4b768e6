use std::env;
use std::process::Command;

use ur_api::backend::MemoryKind;
use ur_api::ur::Status;

use crate::rig::{MIB, Rig, assert_same, open_all};

#[test]
#[ignore = "needs a Vulkan device"]
fn a_device_that_lacks_a_required_feature_is_named_with_it() {
    let name = Rig::open("").0.description().name.clone();
    let error = open_all("no-addresses").remove(0).err().unwrap();
    assert_eq!(
        error.to_string(),
        format!("{name} lacks bufferDeviceAddress")
    );
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_device_that_cannot_import_offers_only_device_usm() {
    let rig = Rig::open("no-host-import");
    let memory = &rig.0.description().memory;
    assert_eq!(
        [memory.device_usm, memory.host_usm, memory.shared_usm],
        [true, false, false]
    );
    let block = rig.allocate(MemoryKind::Device, MIB);
    rig.write(block.at(1), &[1, 2, 3]);
    assert_same(&rig.read(block.at(1), 3), &[1, 2, 3]);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn each_physical_device_is_opened_on_its_own() {
    let rigs: Vec<_> = open_all("twice")
        .into_iter()
        .take(2)
        .map(|device| Rig(device.unwrap()))
        .collect();
    let blocks = [0, 1].map(|index| rigs[index].allocate(MemoryKind::Device, MIB));
    assert!(blocks[0].at(0).address.abs_diff(blocks[1].at(0).address) >= MIB);
    for index in [0, 1] {
        rigs[index].write(blocks[index].at(0), &[index as u8 + 1]);
    }
    assert_eq!(
        [0, 1].map(|index| rigs[index].read(blocks[index].at(0), 1)[0]),
        [1, 2]
    );
}

#[test]
#[ignore = "needs the Vulkan loader"]
fn a_missing_driver_is_explained() {
    // The loader reads the environment, so the test runs itself again under another.
    const VARIABLE: &str = "VK_ICD_FILENAMES";
    const NOWHERE: &str = "/nonexistent/driver.json";
    if env::var(VARIABLE).as_deref() != Ok(NOWHERE) {
        let mut test = Command::new(env::current_exe().unwrap());
        test.args(["a_missing_driver", "--ignored"])
            .env(VARIABLE, NOWHERE)
            .env_remove("VK_DRIVER_FILES");
        let output = test.output().unwrap();
        return assert!(output.status.success(), "{output:?}");
    }
    let error = open_all("").remove(0).err().unwrap();
    assert_eq!(error.status(), Status::DEVICE_NOT_FOUND);
    assert!(error.to_string().starts_with("no Vulkan 1.2 driver"));
}
