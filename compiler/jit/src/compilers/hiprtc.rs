//! AMD's run-time compiler.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ur_api::backend::{Compiler, CompilerIdentity, Dialect};
use ur_api::{Result, error};

use super::locate::{self, listed_in, under};
use super::rtc::Rtc;

const NAMES: [&str; 3] = ["libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5"];

/// AMD's run-time compiler. It builds a code object for one GPU architecture.
pub struct HipRtc {
    architecture: String,
    wavefront: u32,
    path: OnceLock<Result<PathBuf>>,
    library: OnceLock<Result<Rtc>>,
}

impl HipRtc {
    /// For a target id such as `gfx90a:sramecc+:xnack-`, and the size of its wavefronts.
    pub fn new(architecture: &str, wavefront: u32) -> Self {
        Self {
            architecture: architecture.to_owned(),
            wavefront,
            path: OnceLock::new(),
            library: OnceLock::new(),
        }
    }

    fn path(&self) -> Result<&Path> {
        let find = || locate::named_by("FERRULE_HIPRTC").unwrap_or_else(search);
        self.path.get_or_init(find).as_deref().map_err(Clone::clone)
    }
}

impl Compiler for HipRtc {
    fn dialect(&self) -> Dialect {
        let wavefront = self.wavefront;
        Dialect::Hip { wavefront }
    }

    fn identify(&self) -> Result<CompilerIdentity> {
        locate::identity(self.path()?, &self.architecture)
    }

    fn compile(&self, source: &str, flags: &[&str]) -> Result<Vec<u8>> {
        let open = || Rtc::open(self.path()?, "hiprtc");
        let library = self.library.get_or_init(open).as_ref();
        let architecture = format!("--offload-arch={}", self.architecture);
        let options = [flags, &[&architecture]].concat();
        library
            .map_err(Clone::clone)?
            .compile(source, &options, "Code")
    }
}

/// Looks beside the loaded runtime first, since it may refuse another release's code objects.
fn search() -> Result<PathBuf> {
    let folder_of_runtime = |file: PathBuf| {
        let is_runtime = file.file_name()?.to_str()?.starts_with("libamdhip64.so");
        file.parent().filter(|_| is_runtime).map(Path::to_owned)
    };
    let loaded = locate::mapped_files().into_iter();
    let beside: Vec<_> = loaded.filter_map(folder_of_runtime).collect();
    let folders = [
        beside,
        under(
            &["ROCM_PATH", "CONDA_PREFIX"].map(listed_in).concat(),
            "lib",
        ),
        locate::library_path(),
        vec!["/opt/rocm/lib".into()],
    ];
    locate::first_of(&NAMES, &folders.concat()).ok_or_else(|| {
        error!(
            PROGRAM_BUILD_FAILURE,
            "SPIR-V kernels need hipRTC: install ROCm's hip-runtime-amd, \
             or set FERRULE_HIPRTC to the path of libhiprtc.so"
        )
    })
}
