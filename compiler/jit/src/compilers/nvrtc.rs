//! NVIDIA's run-time compiler, from a Python wheel or a toolkit.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ur_api::backend::{Compiler, CompilerIdentity, Dialect};
use ur_api::{Result, error};

use super::locate::{self, under};
use super::rtc::{self, Rtc};

type GetNumbers = unsafe extern "C" fn(*mut c_int) -> c_int;

/// NVIDIA's run-time compiler. It builds a cubin, or PTX for a GPU that is newer than itself.
pub struct Nvrtc {
    capability: u32,
    takes_cuda_13: bool,
    path: OnceLock<Result<PathBuf>>,
    library: OnceLock<Result<Rtc>>,
}

impl Nvrtc {
    /// For a compute capability such as 90, under a driver of a major CUDA release such as 12.
    pub fn new(capability: u32, driver: u32) -> Self {
        Self {
            capability,
            takes_cuda_13: locate::takes_cuda_13(capability, driver),
            path: OnceLock::new(),
            library: OnceLock::new(),
        }
    }

    fn path(&self) -> Result<&Path> {
        let find = || locate::named_by("FERRULE_NVRTC").unwrap_or_else(|| self.search());
        self.path.get_or_init(find).as_deref().map_err(Clone::clone)
    }

    fn search(&self) -> Result<PathBuf> {
        let (names, wheel): (&[_], _) = match self.takes_cuda_13 {
            true => (&["libnvrtc.so.13", "libnvrtc.so.12"], "nvidia-cuda-nvrtc"),
            false => (&["libnvrtc.so.12"], "nvidia-cuda-nvrtc-cu12"),
        };
        locate::cuda_library(names).ok_or_else(|| {
            error!(
                PROGRAM_BUILD_FAILURE,
                "SPIR-V kernels need NVRTC: run `pip install {wheel}`, install a CUDA toolkit, \
                 or set FERRULE_NVRTC to the path of {}",
                names[0]
            )
        })
    }

    fn library(&self) -> Result<&Rtc> {
        let library = self.library.get_or_init(|| {
            // NVRTC asks for its built-ins by name, and a wheel is on no library path.
            let folder = Vec::from_iter(self.path()?.parent().map(Path::to_owned));
            for builtins in under(&folder, "libnvrtc-builtins.so.*") {
                rtc::load(&builtins)?;
            }
            Rtc::open(self.path()?, "nvrtc")
        });
        library.as_ref().map_err(Clone::clone)
    }
}

impl Compiler for Nvrtc {
    fn dialect(&self) -> Dialect {
        Dialect::Cuda
    }

    fn identify(&self) -> Result<CompilerIdentity> {
        locate::identity(self.path()?, &self.capability.to_string())
    }

    fn compile(&self, source: &str, flags: &[&str]) -> Result<Vec<u8>> {
        let library = self.library()?;
        let (option, output) = architecture(&known_capabilities(library)?, self.capability)?;
        library.compile(source, &[flags, &[&option]].concat(), output)
    }
}

fn known_capabilities(library: &Rtc) -> Result<Vec<u32>> {
    // SAFETY: the first function writes one number, and the second as many as the first has said.
    unsafe {
        let mut count = 0;
        library.check(library.function::<GetNumbers>("GetNumSupportedArchs")?(
            &mut count,
        ))?;
        let mut known = vec![0u32; count as usize];
        let list: GetNumbers = library.function("GetSupportedArchs")?;
        library.check(list(known.as_mut_ptr().cast()))?;
        Ok(known)
    }
}

/// A cubin needs no second compiler. For a GPU that is newer than NVRTC, the driver compiles PTX.
fn architecture(known: &[u32], capability: u32) -> Result<(String, &'static str)> {
    match known.iter().filter(|known| **known <= capability).max() {
        Some(&same) if same == capability => Ok((format!("-arch=sm_{same}"), "CUBIN")),
        Some(older) => Ok((format!("-arch=compute_{older}"), "PTX")),
        None => Err(error!(
            PROGRAM_BUILD_FAILURE,
            "this NVRTC builds for the compute capabilities {known:?}, and not for {capability}"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::architecture;

    #[test]
    fn a_known_gpu_gets_a_cubin_a_newer_one_ptx_and_an_older_one_an_error() {
        let choice = |capability| architecture(&[75, 80, 90], capability).ok();
        assert_eq!(choice(80), Some(("-arch=sm_80".into(), "CUBIN")));
        assert_eq!(choice(120), Some(("-arch=compute_90".into(), "PTX")));
        assert_eq!(choice(70), None);
    }
}
