//! What reaches beyond one function: built-ins, constants from the host, calls and imports.

use crate::number::Scalar;
use crate::sheet::Expected::Near;
use crate::sheet::Sheet;
use crate::{Device, Shape, assemble};

pub fn built_ins(device: &dyn Device) {
    let shape = Shape {
        dimensions: 3,
        groups: [2, 3, 2],
        group_size: [5, 3, 7],
        offset: [10, 1 << 33, 3],
    };
    let (sizes, width) = (shape.global_size(), device.sub_group_size());
    let global = |item: usize| {
        [
            item % sizes[0],
            item / sizes[0] % sizes[1],
            item / sizes[0] / sizes[1],
        ]
    };
    let local = |item: usize| [0, 1, 2].map(|d| global(item)[d] % shape.group_size[d]);
    let index = |item: usize| (local(item)[2] * 3 + local(item)[1]) * 5 + local(item)[0];
    // The CPU cuts a group differently once a kernel can tell what its sub-groups are.
    for with_sub_groups in [false, true] {
        let mut s = Sheet::shaped(shape);
        for (d, size) in sizes.into_iter().enumerate() {
            s.by_item(&format!("CopyObject u64 @GlobalInvocationId.{d}"), |item| {
                global(item)[d] + shape.offset[d]
            });
            s.by_item(&format!("CopyObject u64 @LocalInvocationId.{d}"), |item| {
                local(item)[d]
            });
            s.by_item(&format!("CopyObject u64 @WorkgroupId.{d}"), |item| {
                global(item)[d] / shape.group_size[d]
            });
            s.by_item(&format!("CopyObject u64 @WorkgroupSize.{d}"), |_| {
                shape.group_size[d]
            });
            s.by_item(&format!("CopyObject u64 @NumWorkgroups.{d}"), |_| {
                shape.groups[d]
            });
            s.by_item(&format!("CopyObject u64 @GlobalSize.{d}"), |_| size);
            s.by_item(&format!("CopyObject u64 @GlobalOffset.{d}"), |_| {
                shape.offset[d]
            });
        }
        s.code("ControlBarrier 2:u32 2:u32 272:u32");
        s.by_item("CopyObject u32 @WorkDim", |_| 3);
        s.by_item("CopyObject u64 @LocalInvocationIndex", index);
        s.by_item(
            "Load u64 (AccessChain input*u64 %LocalInvocationId (UMod u64 %i 3:u64))",
            |item| local(item)[item % 3],
        );
        if with_sub_groups {
            s.by_item("CopyObject u32 @SubgroupMaxSize", |_| width);
            s.by_item("CopyObject u32 @NumSubgroups", |_| 105usize.div_ceil(width));
            s.by_item("CopyObject u32 @SubgroupId", |item| index(item) / width);
            s.by_item("CopyObject u32 @SubgroupLocalInvocationId", |item| {
                index(item) % width
            });
            s.by_item("CopyObject u32 @SubgroupSize", |item| {
                width.min(105 - index(item) / width * width)
            });
            s.code("%from = CompositeConstruct u64x3 4:u64 1:u64 6:u64");
            s.by_item(
                "GroupBroadcast u64 2:u32 @LocalInvocationIndex %from",
                |_| 99,
            );
        }
        s.check(device);
    }
}

pub fn specialisation_constants(device: &dyn Device) {
    for given in [false, true] {
        let mut s = Sheet::shaped(Shape::line(1, 8));
        s.declarations = "%count = SpecConstant u32 3; %flag = SpecConstantFalse bool; %real = SpecConstant f64 0 0
            %kept = SpecConstant u16 77
            Decorate %count SpecId 1; Decorate %flag SpecId 2; Decorate %real SpecId 40; Decorate %kept SpecId 5
            %twice = SpecConstantOp u32 132 %count 2:u32; %sum = SpecConstantOp f64 129 %real 1:f64
            %pair = SpecConstantComposite u32x2 %twice 1:u32; %array = TypeArray u16 %twice"
            .into();
        if given {
            s.launch.spec_constants = vec![
                (1, 10u32.to_le_bytes().into()),
                (2, vec![1]),
                (40, 0.5f64.to_le_bytes().into()),
            ];
        }
        let count = if given { 10 } else { 3 };
        s.bits("CopyObject bool %flag", |_| given);
        s.bits("CopyObject u16 %kept", |_| 77);
        s.bits("CopyObject f64 %sum", |_| if given { 1.5 } else { 1.0 });
        s.bits("CompositeExtract u32 %pair 0", |_| 2 * count);
        s.bits("SizeOf u32 (Bitcast global*%array %rows)", |_| 4 * count);
        s.check(device);
    }
}

pub fn calls_and_linking(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(2, 40));
    s.declarations = r#"Decorate %order LinkageAttributes "order" Import; Define %order {u32,u32} %x=u32 %y=u32; FunctionEnd
        Decorate %unused LinkageAttributes "never.called" Import; Define %unused void; FunctionEnd
        Decorate %base LinkageAttributes "base" Import; %base = Variable global*u32 CrossWorkgroup
        Decorate %copy FuncParamAttr 2
        Define %bump u32 %copy=private*u32
        %entry: Store %copy (IAdd u32 (Load u32 %copy) 1:u32); ControlBarrier 2:u32 2:u32 272:u32
        ReturnValue (Load u32 %copy); FunctionEnd"#
        .into();
    s.launch.modules.push(assemble(
        r#"Decorate %order LinkageAttributes "order" Export
        Decorate %base LinkageAttributes "base" Export; %base = Variable global*u32 CrossWorkgroup 12:u32
        Define %order {u32,u32} %x=u32 %y=u32
        %entry: BranchConditional (ULessThan bool %x %y) %keep %swap
        %keep: ReturnValue (CompositeConstruct {u32,u32} %x %y)
        %swap: ReturnValue (CompositeConstruct {u32,u32} %y %x); FunctionEnd"#,
    ));
    s.variables = "%mine = Variable private*u32 Function".into();
    s.code("Store %mine %a");
    s.bits(
        "CompositeExtract u32 (FunctionCall {u32,u32} %order %a %b) 0",
        |[a, b, _]| a.min(b),
    );
    s.bits(
        "CompositeExtract u32 (FunctionCall {u32,u32} %order %c %b) 1",
        |[_, b, c]| c.max(b),
    );
    s.bits("FunctionCall u32 %bump %mine", |[a, ..]| a + 1);
    s.bits("FunctionCall u32 %bump %mine", |[a, ..]| a + 1);
    s.bits("Load u32 %base", |_| 12);
    s.check(device);
}

pub fn device_library(device: &dyn Device) {
    let mut s = Sheet::of(Scalar::Float(32));
    let imports = [
        ("erff", "f32 %p1=f32"),
        ("modff", "f32 %p2=f32 %p3=private*f32"),
        ("scalbn", "f64 %p4=f64 %p5=u32"),
        ("lroundf", "u64 %p6=f32"),
        ("memset", "private*f32 %p7=private*f32 %p8=u32 %p9=u64"),
        (
            "memcpy",
            "private*f32 %p10=private*f32 %p11=private*f32 %p12=u64",
        ),
        ("memcmp", "u32 %p13=private*f32 %p14=private*f32 %p15=u64"),
        ("ConvertFToBF16INTEL", "u16 %p16=private*f32"),
    ];
    for (name, signature) in imports {
        s.declarations += &format!(
            "Decorate %{name} LinkageAttributes \"__devicelib_{name}\" Import; Define %{name} {signature}; FunctionEnd\n"
        );
    }
    s.variables = "%x = Variable private*f32 Function; %y = Variable private*f32 Function".into();
    s.floats("FunctionCall f32 %erff 1:f32", |_| {
        Near(0.842_700_792_949_714_9, 16)
    });
    s.floats(
        "FunctionCall f64 %scalbn (FConvert f64 %a) 3:u32",
        |[a, ..]| a * 8.0,
    );
    s.floats("FunctionCall u64 %lroundf %a", |[a, ..]| {
        (a.abs() < 1e18).then(|| a.round() as i128)
    });
    s.code("%fraction = FunctionCall f32 %modff %a %x");
    s.floats(
        "Load f32 (FunctionCall private*f32 %memcpy %y %x 4:u64)",
        |[a, ..]| a.trunc(),
    );
    s.floats("FunctionCall u32 %memcmp %x %y 4:u64", |_| 0);
    s.bits(
        "Load f32 (FunctionCall private*f32 %memset %y 65:u32 4:u64)",
        |_| 0x4141_4141,
    );
    s.code("Store %x 1.01171875:f32");
    s.bits("FunctionCall u16 %ConvertFToBF16INTEL %x", |_| 0x3f82);
    s.bits(
        "SLessThan bool (FunctionCall u32 %memcmp %x %y 4:u64) 0:u32",
        |_| true,
    );
    s.check(device);
}
