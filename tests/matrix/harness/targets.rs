//! What the matrix runs on.

use std::path::{Path, PathBuf};

use hip_stand_in::ROCM_VARIABLE;

use super::options::Options;

const INSTRUCTIONS: &str = "portable::instructions::";

/// An adapter, over one driver, set up in one way.
pub struct Target {
    pub name: String,
    pub adapter: String,
    /// Where the adapter is, unless it is built in.
    pub library: Option<PathBuf>,
    pub variables: Vec<(&'static str, String)>,
    /// Whether it leaves the tests that run under one policy to another target of its adapter.
    pub is_light: bool,
    /// How the names of its tests start.
    pub topic: &'static str,
    /// How the names of those start that it leaves to another target.
    pub left_out: &'static [&'static str],
    /// Whether `--library` named it.
    is_custom: bool,
}

impl Target {
    fn new(name: &str, adapter: &str) -> Self {
        Self {
            name: name.to_owned(),
            adapter: adapter.to_owned(),
            library: None,
            variables: Vec::new(),
            is_light: false,
            topic: "",
            left_out: &[],
            is_custom: false,
        }
    }

    fn loaded(adapter: &str, library: PathBuf) -> Self {
        Self {
            library: Some(library),
            ..Self::new(adapter, adapter)
        }
    }

    fn with(mut self, variable: &'static str, value: &str) -> Self {
        self.variables.push((variable, value.to_owned()));
        self
    }

    fn light(self) -> Self {
        Self {
            is_light: true,
            ..self
        }
    }

    fn only(self, topic: &'static str) -> Self {
        Self { topic, ..self }
    }

    fn without(self, left_out: &'static [&'static str]) -> Self {
        Self { left_out, ..self }
    }

    /// Its name among the expected skips. What Vulkan can do depends on whose device it has.
    pub fn skips_key(&self, vendor: &str) -> String {
        match self.adapter.as_str() {
            _ if self.is_custom => format!("{}@library", self.name),
            "vulkan" => format!("{}@{vendor}", self.name),
            _ => self.name.clone(),
        }
    }

    pub fn is_among(&self, names: &[String]) -> bool {
        names.contains(&self.name) || names.contains(&self.adapter)
    }
}

pub fn all(options: &Options) -> Vec<Target> {
    let mut targets = vec![Target::new("cpu", "cpu"), Target::new("cuda", "cuda")];
    let portable = Target::new("cuda-spirv", "cuda").with(crate::kernels::spirv::VARIABLE, "1");
    targets.push(portable.only("launch"));
    if options.real_hip {
        targets.push(Target::new("hip", "hip"));
    } else {
        targets.push(Target::new("hip-rocm6", "hip").with(ROCM_VARIABLE, "6"));
        targets.push(
            Target::new("hip-rocm5", "hip")
                .with(ROCM_VARIABLE, "5")
                .light(),
        );
    }
    let validates = has_validation_layer() && !options.long;
    let vulkan = |name, switches| vulkan(name, validates, switches);
    targets.extend([
        vulkan("vulkan", "allocations=4096"),
        vulkan(
            "vulkan-discrete",
            "allocations=4096,discrete,incoherent,twice",
        )
        .without(&[
            INSTRUCTIONS,
            "routines::products::random",
            "scale::a_million",
            "linear_cost::one_update",
            "host_threads::ten_thousand",
        ]),
        vulkan("vulkan-no-import", "no-host-import").light(),
        vulkan("vulkan-window", "host-window").light().only("usm"),
        vulkan("vulkan-spirv", "discrete,host-window")
            .with(crate::kernels::spirv::VARIABLE, "1")
            .only("launch"),
        vulkan("vulkan-plain", "plain").only(INSTRUCTIONS),
        vulkan("vulkan-refusing", "refuse-imports").only("host_pointers::"),
    ]);
    // Cargo builds it beside this program, and the bundle keeps it there.
    let program = std::env::current_exe().expect("the program has a path");
    targets.push(Target::loaded(
        "example",
        program.with_file_name("libur_adapter_example.so"),
    ));
    for (name, path) in &options.library {
        targets.retain(|target| target.adapter != *name);
        targets.push(Target {
            is_custom: true,
            ..Target::loaded(name, path.clone())
        });
    }
    targets
}

fn vulkan(name: &str, validates: bool, switches: &str) -> Target {
    let validate = if validates { "validate," } else { "" };
    Target::new(name, "vulkan").with("FERRULE_VULKAN_TESTING", &format!("{validate}{switches}"))
}

/// Looks for the layer's manifest where packages install it, and in `VK_LAYER_PATH`.
pub fn has_validation_layer() -> bool {
    let chosen = std::env::var_os("VK_LAYER_PATH").unwrap_or_default();
    let installed = ["/usr/share", "/usr/local/share", "/etc"]
        .map(|root| Path::new(root).join("vulkan/explicit_layer.d"));
    let mut folders = std::env::split_paths(&chosen).chain(installed);
    folders.any(|folder| folder.join("VkLayer_khronos_validation.json").exists())
}
