//! What the matrix runs on.

use std::path::PathBuf;

use hip_stand_in::ROCM_VARIABLE;

use super::options::Options;

/// An adapter, over one driver, set up in one way.
pub struct Target {
    pub name: String,
    pub adapter: String,
    /// Where the adapter is, unless it is built in.
    pub library: Option<PathBuf>,
    pub variables: Vec<(&'static str, String)>,
    /// Whether it leaves the heavy tests to another target of its adapter.
    pub is_light: bool,
}

impl Target {
    fn new(name: &str, adapter: &str) -> Self {
        Self {
            name: name.to_owned(),
            adapter: adapter.to_owned(),
            library: None,
            variables: Vec::new(),
            is_light: false,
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

    pub fn is_among(&self, names: &[String]) -> bool {
        names.contains(&self.name) || names.contains(&self.adapter)
    }
}

pub fn all(options: &Options) -> Vec<Target> {
    let mut targets = vec![Target::new("cpu", "cpu"), Target::new("cuda", "cuda")];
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
    // Cargo builds it beside this program, and the bundle keeps it there.
    let program = std::env::current_exe().expect("the program has a path");
    targets.push(Target::loaded(
        "example",
        program.with_file_name("libur_adapter_example.so"),
    ));
    let others = options.library.iter();
    targets.extend(others.map(|(name, path)| Target::loaded(name, path.clone())));
    targets
}
