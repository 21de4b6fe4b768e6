//! The source grows with the module, and no function in it is huge.

use ferrule_compiler::Target;
use kernel_cases::{Arg, Shape, kernel};

use crate::host::{TARGETS, build, execute};
use crate::refusals::translate;

fn source(declarations: &str, body: &str, target: Target) -> String {
    translate(&kernel(declarations, body), target)
        .unwrap()
        .source
}

/// Each function calls the one before it twice, so inlining them all would take 2^50 copies.
#[test]
fn a_call_tree_is_not_inlined_whole() {
    let mut tree =
        "Define %f0 u32 %x0=u32; %l0: ReturnValue (IMul u32 %x0 3:u32); FunctionEnd".to_owned();
    for (below, n) in (1..=50).enumerate() {
        let call = |salt| format!("(FunctionCall u32 %f{below} (IAdd u32 %x{n} {salt}:u32))");
        let (left, right) = (call(1), call(2));
        tree += &format!(
            "; Define %f{n} u32 %x{n}=u32; %l{n}: ReturnValue (BitwiseXor u32 {left} {right}); FunctionEnd"
        );
    }
    for target in TARGETS {
        let body = "Store %out (FunctionCall u32 %f50 (Load u32 %out))";
        let lines = source(&tree, body, target).lines().count();
        assert!(lines < 4000, "{lines} lines for {target:?}");
    }
}

#[test]
fn a_long_kernel_is_cut_into_short_functions() {
    let statement = |n| {
        format!(
            "%p{n} = PtrAccessChain global*u32 %out (IAdd u64 @GlobalLinearId {n}:u64)
            BranchConditional (IEqual bool (Load u32 %p{n}) 1:u32) %then{n} %next{n}
            %then{n}: Store %p{n} {n}:u32; Branch %next{n}; %next{n}: "
        )
    };
    let body: String = (0..2000).map(statement).collect();
    for target in TARGETS {
        let source = source("", &(body.clone() + "Nop"), target);
        let functions = source.split("\n}\n");
        let longest = functions.map(|text| text.lines().count()).max().unwrap();
        assert!(longest < 2500, "{longest} lines for {target:?}");
    }
}

#[test]
fn recursion_with_no_end_fails_the_launch() {
    for variable in ["u32[2]", "u32[20000]"] {
        let endless = format!(
            "Define %f void %p=private*u32; %entry: %v = Variable private*{variable} Function
            %mine = AccessChain private*u32 %v (Load u32 %p); Store %mine 0:u32
            %x = FunctionCall void %f %mine; Store %p 1:u32; Return; FunctionEnd
            Define %g void %q=global*u32; %top: %y = FunctionCall void %g %q; Store %q 1:u32; Return; FunctionEnd"
        );
        for call in ["%f (Variable private*u32 Function 0:u32)", "%g %out"] {
            let module = kernel(&endless, &format!("%z = FunctionCall void {call}"));
            let translation = translate(&module, Target::C).unwrap();
            let (code, kernel) = (build(&translation), &translation.kernels[0]);
            let out = &mut [Arg::Buffer(&mut [0])];
            assert_eq!(execute(&code, kernel, Shape::line(1, 1), out), 1);
        }
    }
}
