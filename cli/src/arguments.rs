//! The command line, with its help and its completions.

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::{bench, compile, run};

/// The oneAPI Unified Runtime for the CPU, CUDA, HIP and Vulkan
#[derive(Parser)]
#[command(
    name = "ferrule",
    version,
    after_help = "Examples:
  ferrule info                         What devices are there, and why no more?
  ferrule check                        Do they work?
  ferrule run -- python script.py      Run a SYCL program on them
  ferrule bench --plot bandwidth.svg   How fast are they?

The exit code is 0 for success, 1 for a failure and 2 for a malformed command line."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Use only these adapters, such as cuda,cpu
    #[arg(
        short,
        long = "adapter",
        value_name = "NAME",
        value_delimiter = ',',
        global = true
    )]
    pub adapters: Vec<String>,

    /// Print one JSON object instead of text
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// List adapters and devices, and say what to do about any that are missing
    #[command(after_help = "Examples:
  ferrule info
  ferrule info -a cuda --json
  ferrule info --report > report.txt")]
    Info {
        /// Add the system, the variables, `features` and `check`, to attach to a bug
        #[arg(long)]
        report: bool,
    },

    /// Print a table of what each device can do
    #[command(after_help = "Example:
  ferrule features -a cpu,vulkan")]
    Features,

    /// Run copies, fills, kernels and atomics on every device and verify them
    #[command(after_help = "Examples:
  ferrule check
  ferrule check -a vulkan --json")]
    Check,

    /// Run a SYCL program on the chosen adapters
    #[command(
        override_usage = "ferrule run [OPTIONS] -- <COMMAND>...",
        after_help = "Vulkan is used only when it is named, or when FERRULE_VULKAN=1 or adapters.toml shows it to SYCL.

Examples:
  ferrule run -- python script.py
  ferrule run --summary -- python script.py
  ferrule run -a vulkan -- python -m dpctl --full-list

The exit status is the program's. If it cannot be started, that is 127 (not found),
126 (not executable) or 125 (the adapters or their configuration are at fault)."
    )]
    Run(run::Options),

    /// Measure transfers beside their baselines
    #[command(after_help = "Examples:
  ferrule bench
  ferrule bench -a cuda upload download
  ferrule bench --json 'fill-*'
  ferrule bench --plot bandwidth.svg")]
    Bench(bench::Options),

    /// Translate SPIR-V to C, CUDA or HIP source, or to Vulkan's shaders, with no device
    #[command(after_help = "Examples:
  ferrule compile kernel.spv library.spv --target cuda
  ferrule compile kernel.spv --target hip --arch gfx1100 --output kernel.co")]
    Compile(compile::Options),

    /// Print a script that completes this command in a shell
    #[command(after_help = "Examples:
  source <(ferrule completions bash)
  ferrule completions fish > ~/.config/fish/completions/ferrule.fish")]
    Completions { shell: Shell },
}

pub fn completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "ferrule", &mut script);
    script
}
