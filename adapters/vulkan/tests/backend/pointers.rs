use std::ffi::CString;
use std::fs;
use std::path::Path;

use crate::rig::Rig;

#[test]
#[ignore = "needs a Vulkan device"]
fn only_a_shader_that_loads_a_pointer_follows_stored_ones() {
    let rig = Rig::open("");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/matrix/kernels/vulkan");
    for name in ["axpb", "churn", "echo", "follow", "locate", "reverse"] {
        let binary = fs::read(folder.join(name).with_extension("spv")).unwrap();
        let program = rig.0.load_program(&[&binary]).unwrap();
        let kernel = program.kernel(&CString::new(name).unwrap()).unwrap();
        assert_eq!(kernel.follows_stored_pointers(), name == "follow", "{name}");
    }
}
