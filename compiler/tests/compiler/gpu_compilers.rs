//! The GPUs' own compilers accept what is written for them. No GPU is needed.

use ferrule_jit::{HipRtc, Nvrtc, compile};
use kernel_cases::first_launches;
use ur_api::backend::Compiler;

fn compile_every_case(compiler: &dyn Compiler) {
    for modules in first_launches() {
        let modules: Vec<_> = modules.iter().map(Vec::as_slice).collect();
        let executable = compile(&modules, compiler).unwrap_or_else(|error| panic!("{error}"));
        assert!(executable.kernels.len() == 1 && !executable.code.is_empty());
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_case() {
    compile_every_case(&Nvrtc::new(90, 13));
}

#[test]
#[ignore = "needs hipRTC"]
fn hiprtc_compiles_every_case() {
    compile_every_case(&HipRtc::new("gfx90a", 64));
}
