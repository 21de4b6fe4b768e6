//! What is written for Vulkan is valid, whatever the device has. The matrix runs it.

use std::io::Write;
use std::process::{Command, Stdio};

use ferrule_compiler::vulkan::{Features, Input, Profile, Shader};
use ferrule_compiler::{ErrorKind, Module, Program, Result, Target, Translation};
use kernel_cases::{first_launches, kernel, string};

/// The least that Vulkan allows, with the pointers that need the most work.
const BARE: Profile = Profile {
    features: Features::HOST_WINDOW,
    sub_group_size: 64,
    max_group_size: 128,
    local_bytes: 16 << 10,
    push_constant_bytes: 128,
};

fn translate(modules: &[Vec<u8>], profile: Profile) -> Result<Translation> {
    let modules = modules.iter().map(|bytes| Module::parse(bytes).unwrap());
    Program::link(modules)
        .unwrap()
        .translate(Target::Vulkan(profile))
}

fn shader(declarations: &str, body: &str, profile: Profile) -> Result<Shader> {
    let translation = translate(&[kernel(declarations, body)], profile)?;
    Ok(translation.shaders.unwrap().kernels.remove(0))
}

/// Runs the `spirv-val` that is on `PATH`.
pub fn validate(translation: &Translation) {
    for shader in translation
        .shaders
        .iter()
        .flat_map(|shaders| &shaders.kernels)
    {
        let mut validator = Command::new("spirv-val");
        validator.args(["--target-env", "vulkan1.2", "-"]);
        let mut child = validator
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let bytes: Vec<u8> = shader
            .words
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect();
        child.stdin.take().unwrap().write_all(&bytes).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

#[test]
#[ignore = "needs spirv-val of 2024 or later"]
fn every_case_is_valid() {
    let plain = Profile {
        features: BARE.features
            | Features::FLOAT64
            | Features::BUFFER_INT64_ATOMICS
            | Features::LOCAL_INT64_ATOMICS,
        ..BARE
    };
    for (modules, profile) in (first_launches().iter())
        .flat_map(|modules| [(modules, Profile::TYPICAL), (modules, plain)])
    {
        match translate(modules, profile) {
            Ok(translation) => validate(&translation),
            Err(error) => assert!(error.to_string().contains("across groups"), "{error}"),
        }
    }
}

#[test]
fn a_missing_feature_is_named() {
    let tile = "%tile = Variable local*u64 Workgroup";
    let with = |features| Profile { features, ..BARE };
    let cases = [
        (
            BARE,
            "Store %out (ConvertFToU u32 (sin f64 (ConvertUToF f64 (Load u32 %out))))",
            " at byte 0x",
            "shaderFloat64",
        ),
        (
            BARE,
            "%x = AtomicIAdd u64 (Bitcast global*u64 %out) 1:u32 0:u32 1:u64",
            "OpAtomicIAdd",
            "shaderBufferInt64Atomics",
        ),
        (
            with(Features::BUFFER_INT64_ATOMICS),
            "%x = AtomicIAdd u64 %tile 2:u32 0:u32 1:u64",
            "OpAtomicIAdd",
            "shaderSharedInt64Atomics",
        ),
        (
            Profile::TYPICAL,
            "ControlBarrier 1:u32 1:u32 784:u32",
            "OpControlBarrier",
            "a barrier across groups",
        ),
    ];
    for (profile, body, instruction, feature) in cases {
        let error = shader(tile, body, profile).unwrap_err();
        let text = error.to_string();
        assert!(
            text.contains(instruction) && text.contains(feature),
            "{text}"
        );
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
}

#[test]
fn floats_need_no_doubles() {
    let unary = "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt cos cosh cospi degrees erf erfc exp exp2 exp10 expm1 \
        lgamma log log2 log10 log1p logb radians round rsqrt sign sin sinh sinpi sqrt tan tanh tanpi tgamma";
    let binary = "atan2 atan2pi fdim fmod hypot maxmag nextafter pow powr remainder";
    for ty in ["f16", "f32"] {
        let calls = (unary
            .split_whitespace()
            .map(|name| format!("{name} {ty} %x")))
        .chain(binary.split(' ').map(|name| format!("{name} {ty} %x %y")))
        .chain(["pown", "rootn", "ldexp"].map(|name| format!("{name} {ty} %x %n")))
        .chain([
            format!("fma {ty} %x %y %x"),
            format!("ConvertUToF {ty} (ConvertFToU %u128 %x)"),
        ]);
        let mut body = format!(
            "%n = Load u32 %out; %to = Bitcast global*{ty} %out; %x = Load {ty} %to; %y = ConvertSToF {ty} %n
            %printed = printf u32 %format %x 1.5:f64"
        );
        calls.for_each(|call| body += &format!("; Store %to ({call})"));
        if let Err(error) = shader(
            &(string("%format", "%f %g") + "%u128 = TypeInt 128 0"),
            &body,
            BARE,
        ) {
            panic!("{error}");
        }
    }
}

#[test]
fn only_the_words_in_use_are_passed() {
    let module = |words: u32| {
        let sum = (0..words).fold("0:u64".to_owned(), |sum, at| {
            format!("(IAdd u64 {sum} (CompositeExtract u64 %big {}))", 2 * at)
        });
        kernel_cases::assemble(&format!(
            r#"EntryPoint 6 %main "main"; Define %main void %big=u64[100] %out=global*u64
            %start: Store %out {sum}; Return; FunctionEnd"#
        ))
    };
    for (words, spills) in [(3, false), (40, true)] {
        let shader = translate(&[module(words)], BARE)
            .unwrap()
            .shaders
            .unwrap()
            .kernels
            .remove(0);
        let inputs = shader.pushed.iter().chain(&shader.spilled);
        let of_first = inputs.filter(|input| matches!(input, Input::Argument { index: 0, .. }));
        assert_eq!(of_first.count(), words as usize);
        assert_eq!(!shader.spilled.is_empty(), spills);
        assert!(
            8 * (shader.pushed.len() + usize::from(spills)) <= BARE.push_constant_bytes as usize
        );
    }
}
