//! What a translation says of its kernels and globals, and what it does with a module's text.

use std::io::Write;
use std::process::Command;

use ferrule_compiler::ParamKind::{Image, Local, Pointer, Sampler, Value};
use ferrule_compiler::{Module, Program, Target};
use kernel_cases::{Arg, Shape, assemble, kernel, string};

use crate::host::{TARGETS, build, execute};
use crate::refusals::translate;

#[test]
fn describes_a_kernel() {
    let module = assemble(
        r#"EntryPoint 6 %k "k"; ExecutionMode %k LocalSize 8 4 2; Decorate %s FuncParamAttr 2
        %image = TypeImage void 1 0 0 0 0 0 0; %sampler = TypeSampler; %tile = Variable local*u32[10] Workgroup
        %n = SpecConstant u16 1; Decorate %n SpecId 9
        Define %k void %p=global*f32 %l=local*u8 %v=f32x3 %s=private*{u8,u16} %i=%image %m=%sampler
        %start: Store (AccessChain local*u32 %tile %n) 0:u32; Return; FunctionEnd"#,
    );
    let program = Program::link([Module::parse(&module).unwrap()]).unwrap();
    assert!(program.kernel_names().eq(["k"]));
    for target in TARGETS {
        let kernel = &program.translate(target).unwrap().kernels[0];
        let params: Vec<_> = kernel
            .params
            .iter()
            .map(|param| (param.kind, param.size, param.align))
            .collect();
        assert_eq!(
            params,
            [
                (Pointer, 8, 8),
                (Local, 8, 8),
                (Value, 16, 16),
                (Value, 4, 2),
                (Image, 64, 8),
                (Sampler, 8, 8)
            ]
        );
        assert_eq!(
            (kernel.static_local_bytes, kernel.required_group_size),
            (40, Some([8, 4, 2]))
        );
    }
}

/// To look through the function once for each of its names would take minutes.
#[test]
fn links_many_names_for_one_long_function() {
    const COUNT: usize = 100_000;
    let names = (0..COUNT).map(|n| format!("EntryPoint 6 %main \"k{n}\"\n"));
    let declarations = names.collect::<String>() + "Define %f void; %l: Return; FunctionEnd";
    let module = kernel(&declarations, &"%x = FunctionCall void %f;".repeat(COUNT));
    let program = Program::link([Module::parse(&module).unwrap()]).unwrap();
    assert_eq!(program.kernel_names().count(), COUNT + 1);
}

#[test]
fn reads_either_byte_order() {
    let little = kernel("", "Store %out 258:u32");
    let big: Vec<u8> = little
        .chunks(4)
        .flat_map(|word| word.iter().rev().copied())
        .collect();
    assert_eq!(
        translate(&big, Target::C).unwrap(),
        translate(&little, Target::C).unwrap()
    );
}

#[test]
fn the_host_reaches_a_global() {
    let global =
        r#"%g = Variable global*u32 CrossWorkgroup 41:u32; Decorate %g HostAccessINTEL 3 "answer""#;
    let translation = translate(
        &kernel(global, "%old = AtomicIIncrement u32 %g 1:u32 0:u32"),
        Target::C,
    )
    .unwrap();
    let (library, global) = (build(&translation), &translation.globals[0]);
    assert_eq!((global.name.as_str(), global.size), ("answer", 4));
    execute(
        &library,
        &translation.kernels[0],
        Shape::line(1, 1),
        &mut [Arg::Buffer(&mut [0])],
    );
    // SAFETY: the symbol is the global, which holds a `u32`.
    let value = unsafe { **library.get::<*const u32>(&global.symbol).unwrap() };
    assert_eq!(value, 42);
}

#[test]
fn the_cpu_gives_a_required_sub_group_size() {
    for size in Target::C.sub_group_sizes() {
        let body = "%old = AtomicIAdd u32 %out 1:u32 0:u32 (GroupIAdd u32 3:u32 Reduce 1:u32)";
        let translation = translate(
            &kernel(&format!("ExecutionMode %main 35 {size}"), body),
            Target::C,
        )
        .unwrap();
        let mut out = [0];
        execute(
            &build(&translation),
            &translation.kernels[0],
            Shape::line(1, 64),
            &mut [Arg::Buffer(&mut out)],
        );
        assert_eq!(out, [64 * u64::from(size)]);
    }
}

#[test]
fn a_format_cannot_read_or_write_more_than_it_is_given() {
    for format in ["%n", "%d %d", "%s", "%*d", "%.*f", "%ls", "%99999d"] {
        let module = kernel(&string("%format", format), "%x = printf u32 %format 1:u32");
        assert!(translate(&module, Target::C).is_err(), "{format}");
    }
}

/// Runs itself again as a child, to read what the kernel prints.
#[test]
fn prints_and_asserts_with_text_that_stays_text() {
    const AWKWARD: &str = "\"); fr_types /* ??/ \\ é\n#error";
    if std::env::var_os("PRINT_KERNEL").is_none() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child
            .arg("prints_and_asserts")
            .env("PRINT_KERNEL", "1")
            .output()
            .unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        let expected = format!(
            "{AWKWARD} -1 00ff 1.50,1.50 <file> x 100%\n   7|2.5  |0x10|1.500000|5% y\nsecond 3\nended"
        );
        assert!(
            output.status.success() && printed.contains(&expected),
            "{printed}"
        );
        assert_eq!(
            String::from_utf8(output.stderr).unwrap(),
            "file:7: file: global id: [1,2,3], local id: [4,5,6] Assertion `file` failed.\n"
        );
        return;
    }
    let declarations = string(
        "%format",
        &format!("{AWKWARD} %hhd %04x %.2v2hlf <%s> %c 100%%\n"),
    ) + &string("%file", "file")
        + &string("%starred", "%*d|%-*.*f|%p|%Lf|5% y\n")
        + &string("%first", "first %d\n")
        + &string("%second", "second %d\n")
        + "EntryPoint 6 %main \"a b(){}*/\n#error\"; Name %fail \"__devicelib_assert_fail\"
        Define %fail void; %fallback: Return; FunctionEnd";
    let body = "%x = printf u32 %format 255:u32 255:u64 (CompositeConstruct f32x2 1.5:f32 1.5:f32) %file 120:u32
        %z = printf u32 %starred 4:u32 7:u32 5:u32 1:u32 2.5:f64 16:u64 1.5:f32
        %one = Bitcast constant*u8 %first; %other = Bitcast constant*u8 %second
        %w = printf u32 (Select constant*u8 (IEqual bool @LocalInvocationId.0 1:u64) %one %other) 3:u32
        %y = FunctionCall void %fail %file %file 7:u32 %file 1:u64 2:u64 3:u64 4:u64 5:u64 6:u64";
    let translation = translate(&kernel(&declarations, body), Target::C).unwrap();
    let status = execute(
        &build(&translation),
        &translation.kernels[1],
        Shape::line(1, 1),
        &mut [Arg::Buffer(&mut [0])],
    );
    assert_eq!(status, 1);
    // Past C's buffer, so this comes first unless the kernel's text has been flushed.
    writeln!(std::io::stdout(), "ended").unwrap();
}

#[test]
fn nothing_runs_ahead_of_the_trap_that_guards_it() {
    let body =
        "BranchConditional (ULessThan bool @LocalInvocationId.0 (ConvertPtrToU u64 %out)) %bad %ok
        %bad: Unreachable
        %ok: Store %out 1:u32";
    let (translation, mut out) = (translate(&kernel("", body), Target::C).unwrap(), [0; 4]);
    let (code, kernel) = (build(&translation), &translation.kernels[0]);
    let status = execute(
        &code,
        kernel,
        Shape::line(1, 8),
        &mut [Arg::Buffer(&mut out)],
    );
    assert_eq!((status, out), (1, [0; 4]));
}

#[test]
fn a_constant_address_of_a_built_in_holds_in_every_branch() {
    let bitcast = spirv::Op::Bitcast as u32;
    let declarations = format!(
        "%id = Variable input*u64 Input; Decorate %id BuiltIn GlobalLinearId
        %address = SpecConstantOp input*u64 {bitcast} %id"
    );
    let body = "%to = PtrAccessChain global*u64 (Bitcast global*u64 %out) @LocalInvocationId.0
        BranchConditional (ULessThan bool @LocalInvocationId.0 2:u64) %low %high
        %low: Store %to (Load u64 %address); Return
        %high: Store %to (IAdd u64 (Load u64 %address) 10:u64)";
    let translation = translate(&kernel(&declarations, body), Target::C).unwrap();
    let (code, kernel, mut out) = (build(&translation), &translation.kernels[0], [99; 4]);
    let status = execute(
        &code,
        kernel,
        Shape::line(1, 4),
        &mut [Arg::Buffer(&mut out)],
    );
    assert_eq!((status, out), (0, [0, 1, 12, 13]));
}
