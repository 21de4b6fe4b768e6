//! AMD's driver compiles what the translator writes. It needs no GPU for that, only a family's name:
//!
//! ```sh
//! RADV_FORCE_FAMILY=navi21 VK_DRIVER_FILES=/usr/share/vulkan/icd.d/radeon_icd.x86_64.json \
//!     cargo test --workspace --test radv -- --ignored
//! ```

use ferrule_jit::vulkan::Features;
use ferrule_vulkan::testing::PipelineBuilder;

#[test]
#[ignore = "needs RADV, and RADV_FORCE_FAMILY"]
fn every_case_compiles() {
    let family = std::env::var("RADV_FORCE_FAMILY").expect("RADV_FORCE_FAMILY is set");
    let builder = PipelineBuilder::open().unwrap();
    let profile = builder.profile().unwrap();
    println!("{family}: {profile:?}");
    assert_eq!(
        (
            profile.sub_group_size,
            profile.max_group_size,
            profile.local_bytes
        ),
        (64, 1024, 64 << 10)
    );
    let always = Features::FLOAT64
        | Features::BUFFER_INT64_ATOMICS
        | Features::LOCAL_INT64_ATOMICS
        | Features::EXPLICIT_LAYOUT;
    assert!(profile.has(always | Features::FLOAT32_DENORMALS | Features::FLOAT64_DENORMALS));
    assert!(!profile.has(Features::FUSED_FMA) && !profile.has(Features::FLOAT64_ATOMIC_ADD));
    assert!(family.starts_with("gfx11") || !profile.has(Features::FLOAT32_ATOMIC_ADD));

    for modules in kernel_cases::first_launches() {
        let modules: Vec<_> = modules.iter().map(Vec::as_slice).collect();
        if let Err(error) = builder.build(&modules) {
            assert!(error.to_string().contains("across groups"), "{error}");
        }
    }
}
