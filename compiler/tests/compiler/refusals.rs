//! Bad input gets an error that says what and where.

use ferrule_compiler::ErrorKind::{self, Link, Malformed, Shader, TooLarge, Unsupported};
use ferrule_compiler::{Module, Program, Result, Target, Translation};
use kernel_cases::{assemble, kernel};

use crate::host::TARGETS;

pub fn translate(bytes: &[u8], target: Target) -> Result<Translation> {
    Program::link([Module::parse(bytes)?])?.translate(target)
}

#[track_caller]
fn assert_refused(bytes: &[u8], kind: ErrorKind, words: &[&str]) {
    for target in TARGETS {
        let error = translate(bytes, target).expect_err("a refusal");
        assert_eq!(error.kind(), kind, "{error}");
        assert!(
            words.iter().all(|word| error.to_string().contains(word)),
            "{words:?} are not in: {error}"
        );
    }
}

#[test]
fn what_is_not_a_whole_module() {
    let whole = kernel("", "Store %out 1:u32");
    assert_refused(b"; SPIR-V\n; Version: 1.0\n", Malformed, &["magic"]);
    assert_refused(
        &whole[..whole.len() - 12],
        Malformed,
        &["\"main\"", "OpStore", "ends inside"],
    );
    assert_refused(
        &[&whole[..], &[0; 4]].concat(),
        Malformed,
        &["length is zero"],
    );
    for length in 0..whole.len() {
        let kernels = translate(&whole[..length], Target::C)
            .map_or(0, |translation| translation.kernels.len());
        assert_eq!(kernels, 0, "at {length} bytes");
    }
}

#[test]
fn other_flavours() {
    assert_refused(&assemble("EntryPoint 5 %main \"blur\""), Shader, &["blur"]);
    assert_refused(&assemble("MemoryModel 0 1"), Shader, &["shader"]);
    assert_refused(&assemble("MemoryModel 1 2"), Unsupported, &["Physical64"]);
}

#[test]
fn faulty_instructions() {
    let cases = [
        ("%x = IAdd u32 1:u32 1:u64", Malformed, "OpIAdd"),
        ("%x = FAdd u32 1:u32 1:u32", Malformed, "OpFAdd"),
        ("%x = sin u32 1:u32", Malformed, "sin"),
        ("%x = IAdd u32 1:u32", Malformed, "too few operands"),
        ("Store %out %nothing", Malformed, "OpStore"),
        ("Branch %nowhere", Malformed, "OpBranch"),
        (
            "%x = CompositeExtract u32 (Undef u32x2) 2",
            Malformed,
            "no member 2",
        ),
        (
            "Branch %next; %next: %x = Phi u32 1:u32 %next",
            Malformed,
            "OpPhi",
        ),
        ("%x = Undef u32; %x = Undef u32", Malformed, "second time"),
        (
            "%x = ImageRead u32x4 (Undef u64) 0:u32",
            Malformed,
            "is not an image",
        ),
        ("ImageWrite %out 0:u32 0:u32", Malformed, "is not an image"),
        (
            "%x = ReadPipe u32 %out %out 4:u32 4:u32",
            Unsupported,
            "OpReadPipe",
        ),
        (
            "ControlBarrier 2:u32 2:u32 0:u32; %x = FunctionCall void %main %out",
            Unsupported,
            "recursive",
        ),
        (
            "ControlBarrier 0:u32 1:u32 0:u32",
            Unsupported,
            "OpControlBarrier",
        ),
        ("%x = printf u32 %out", Unsupported, "not a constant"),
    ];
    for (body, kind, word) in cases {
        assert_refused(&kernel("", body), kind, &["kernel \"main\"", word]);
    }
    assert_refused(
        &kernel("%wide = TypeInt 129 0", "%x = Undef %wide"),
        Unsupported,
        &["OpTypeInt", "129"],
    );
    assert_refused(
        &kernel(
            "%odd = TypeInt 24 0",
            "AtomicStore %out 1:u32 0:u32 (Undef %odd)",
        ),
        Unsupported,
        &["OpAtomicStore", "24 bits"],
    );
    assert_refused(
        &kernel("ExecutionMode %main 35 128", ""),
        Unsupported,
        &["sub-groups of 128"],
    );
    let skips = "BranchConditional (Load bool %out) %use %define; %define: %x = Load u32 %out; Branch %use; %use: Store %out %x";
    assert_refused(
        &kernel("", skips),
        Malformed,
        &["OpLoad", "may not have run"],
    );
}

#[test]
fn missing_symbols() {
    for name in ["elsewhere", "__devicelib_unheard_of"] {
        let import =
            format!("Decorate %f LinkageAttributes \"{name}\" Import; Define %f void; FunctionEnd");
        assert_refused(
            &kernel(&import, "%x = FunctionCall void %f"),
            Link,
            &["\"main\"", "OpFunctionCall", name],
        );
    }
    let import =
        "Decorate %v LinkageAttributes \"counter\" Import; %v = Variable global*u32 CrossWorkgroup";
    assert_refused(&kernel(import, "Store %v 1:u32"), Link, &["counter"]);
    let module = Module::parse(&kernel("", "")).unwrap();
    assert_eq!(
        Program::link([module.clone(), module]).unwrap_err().kind(),
        Link
    );
}

#[test]
fn past_the_limits() {
    let chain = |first: &str, count, link: &dyn Fn(usize) -> String| {
        (1..=count)
            .map(link)
            .fold(first.to_owned(), |text, next| text + "\n" + &next)
    };
    let nested = chain("%t0 = TypeStruct u8", 5000, &|n| {
        format!("%t{n} = TypeStruct %t{}", n - 1)
    });
    assert_refused(&kernel(&nested, "%x = Undef %t5000"), TooLarge, &["nest"]);
    assert_refused(
        &kernel("%t = TypeStruct %t", "%x = Undef %t"),
        TooLarge,
        &["nest"],
    );
    let doubling = chain("%t0 = TypeStruct", 60, &|n| {
        format!("%t{n} = TypeStruct %t{0} %t{0}", n - 1)
    });
    assert_refused(&kernel(&doubling, "%x = Undef %t60"), TooLarge, &["parts"]);
    assert_refused(
        &kernel(
            "",
            "%x = Variable private*u64[99999999999][99999999999] Function",
        ),
        TooLarge,
        &["bytes"],
    );
    // Each function must be inlined, for its barrier.
    let calls = chain(
        "Define %f0 void; %l0: ControlBarrier 2:u32 2:u32 0:u32; Return; FunctionEnd",
        50,
        &|n| {
            format!(
                "Define %f{n} void; %l{n}: %a{n} = FunctionCall void %f{0}; %b{n} = FunctionCall void %f{0}; Return; FunctionEnd",
                n - 1
            )
        },
    );
    let error =
        translate(&kernel(&calls, "%x = FunctionCall void %f50"), Target::Cuda).unwrap_err();
    assert_eq!(error.kind(), TooLarge);
}

#[test]
fn one_long_name_for_every_variable() {
    let name = "n".repeat(200_000);
    let mut text =
        format!("%named = DecorationGroup; Decorate %named HostAccessINTEL 3 \"{name}\"\n");
    for n in 0..1000 {
        text +=
            &format!("%v{n} = Variable global*u32 CrossWorkgroup; GroupDecorate %named %v{n}\n");
    }
    let refusal = translate(&kernel(&text, ""), Target::C).err();
    assert_eq!(refusal.map(|error| error.kind()), Some(TooLarge));
}

#[test]
fn a_kernel_that_is_refused_fails_alone() {
    let others = r#"Decorate %f LinkageAttributes "__devicelib_unheard_of" Import; Define %f void; FunctionEnd
        EntryPoint 6 %pipe "pipe"; Define %pipe void %p=global*u32
        %a: %x = ReadPipe u32 %p %p 4:u32 4:u32; Return; FunctionEnd
        EntryPoint 6 %caller "caller"; Define %caller void; %b: %y = FunctionCall void %f; Return; FunctionEnd"#;
    for target in TARGETS {
        let translation = translate(&kernel(others, "Store %out 1:u32"), target).unwrap();
        let names = translation.kernels.iter().map(|kernel| &kernel.name);
        assert!(names.eq(["main"]));
        let refusals = translation.refusals.iter();
        let refusals = refusals.map(|refusal| (&refusal.kernel[..], refusal.error.kind()));
        assert!(refusals.eq([("pipe", Unsupported), ("caller", Link)]));
    }
}
