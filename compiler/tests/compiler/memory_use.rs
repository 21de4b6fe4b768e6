//! What a translation says of the memory that a kernel may use.

use ferrule_compiler::Access;
use kernel_cases::assemble;

use crate::host::TARGETS;
use crate::refusals::translate;

const PARAMETERS: &str = "%a=global*u64 %b=global*u64 %table=global*u64 %s=private*u64[4] %l=local*u64 %low=u32 %high=u32";

/// Lists the accesses, such as `Read a, Write s+8`. Reads of `%table` are left out.
///
/// `%s` is passed by value, and `%w0` to `%w3` are its words. `%pa` and `%pb` are the pointers as
/// integers, `%loaded` is read through `%table`, and `%id` and `%odd` differ between work-items.
fn accesses(declarations: &str, body: &str) -> String {
    let words: String = (0..4)
        .map(|word| format!("%w{word} = Load u64 (AccessChain private*u64 %s {word}:u64);"))
        .collect();
    let module = assemble(&format!(
        "EntryPoint 6 %main \"main\"; Decorate %s FuncParamAttr 2; {declarations}
        Define %main void {PARAMETERS}
        %start: {words} %loaded = Load u64 %table; %id = CopyObject u64 @LocalInvocationId.0
        %pa = ConvertPtrToU u64 %a; %pb = ConvertPtrToU u64 %b; %odd = IEqual bool %id 1:u64
        {body}; Return; FunctionEnd",
    ));
    let [memory, others @ ..] =
        TARGETS.map(|target| translate(&module, target).unwrap().kernels.remove(0).memory);
    assert!(others.iter().all(|other| *other == memory));

    let mut places = Vec::new();
    let names = ["a", "b", "table", "s", "l", "low", "high"];
    assert_eq!(memory.params.len(), names.len());
    for (name, param) in names.into_iter().zip(&memory.params) {
        for pointer in &param.pointers {
            let place = match pointer.offset {
                0 => name.to_owned(),
                offset => format!("{name}+{offset}"),
            };
            places.push((place, pointer.access));
        }
        places.push((format!("{name}+any"), param.anywhere));
    }
    places.push(("indirect".into(), memory.indirect));
    if memory.globals != memory.indirect {
        assert!(memory.globals > memory.indirect);
        places.push(("globals".into(), memory.globals));
    }
    let listed = places
        .into_iter()
        .filter(|&(_, access)| access != Access::None)
        .map(|(place, access)| format!("{access:?} {place}"))
        .filter(|text| text != "Read table");
    listed.collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn check(body: &str, expected: &str) {
    assert_eq!(accesses("", body), expected, "{body}");
}

/// A store through the integer `address`, which `setup` may help to compute.
fn store_through(setup: &str, address: &str) -> String {
    format!("{setup}; Store (ConvertUToPtr global*u64 {address}) 1:u64")
}

#[track_caller]
fn check_base(setup: &str, address: &str, expected: &str) {
    check(&store_through(setup, address), expected);
}

#[track_caller]
fn check_indirect(setup: &str, address: &str) {
    let found = accesses("", &store_through(setup, address));
    assert!(
        found.contains("Write indirect"),
        "{setup} {address}: {found}"
    );
}

#[test]
fn each_operation_reads_or_writes_its_operands() {
    check("Store %a %pb", "Write a");
    check("Store %a (Load u64 %b)", "Write a, Read b");
    check("Store %a (Load u64 %a)", "Write a");
    check("Store %l (Load u64 %a)", "Read a");
    check("CopyMemorySized %b %a %loaded", "Read a, Write b");
    check("%x = AtomicIAdd u64 %b 1:u32 0:u32 1:u64", "Write b");
    check(
        "%x = vstoren void (vloadn u64x2 %id %a 2) %id %b",
        "Read a, Write b",
    );
    check("%x = fract f64 1.5:f64 (Bitcast global*f64 %b)", "Write b");
    let event = "%event = TypeEvent; %none = ConstantNull %event";
    for (operands, expected) in [("%l %a", "Read a"), ("%a %l", "Write a")] {
        let body = format!("%x = GroupAsyncCopy %event 2:u32 {operands} 8:u64 1:u64 %none");
        assert_eq!(accesses(event, &body), expected);
    }
}

#[test]
fn the_device_library_reads_and_writes() {
    let import = |name| {
        format!(
            "Decorate %f LinkageAttributes \"__devicelib_{name}\" Import; Define %f void; FunctionEnd"
        )
    };
    let compare = "%x = FunctionCall u32 %f %a %b 8:u64";
    assert_eq!(accesses(&import("memcmp"), compare), "Read a, Read b");
    let clear = "%x = FunctionCall global*u64 %f %a 0:u32 8:u64";
    assert_eq!(accesses(&import("memset"), clear), "Write a");
}

#[test]
fn globals_and_printing_are_told_apart_from_arguments() {
    let declarations = "%g = Variable global*u64 CrossWorkgroup
        %format = Variable constant*u8[3] UniformConstant (ConstantComposite u8[3] 37:u8 115:u8 0:u8)";
    for (body, expected) in [
        ("Store %a (Load u64 %g)", "Write a, Read globals"),
        ("Store %g 1:u64", "Write globals"),
        ("%x = printf u32 %format %b", "Read b, Write globals"),
        (&store_through("", "(Load u64 %g)"), "Write indirect"),
    ] {
        assert_eq!(accesses(declarations, body), expected);
    }
}

#[test]
fn a_loaded_index_leaves_the_base_known() {
    check(
        "Store (PtrAccessChain global*u64 %a %loaded) 1:u64",
        "Write a",
    );
    let bytes = "(PtrAccessChain global*u8 (ConvertUToPtr global*u8 %w2) %loaded)";
    check(&format!("Store {bytes} 1:u8"), "Write s+16");
    check_base("", "(IAdd u64 %pa %loaded)", "Write a");
    check_base("", "(IAdd u64 %loaded (IAdd u64 %pa %w0))", "Write a");
    check_base("", "(IAdd u64 %w1 (IMul u64 %loaded 8:u64))", "Write s+8");
    check_base(
        "",
        "(IAdd u64 (ShiftLeftLogical u64 %loaded 3:u64) %w1)",
        "Write s+8",
    );
    check_base("", "(ISub u64 %w1 (UConvert u64 %low))", "Write s+8");
    check_base(
        "",
        "(BitwiseAnd u64 (IAdd u64 %w3 15:u64) -16:u64)",
        "Write s+24",
    );
    check_base("", "(IAdd u64 %w0 %w1)", "Write s, Write s+8");
}

#[test]
fn a_base_that_no_argument_holds_is_indirect() {
    check(
        "Store %a (Load u64 (ConvertUToPtr global*u64 %loaded))",
        "Write a, Read indirect",
    );
    for address in [
        "%loaded",
        "(Load u64 %l)",
        "(AtomicLoad u64 %table 1:u32 0:u32)",
        "(IAdd u64 %w0 %loaded)",
        "(IMul u64 %w0 8:u64)",
        "(BitwiseXor u64 %pa %loaded)",
        "(BitwiseAnd u64 %w0 281474976710655:u64)",
        "(Select u64 %odd %pa %loaded)",
        "(Select u64 %odd %pa 140737488289792:u64)",
        "(IAdd u64 %w0 140737488289792:u64)",
        "(IAdd u64 %w0 (IMul u64 (UDiv u64 %loaded 24:u64) 24:u64))",
        "(IAdd u64 (ISub u64 %pa %pb) %loaded)",
        "(IAdd u64 %pa (ISub u64 %loaded %pb))",
        "(ISub u64 (IAdd u64 %pa %loaded) %pb)",
        "(Bitcast u64 (CompositeConstruct u32x2 %low %high))",
        "(ConvertPtrToU u64 (PtrAccessChain global*u8 (ConvertUToPtr global*u8 0:u64) %loaded))",
    ] {
        check_indirect("", address);
    }
}

#[test]
fn an_address_is_followed_through_selects_vectors_and_shuffles() {
    check_base("", "(Select u64 %odd %pa %w1)", "Write a, Write s+8");
    check_base("", "(Select u64 %odd %pa 0:u64)", "Write a");
    let vector = "%v = CompositeConstruct u64x2 %pa %pb";
    check_base(
        vector,
        "(CompositeExtract u64 (VectorShuffle u64x2 %v %v 1 0) 0)",
        "Write b",
    );
    check_base(
        vector,
        "(VectorExtractDynamic u64 %v %loaded)",
        "Write a, Write b",
    );
    let lane = "(UConvert u32 %loaded)";
    check_base(
        "",
        &format!("(GroupNonUniformShuffle u64 3:u32 %w2 {lane})"),
        "Write s+16",
    );
    check_base("", "(Bitcast u64 (Bitcast f64 %w2))", "Write s+16");
}

#[test]
fn an_address_is_followed_round_a_loop() {
    let walk = |step| {
        format!(
            "Branch %loop
            %loop: %at = Phi u64 %pa %start %next %loop; %next = CopyObject u64 {step}
            BranchConditional (IEqual bool %next %w0) %end %loop
            %end: Nop"
        )
    };
    check_base(&walk("(IAdd u64 %at 8:u64)"), "%at", "Write a");
    check_base(&walk("%pb"), "%at", "Write a, Write b");
    check_indirect(&walk("(Load u64 (ConvertUToPtr global*u64 %at))"), "%at");
}

/// The load at an unknown offset keeps it from being promoted.
const VARIABLE: &str = "%v = Variable private*u64[4] Function
    %v0 = AccessChain private*u64 %v 0:u64; %v1 = AccessChain private*u64 %v 1:u64
    %any = AccessChain private*u64 %v %id; %bytes = Bitcast private*u8 %v
    Store %l (Load u64 %any)";

#[test]
fn an_address_is_followed_through_private_memory() {
    let both = format!("{VARIABLE}; Store %v0 %pa; Store %v1 %pb");
    check_base(&both, "(Load u64 %v1)", "Write b");
    check_base(&both, "(Load u64 %any)", "Write a, Write b");
    let beside_an_index = format!("{VARIABLE}; Store %v0 %loaded; Store %v1 %pb");
    check_base(&beside_an_index, "(Load u64 %v1)", "Write b");
    check_indirect(&beside_an_index, "(Load u64 %v0)");
    let unplaced = format!("{VARIABLE}; Store %v0 %pa; Store %any %pb");
    check_base(&unplaced, "(Load u64 %v0)", "Write a, Write b");
    let through_a_pointer = format!(
        "{VARIABLE}; %p = Variable private*private*u64 Function; Store %p %v1
        Store (Load private*u64 %p) %pb; Store %v0 %pa"
    );
    check_base(&through_a_pointer, "(Load u64 %v1)", "Write b");
}

#[test]
fn an_address_is_followed_through_copies_of_a_struct() {
    let copied = format!("{VARIABLE}; CopyMemory %v %s; Store %v0 %pa");
    check_base(&copied, "(Load u64 %v1)", "Write s+8");
    check_base(&copied, "(Load u64 %v0)", "Write a, Write s");
    check_base(
        "",
        "(Load u64 (AccessChain private*u64 %s %id))",
        "Write s+any",
    );
    let partly = format!("{VARIABLE}; CopyMemorySized %v %s %loaded");
    check_base(&partly, "(Load u64 %v1)", "Write s+any");
    let packed = "(Bitcast private*u64 (PtrAccessChain private*u8 (Bitcast private*u8 %s) 3:u64))";
    check_base("", &format!("(Load u64 {packed} 2 1)"), "Write s+3");
}

#[test]
fn an_address_that_is_overwritten_in_private_memory_is_indirect() {
    let byte = |offset| format!("(PtrAccessChain private*u8 %bytes {offset})");
    for overwrite in [
        format!("Store {} (UConvert u8 %loaded)", byte("13:u64")),
        format!("Store {} (UConvert u8 %loaded)", byte("%id")),
        format!("Store (Bitcast private*u64 {}) %pb 2 1", byte("4:u64")),
        "CopyMemorySized %v %table 16:u64".into(),
        "CopyMemorySized %v %s 12:u64".into(),
        "CopyMemorySized %v %table %id".into(),
        "%x = AtomicExchange u64 %v1 1:u32 0:u32 %loaded".into(),
        "Store %l (ConvertPtrToU u64 %v1); Store (ConvertUToPtr private*u64 (Load u64 %l)) %pb"
            .into(),
    ] {
        check_indirect(
            &format!("{VARIABLE}; Store %v1 %pa; {overwrite}"),
            "(Load u64 %v1)",
        );
    }
}

/// Each select adds one more variable to the origins, so following them all takes cubic time.
#[test]
fn a_kernel_that_would_take_more_than_linear_time_is_said_to_write_everything() {
    let selects = |count| {
        let mut body = String::from("%p0 = Variable private*u64 Function");
        for n in 1..=count {
            let variable = "(Variable private*u64 Function)";
            body += &format!("; %p{n} = Select private*u64 %odd {variable} %p{}", n - 1);
        }
        body + &format!("; Store %p{count} 1:u64")
    };
    check(&selects(20), "");
    check(&selects(500), "Write indirect");
}

#[test]
fn a_long_kernel_stays_precise() {
    let step = "Store (PtrAccessChain global*u64 %a %loaded) (Load u64 %b);";
    check(&step.repeat(5000), "Write a, Read b");
}

const RECURSIVE: &str = "Define %f void %to=global*u64 %from=global*u64
        %entry: Store %to 1:u64; BranchConditional (IEqual bool (Load u64 %from) 0:u64) %again %end
        %again: %r = FunctionCall void %f %to %from; Branch %end
        %end: Return; FunctionEnd";

#[test]
fn an_address_is_followed_into_a_subroutine_unless_that_recurses() {
    let call = "%x = FunctionCall void %f %a %b";
    let used = accesses(RECURSIVE, call);
    assert!(used.ends_with("Write indirect"), "{used}");

    let chain = |leaf: &str| {
        let mut text = format!(
            "Define %f0 void %to0=global*u64 %from0=global*u64; %l0: {leaf}; Return; FunctionEnd"
        );
        for (below, n) in (1..16).enumerate() {
            let call = format!("FunctionCall void %f{below} %to{n} %from{n}");
            text += &format!(
                "; Define %f{n} void %to{n}=global*u64 %from{n}=global*u64
                %l{n}: %x{n} = {call}; %y{n} = {call}; Return; FunctionEnd"
            );
        }
        accesses(&text, "%x = FunctionCall void %f15 %a %b")
    };
    assert_eq!(chain("Store %to0 (Load u64 %from0)"), "Write a, Read b");
    let through = "Store (ConvertUToPtr global*u64 (Load u64 %from0)) 1:u64";
    assert_eq!(chain(through), "Read b, Write indirect");
}
