//! The GPUs' own compilers accept what is written for them. No GPU is needed.

use ferrule_jit::{HipRtc, Nvrtc, Recipe};
use kernel_cases::first_launches;
use ur_api::backend::Compiler;

use crate::variants::USUAL;

fn compile_every_case(compiler: &dyn Compiler) {
    for (modules, index) in first_launches().into_iter().zip(0..) {
        let modules = modules.into_iter().map(Into::into).collect();
        let recipe = Recipe::new(modules, "", compiler, None).unwrap();
        let executable = recipe
            .executable()
            .unwrap_or_else(|error| panic!("{error}"));
        assert!(executable.kernels.len() == 1 && !executable.code.is_empty());
        // A sample, to keep this short.
        if index % 4 == 0
            && let Err(error) = recipe.variant("main", &USUAL.facts())
        {
            assert!(
                error.to_string().contains("neither share nor copy"),
                "{error}"
            );
        }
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
