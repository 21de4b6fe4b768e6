//! Memory of each kind, and pointers into it.

use crate::number::Scalar;
use crate::sheet::Sheet;
use crate::{Arg, Device, Shape};

pub fn arguments(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(2, 40));
    s.declarations = "%packed = TypeStruct u8 u64; Decorate %packed CPacked
        Decorate %plain FuncParamAttr 2; Decorate %tight FuncParamAttr 2; Decorate %changed FuncParamAttr 2"
        .into();
    s.params = "%byte=u8 %real=f64 %vector=u32x4 %plain=private*{u8,u64,u16[3]} %tight=private*%packed %changed=private*u32[2]".into();
    let bytes: Vec<u8> = (1..=24).collect();
    s.bits("CopyObject u8 %byte", |_| 1);
    s.bits("CopyObject f64 %real", |_| 2.5);
    s.bits("CompositeExtract u32 %vector 3", |_| 0x100f_0e0d);
    s.bits("Load u64 (AccessChain private*u64 %plain 1:u32)", |_| {
        0x100f_0e0d_0c0b_0a09_u64
    });
    s.bits(
        "Load u16 (AccessChain private*u16 %plain 2:u32 (UMod u32 %a 3:u32))",
        |[a, ..]| 0x1211 + 0x202 * (a % 3),
    );
    s.bits(
        "Load u64 (AccessChain private*u64 %tight 1:u32) 2 1",
        |_| 0x0908_0706_0504_0302_u64,
    );
    // Each work-item has its own copy.
    s.code("Store (AccessChain private*u32 %changed (BitwiseAnd u32 %a 1:u32)) %b; ControlBarrier 2:u32 2:u32 272:u32");
    s.bits(
        "Load u32 (AccessChain private*u32 %changed 0:u32)",
        |[a, b, _]| if a % 2 == 0 { b } else { 0x0403_0201 },
    );
    let real = 2.5f64.to_le_bytes();
    s.check_with(
        device,
        [
            &bytes[..1],
            &real,
            &bytes[..16],
            &bytes,
            &bytes[..9],
            &bytes[..8],
        ]
        .map(Arg::Value)
        .into(),
    );
}

pub fn private_memory(device: &dyn Device) {
    // Once with every address in plain view, and once with the array's address stored away.
    for escapes in [false, true] {
        let mut s = Sheet::shaped(Shape::line(2, 150));
        s.declarations =
            "%zeros = ConstantNull u32[6]; %digits = ConstantComposite u32[2] 4:u32 2:u32".into();
        s.variables = "%array = Variable private*u32[6] Function %zeros; %copy = Variable private*u32[6] Function
            %small = Variable private*u32[2] Function %digits; %slot = Variable private*private*u32[6] Function
            %flag = Variable private*bool Function; Decorate %array Alignment 8"
            .into();
        s.code(if escapes {
            "Store %slot %array; %p = Load private*u32[6] %slot"
        } else {
            "%p = CopyObject private*u32[6] %array"
        });
        s.code("Store (AccessChain private*u32 %p (UMod u32 %a 6:u32)) %b; Store %flag (ULessThan bool %a %b)");
        s.code("ControlBarrier 2:u32 2:u32 272:u32; CopyMemory %copy %p");
        let element = |[a, b, _]: [u64; 3], index| if a % 6 == index { b } else { 0 };
        s.bits(
            "Load u32 (AccessChain private*u32 %copy (UMod u32 %c 6:u32))",
            |row| element(row, row[2] % 6),
        );
        s.bits(
            "Load u64 (PtrAccessChain private*u64 (Bitcast private*u64 %p) 1:u32)",
            |row| element(row, 3) << 32 | element(row, 2),
        );
        s.bits(
            "Load u8 (PtrAccessChain private*u8 (Bitcast private*u8 %copy) 5:u32)",
            |row| element(row, 1) >> 8,
        );
        s.bits("CompositeExtract u32 (Load u32[6] %copy) 4", |row| {
            element(row, 4)
        });
        s.code("CopyMemorySized %small %p 4:u64 2 4");
        s.bits("Load u64 (Bitcast private*u64 %small) 2 4", |row| {
            2 << 32 | element(row, 0)
        });
        s.bits("Load bool %flag", |[a, b, _]| a < b);
        s.bits("Load u32 (Bitcast global*u32 (PtrAccessChain global*u8 (Bitcast global*u8 %rows) (IAdd u64 (IMul u64 %i 24:u64) 1:u64))) 2 1", |[a, ..]| a >> 8);
        s.check(device);
    }
}

pub fn local_memory(device: &dyn Device) {
    const SIZE: usize = 70;
    let mut s = Sheet::shaped(Shape::line(3, SIZE));
    s.declarations = format!(
        "%tile = Variable local*u32[{SIZE}] Workgroup; %event = TypeEvent; %none = ConstantNull %event"
    );
    s.params = "%first=local*u32 %second=local*u64".into();
    s.code(&format!(
        "%me = CopyObject u64 @LocalInvocationId.0; %mirror = ISub u64 {}:u64 %me",
        SIZE - 1
    ));
    s.code("Store (AccessChain local*u32 %tile %me) %a; Store (PtrAccessChain local*u32 %first %me) %b");
    s.code(&format!("%source = PtrAccessChain global*u64 %rows (IAdd u64 (IMul u64 @WorkgroupId.0 {}:u64) 2:u64)", 3 * SIZE));
    s.code(&format!(
        "%copied = GroupAsyncCopy %event 2:u32 %second %source {SIZE}:u64 3:u64 %none"
    ));
    s.variables = "%events = Variable private*%event Function".into();
    s.code("Store %events %copied; GroupWaitEvents 2:u32 1:u32 %events; ControlBarrier 2:u32 2:u32 272:u32");
    let rows = s.rows.clone();
    let mirrored = |item: usize| rows[item / SIZE * SIZE + SIZE - 1 - item % SIZE];
    s.by_item("Load u32 (AccessChain local*u32 %tile %mirror)", |item| {
        mirrored(item)[0]
    });
    s.by_item(
        "Load u32 (PtrAccessChain local*u32 %first %mirror)",
        |item| mirrored(item)[1],
    );
    s.by_item(
        "Load u64 (PtrAccessChain local*u64 %second %mirror)",
        |item| mirrored(item)[2],
    );
    s.by_item("Load u32 (AccessChain local*u32 %tile 3:u32)", |item| {
        rows[item / SIZE * SIZE + 3][0]
    });
    s.check_with(device, vec![Arg::Local(4 * SIZE), Arg::Local(8 * SIZE)]);
}

pub fn generic_pointers(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(2, 48));
    s.declarations = "%tile = Variable local*u32[48] Workgroup".into();
    s.variables = "%mine = Variable private*u32 Function".into();
    s.code(
        "%in_local = PtrCastToGeneric generic*u32 (AccessChain local*u32 %tile @LocalInvocationId.0)
        %in_global = PtrCastToGeneric generic*u32 (Bitcast global*u32 (PtrAccessChain global*u64 %rows (IMul u64 %i 3:u64)))
        %in_private = PtrCastToGeneric generic*u32 %mine
        Store %in_local %b; Store %in_private %c; %which = UMod u32 %a 3:u32
        %p = Select generic*u32 (IEqual bool %which 0:u32) %in_global (Select generic*u32 (IEqual bool %which 1:u32) %in_local %in_private)
        BranchConditional (INotEqual bool %which 1:u32) %met %is_local
        %is_local: Store (PtrCastToGeneric generic*u32 (GenericCastToPtr local*u32 %p)) %b; Branch %met
        %met:",
    );
    s.bits("Load u32 %p", |row| row[row[0] as usize % 3]);
    for (which, (space, class)) in [
        ("global", "CrossWorkgroup"),
        ("local", "Workgroup"),
        ("private", "Function"),
    ]
    .into_iter()
    .enumerate()
    {
        let is_inside = |p| {
            format!(
                "INotEqual bool (ConvertPtrToU u64 (GenericCastToPtrExplicit {space}*u32 {p} {class})) 0:u64"
            )
        };
        s.bits(&is_inside("%p"), |[a, ..]| a % 3 == which as u64);
        s.bits(&is_inside("%in_local"), |_| space == "local");
    }
    s.bits(
        "Load u32 (GenericCastToPtr local*u32 %in_local)",
        |[_, b, _]| b,
    );
    s.bits(
        "Load u32 (ConvertUToPtr generic*u32 (IAdd u64 (ConvertPtrToU u64 %in_global) 8:u64))",
        |[_, b, _]| b,
    );
    s.bits("PtrEqual bool %p %in_local", |[a, ..]| a % 3 == 1);
    s.by_item("PtrDiff u64 %out %results", |item| item.wrapping_neg());
    s.check(device);
}

pub fn globals(device: &dyn Device) {
    let mut s = Sheet::shaped(Shape::line(1, 20));
    s.declarations = "%numbers = ConstantComposite {u8,u16[3],f64} 1:u8 (ConstantComposite u16[3] 10:u16 20:u16 30:u16) -0.1:f64
        %table = Variable constant*{u8,u16[3],f64} UniformConstant %numbers
        %cells = Variable global*u32[20] CrossWorkgroup (ConstantNull u32[20])
        %pair = ConstantComposite {u32,constant*u16} 8:u32 (SpecConstantOp constant*u16 65 %table 1:u32 2:u32)
        %link = Variable global*{u32,constant*u16} CrossWorkgroup %pair"
        .into();
    s.bits(
        "Load u16 (AccessChain constant*u16 %table 1:u32 (UMod u32 %a 3:u32))",
        |[a, ..]| 10 + a % 3 * 10,
    );
    s.bits("Load f64 (AccessChain constant*f64 %table 2:u32)", |_| -0.1);
    s.bits(
        "Load u16 (Load constant*u16 (AccessChain global*constant*u16 %link 1:u32))",
        |_| 30,
    );
    s.bits("Load u32 (AccessChain global*u32 %link 0:u32)", |_| 8);
    s.bits("Load u32 (AccessChain global*u32 %cells %i)", |_| 0);
    s.code("Store (AccessChain global*u32 %cells %i) %a; ControlBarrier 2:u32 1:u32 528:u32");
    let last = s.rows[19][0];
    s.bits("Load u32 (AccessChain global*u32 %cells 19:u32)", |_| last);
    s.check(device);
}

pub fn atomics(device: &dyn Device) {
    for (bits, scope_and_order) in [(32, "1:u32 0:u32"), (64, "0:u32 528:u32")] {
        let (int, float) = (Scalar::Int(bits), Scalar::Float(bits));
        let mut s = Sheet::of(int);
        let values: Vec<u64> = s.rows.iter().map(|row| row[0]).collect();
        let (count, all) = (values.len() as u64, || values.iter().copied());
        let (sum, signed) = (all().fold(0, u64::wrapping_add), |value: &u64| {
            int.integer(*value, true)
        });
        let small = "(ConvertUToF FLOAT (BitwiseOr $ (BitwiseAnd $ %a 14:$) 1:$))";
        let updates = [
            ("IAdd $", "%a", 0, sum),
            ("ISub $", "%a", 0, sum.wrapping_neg()),
            ("IIncrement $", "", 5, 5 + count),
            ("IDecrement $", "", 5, 5u64.wrapping_sub(count)),
            ("UMin $", "(BitwiseOr $ %a 4:$)", 99, 4),
            ("UMax $", "%a", 0, int.mask()),
            ("SMin $", "%a", 0, all().min_by_key(signed).unwrap()),
            ("SMax $", "%a", 0, all().max_by_key(signed).unwrap()),
            ("And $", "(BitwiseOr $ %a 6:$)", 13, 4),
            ("Or $", "(BitwiseAnd $ %a 6:$)", 16, 22),
            ("Xor $", "%a", 0, all().fold(0, |x, y| x ^ y)),
            (
                "FAddEXT FLOAT",
                small,
                0,
                float.encode(all().map(|a| (a & 14 | 1) as f64).sum()),
            ),
            ("FMinEXT FLOAT", small, float.encode(9.0), float.encode(1.0)),
            ("FMaxEXT FLOAT", small, 0, float.encode(15.0)),
        ];
        s.params = "%cells=global*u64".into();
        for (at, (op, operand, ..)) in updates.iter().enumerate() {
            let ty = op.split_once(' ').unwrap().1;
            let cell = format!("(Bitcast global*{ty} (PtrAccessChain global*u64 %cells {at}:u32))");
            s.code(
                &format!("%old{at} = Atomic{op} {cell} {scope_and_order} {operand}")
                    .replace("FLOAT", &float.to_string()),
            );
        }

        // What each gives back, on a cell that no other work-item touches.
        s.declarations = format!("%tile = Variable local*{int}[60] Workgroup");
        s.code("%own = AccessChain local*$ %tile @LocalInvocationId.0; AtomicStore %own 2:u32 4:u32 %a; MemoryBarrier 1:u32 520:u32");
        s.bits("AtomicExchange $ %own 2:u32 8:u32 %b", |[a, ..]| a);
        s.bits(
            "AtomicCompareExchange $ %own 2:u32 0:u32 0:u32 %c %a",
            |[_, b, _]| b,
        );
        s.bits("AtomicIAdd $ %own 2:u32 0:u32 1:$", |[a, b, c]| {
            if a == b { c } else { b }
        });
        s.bits("AtomicLoad $ %own 2:u32 2:u32", |[a, b, c]| {
            if a == b { c } else { b }.wrapping_add(1)
        });
        s.code("%flag = Bitcast local*u32 %own; AtomicFlagClear %flag 2:u32 0:u32");
        s.bits("AtomicFlagTestAndSet bool %flag 2:u32 0:u32", |_| false);
        s.bits("AtomicFlagTestAndSet bool %flag 2:u32 0:u32", |_| true);

        let mut cells = updates.map(|(_, _, start, _)| start);
        s.check_with(device, vec![Arg::Buffer(&mut cells)]);
        for ((op, .., end), cell) in updates.into_iter().zip(cells) {
            assert_eq!(cell, end & int.mask(), "Atomic{op} on {bits} bits");
        }
    }

    // Neighbouring halves share a word.
    let mut s = Sheet::shaped(Shape::line(4, 50));
    s.params = "%cells=global*f16".into();
    s.code("%old = AtomicFAddEXT f16 (PtrAccessChain global*f16 %cells (UMod u64 %i 4:u64)) 1:u32 0:u32 0.5:f16");
    let mut cells = [0];
    s.check_with(device, vec![Arg::Buffer(&mut cells)]);
    assert_eq!(
        cells,
        [Scalar::Float(16).encode(25.0) * 0x0001_0001_0001_0001]
    );
}

/// Far more than Vulkan's push constants hold, read at fixed and at varying places.
pub fn large_arguments(device: &dyn Device) {
    const WORDS: u64 = 600;
    let mut s = Sheet::shaped(Shape::line(2, 40));
    s.declarations = "Decorate %table FuncParamAttr 2".into();
    s.params = format!("%before=u16 %table=private*u32[{WORDS}] %after=u64");
    s.bits("CopyObject u16 %before", |_| 7);
    s.bits("CopyObject u64 %after", |_| u64::MAX - 1);
    s.bits("Load u32 (AccessChain private*u32 %table 599:u32)", |_| {
        599 * 599
    });
    let pick = format!("Load u32 (AccessChain private*u32 %table (UMod u32 %a {WORDS}:u32))");
    s.bits(&pick, |[a, ..]| (a % WORDS).pow(2));
    let table: Vec<u8> = (0..WORDS as u32)
        .flat_map(|at| (at * at).to_le_bytes())
        .collect();
    let (before, after) = (7u16.to_le_bytes(), (u64::MAX - 1).to_le_bytes());
    s.check_with(device, [&before[..], &table, &after].map(Arg::Value).into());
}
