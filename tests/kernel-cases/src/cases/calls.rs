//! Calls that are not inlined, and calls through pointers.

use crate::sheet::Sheet;
use crate::{Device, Shape};

const LEVELS: u32 = 12;

fn tree(level: u32, x: u32, leaf: &impl Fn(u32) -> u32) -> u32 {
    match level.checked_sub(1) {
        Some(below) => tree(below, tree(below, x, leaf) ^ level, leaf),
        None => leaf(x),
    }
}

/// Each function calls the one before it twice, which is too much to inline.
pub fn subroutines(device: &dyn Device) {
    let shape = Shape {
        dimensions: 3,
        groups: [2, 1, 2],
        group_size: [5, 3, 4],
        offset: [100, 0, 0],
    };
    let mut s = Sheet::shaped(shape);
    s.declarations = "%tile = Variable local*u32 Workgroup 9:u32
        Define %f0 u32 %x0=u32; %l0:
        %place = UConvert u32 (IAdd u64 @GlobalInvocationId.0 (IMul u64 @LocalInvocationId.2 @WorkgroupId.2))
        ReturnValue (IAdd u32 (IMul u32 %x0 (Load u32 %tile)) (IAdd u32 %place @SubgroupLocalInvocationId)); FunctionEnd"
        .into();
    for (below, n) in (1..=LEVELS).enumerate() {
        s.declarations += &format!(
            "; Define %f{n} u32 %x{n}=u32; %l{n}: %half{n} = FunctionCall u32 %f{below} %x{n}
            ReturnValue (FunctionCall u32 %f{below} (BitwiseXor u32 %half{n} {n}:u32)); FunctionEnd"
        );
    }
    // It sums 1 to n by recursion, through a copy of its own, and says where a pointer points.
    s.declarations += "; Decorate %copy FuncParamAttr 2
        Define %sum {u32,bool} %copy=private*u32 %probe=generic*u32
        %entry: %n = Load u32 %copy; BranchConditional (IEqual bool %n 0:u32) %last %more
        %last: %found = ConvertPtrToU u64 (GenericCastToPtrExplicit private*u32 %probe Function)
        ReturnValue (CompositeConstruct {u32,bool} 0:u32 (INotEqual bool %found 0:u64))
        %more: Store %copy (ISub u32 %n 1:u32)
        %rest = FunctionCall {u32,bool} %sum %copy (Select generic*u32 (IEqual bool %n 3:u32) (PtrCastToGeneric generic*u32 %copy) %probe)
        ReturnValue (CompositeInsert {u32,bool} (IAdd u32 (CompositeExtract u32 %rest 0) (IAdd u32 (Load u32 %copy) 1:u32)) %rest 0)
        FunctionEnd";
    let (rows, width) = (s.rows.clone(), device.sub_group_size());
    s.by_item(&format!("FunctionCall u32 %f{LEVELS} %a"), |item| {
        let [x, y, z] = [item % 10, item / 10 % 3, item / 30];
        let lane = ((z % 4 * 3 + y) * 5 + x % 5) % width;
        let place = (100 + x + z % 4 * (z / 4) + lane) as u32;
        tree(LEVELS, rows[item][0] as u32, &|x| {
            x.wrapping_mul(9).wrapping_add(place)
        })
    });
    s.variables = "%count = Variable private*u32 Function".into();
    s.code(
        "Store %count (UMod u32 %b 6:u32)
        %summed = FunctionCall {u32,bool} %sum %count (PtrCastToGeneric generic*u32 %tile)",
    );
    s.bits("CompositeExtract u32 %summed 0", |[_, b, _]| {
        (0..=b % 6).sum::<u64>()
    });
    s.bits("CompositeExtract bool %summed 1", |[_, b, _]| b % 6 >= 3);
    s.bits("Load u32 %count", |[_, b, _]| b % 6);
    s.check(device);
}

/// A table of virtual functions, of which one is in another module and one calls through it again.
pub fn function_pointers(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(3, 40));
    s.declarations = r#"%signature = TypeFunction u32 u32; %pointer = TypePointer 5605 %signature
        Decorate %triple LinkageAttributes "triple" Import; Define %triple u32 %t=u32; FunctionEnd
        Decorate %absent LinkageAttributes "absent" Import; Define %absent u32 %u=u32; FunctionEnd
        %to_increment = ConstantFunctionPointerINTEL %pointer %increment; %to_triple = ConstantFunctionPointerINTEL %pointer %triple
        %to_again = ConstantFunctionPointerINTEL %pointer %again; %to_absent = ConstantFunctionPointerINTEL %pointer %absent
        %to_real = ConstantFunctionPointerINTEL %pointer %real; %to_total = ConstantFunctionPointerINTEL %pointer %total
        %entries = ConstantComposite %pointer[4] %to_increment %to_triple %to_again %to_absent
        %table = Variable global*%pointer[4] CrossWorkgroup %entries
        Define %increment u32 %x=u32; %l1: ReturnValue (IAdd u32 %x 1:u32); FunctionEnd
        Define %real f32 %r=f32; %l2: ReturnValue (FNegate f32 %r); FunctionEnd
        Define %again u32 %y=u32; %l3: %next = Load %pointer (AccessChain global*%pointer %table (BitwiseAnd u32 %y 1:u32))
        ReturnValue (Not u32 (FunctionPointerCallINTEL u32 %next %y)); FunctionEnd
        Define %total u32 %p=u32 %q=u32; %l4: ReturnValue (IAdd u32 %q (GroupIAdd u32 2:u32 Reduce %p)); FunctionEnd"#
        .into();
    s.launch.modules.push(crate::assemble(
        r#"Decorate %triple LinkageAttributes "triple" Export
        Define %triple u32 %x=u32; %entry: ReturnValue (IMul u32 %x 3:u32); FunctionEnd"#,
    ));
    s.code("%chosen = Load %pointer (AccessChain global*%pointer %table (UMod u32 %b 3:u32))");
    s.bits("FunctionPointerCallINTEL u32 %chosen %a", |[a, b, _]| {
        let simple = [a + 1, a * 3];
        [simple[0], simple[1], !simple[a as usize % 2]][b as usize % 3]
    });
    s.bits("PtrEqual bool %chosen %to_triple", |[_, b, _]| b % 3 == 1);
    s.bits("FunctionPointerCallINTEL f32 %to_real 2:f32", |_| -2.0);
    s.bits(
        "FunctionPointerCallINTEL u32 %to_total 1:u32 %c",
        |[.., c]| c + 40,
    );
    s.check(device);
}
