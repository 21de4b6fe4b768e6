//! Finds clang and `llvm-spirv`, and runs them.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::Error;

/// LLVM's passes are off, as they make integers and intrinsics that `llvm-spirv` refuses. Each
/// adapter optimises for its own device. `-O2` only keeps functions from being marked against that.
const CLANG_FLAGS: &str = "-c -x cl -cl-std=CL2.0 -target spir64 -emit-llvm -O2 \
    -Xclang -disable-llvm-passes -cl-kernel-arg-info -MMD -MT module";
/// Keeps which pointers are `const`, by which a launch knows what it only reads.
const TRANSLATOR_FLAG: &str = "--preserve-ocl-kernel-arg-type-metadata-through-string";

/// Gives the module, and the files that it was made from.
pub fn compile(
    folder: &Path,
    name: &Path,
    definitions: &[String],
) -> Result<(Vec<u8>, Vec<PathBuf>), Error> {
    let scratch = tempfile::tempdir().map_err(Error::at(&env::temp_dir()))?;
    let [bitcode, rule, module] = ["bitcode", "rule", "module"].map(|it| scratch.path().join(it));
    let suffix = version_suffix();
    let mut clang = tool("FERRULE_CLANG", format!("clang{suffix}"));
    clang.current_dir(folder);
    clang.args(CLANG_FLAGS.split(' ')).args(definitions);
    clang.arg("-MF").arg(&rule).arg("-o").arg(&bitcode);
    // With the dot, no file's name is taken for an option.
    run(clang.arg(Path::new(".").join(name)))?;
    let mut translator = tool("FERRULE_LLVM_SPIRV", format!("llvm-spirv{suffix}"));
    translator.arg(TRANSLATOR_FLAG).arg(&bitcode);
    run(translator.arg("-o").arg(&module))?;
    Ok((
        fs::read(&module).map_err(Error::at(&module))?,
        prerequisites(&fs::read_to_string(&rule).map_err(Error::at(&rule))?),
    ))
}

/// Such as `-15`. The translator reads no bitcode that is newer than itself.
fn version_suffix() -> String {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let has = |name: String| folders.iter().any(|folder| folder.join(&name).is_file());
    let mut suffixes = (14..50).rev().map(|version| format!("-{version}"));
    let paired = suffixes.find(|it| has(format!("clang{it}")) && has(format!("llvm-spirv{it}")));
    paired.unwrap_or_default()
}

fn tool(variable: &str, usual: String) -> Command {
    let named = env::var_os(variable).filter(|name| !name.is_empty());
    let program = named.map_or(usual.into(), PathBuf::from);
    // A relative path counts from here, not from where the tool runs.
    let is_path = program.components().count() > 1;
    let absolute = path::absolute(&program).ok().filter(|_| is_path);
    Command::new(absolute.unwrap_or(program))
}

fn run(command: &mut Command) -> Result<(), Error> {
    let program = PathBuf::from(command.get_program());
    match command.output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(Error::Compilation {
            program,
            diagnostics: String::from_utf8_lossy(&output.stderr).into_owned(),
        }),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            Err(Error::MissingTool { program })
        }
        Err(cause) => Err(Error::at(&program)(cause)),
    }
}

/// The files in a rule for `make`, as clang writes one.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    // No path holds a NUL, so one can stand for a space that parts nothing.
    let rule = rule.replace("\\\n", " ").replace("\\ ", "\0");
    let unescape = |word: &str| {
        word.replace('\0', " ")
            .replace("\\#", "#")
            .replace("$$", "$")
    };
    let words = rule.split_ascii_whitespace().skip(1);
    words.map(|word| unescape(word).into()).collect()
}
