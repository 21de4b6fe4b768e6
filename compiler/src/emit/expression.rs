//! Single operations as C.

use std::fmt;

use super::{cpu, globals, put};
use crate::Target;
use crate::ir::{Access, Binary, Builtin, Compare, Def, Function, Op, Scope, Space, Ty, Value};

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Void => "void",
            Self::Bool => "bool",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Ptr => "ptr",
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

/// Declares values up front, as a `goto` may not cross a declaration.
pub fn declarations(function: &Function, values: impl Iterator<Item = Value>) -> String {
    let mut values: Vec<_> = values
        .filter(|&value| function[value].ty != Ty::Void)
        .collect();
    values.sort_by_key(|&value| function[value].ty as u8);
    let mut text = String::new();
    for run in values
        .chunk_by(|&a, &b| function[a].ty == function[b].ty)
        .flat_map(|run| run.chunks(16))
    {
        let names: Vec<_> = run.iter().map(Value::to_string).collect();
        put!(text, "  {} {};", function[run[0]].ty, names.join(", "));
    }
    text
}

/// Assigns all at once: a target may be among the sources.
pub fn parallel_copy(moves: &[(Ty, String, String)]) -> String {
    match moves {
        [] => String::new(),
        [(_, target, source)] => format!("{target} = {source}; "),
        _ => {
            let reads = moves
                .iter()
                .enumerate()
                .map(|(at, (ty, _, source))| format!("{ty} t{at} = {source}; "));
            let writes = moves
                .iter()
                .enumerate()
                .map(|(at, (_, target, _))| format!("{target} = t{at}; "));
            format!("{{ {}}} ", reads.chain(writes).collect::<String>())
        }
    }
}

/// An operation that [is invariant](Op::is_invariant). Each kernel defines the names that these use.
pub fn invariant(def: &Def) -> String {
    match def.op {
        Op::Const(bits) => constant(def.ty, bits),
        Op::Global(index, offset) => globals::address(index, offset),
        Op::Argument(index) => format!("((ptr)&arg{index})"),
        Op::Parameter(index) => format!("param{index}"),
        Op::Variable(index) => format!("((ptr)var{index})"),
        Op::StaticLocal(offset) => format!("(static_local + {offset})"),
        Op::DynamicLocal => "dynamic_local".into(),
        Op::Builtin(Builtin::LocalId(d)) => format!("LOCAL_ID{d}"),
        Op::Builtin(Builtin::GroupId(d)) => format!("group{d}"),
        Op::Builtin(Builtin::GroupStart(d)) => format!("(group{d} * size{d})"),
        Op::Builtin(Builtin::GroupSize(d)) => format!("size{d}"),
        Op::Builtin(Builtin::Groups(d)) => format!("((u64)grid.groups[{d}])"),
        Op::Builtin(Builtin::GlobalSize(d)) => format!("grid.size[{d}]"),
        Op::Builtin(Builtin::Offset(d)) => format!("grid.offset[{d}]"),
        Op::Builtin(Builtin::Dimensions) => "grid.dimensions".into(),
        Op::Builtin(Builtin::Lane) => "((u32)lane)".into(),
        Op::Builtin(Builtin::SubGroupId) => "sub_group".into(),
        Op::Builtin(Builtin::SubGroupSize) => "((u32)lanes)".into(),
        Op::Builtin(Builtin::SubGroups) => "sub_groups".into(),
        op => unreachable!("{op:?} belongs to a block"),
    }
}

fn constant(ty: Ty, bits: u64) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match ty {
        Ty::F32 if single.is_normal() || single == 0.0 => format!("({single:e}f)"),
        Ty::F64 if double.is_normal() || double == 0.0 => format!("({double:e})"),
        Ty::F32 | Ty::F64 => format!("fr_as_{ty}({bits:#x}ull)"),
        Ty::Ptr => format!("((ptr){bits}ull)"),
        Ty::U64 => format!("{bits}ull"),
        Ty::Bool => format!("((bool){bits})"),
        _ => format!("{bits}u"),
    }
}

/// A string literal in which nothing but letters, digits and a few safe marks stands for itself.
fn string(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b" %.,:=[]-+".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

/// An operation on `args`, which are primary expressions. The result must be converted to the
/// operation's type, as C widens narrow integers.
///
/// Parameters, barriers, collectives and interleaved accesses are the caller's to write.
pub fn operation(function: &Function, def: &Def, args: &[String], target: Target) -> String {
    let (ty, list) = (def.ty, args.join(", "));
    let comma = if args.is_empty() { "" } else { ", " };
    let from = def.args.first().map_or(Ty::Void, |&arg| function[arg].ty);
    let signed = |arg: &String| format!("(s{}){arg}", from.size() * 8);
    // On a GPU, a known alignment lets neighbouring accesses become one.
    let hinted = |address: &String, access: Access, size: u64| match target {
        Target::Cuda | Target::Hip { .. } if u64::from(access.align) > size => {
            format!("__builtin_assume_aligned({address}, {})", access.align)
        }
        _ => address.clone(),
    };
    let place = |ty: Ty, access: Access| {
        let volatile = if access.volatile { " volatile" } else { "" };
        format!("*({ty}{volatile} *){}", hinted(&args[0], access, ty.size()))
    };
    match (def.op, args) {
        (Op::Binary(op), [a, b]) => {
            let divisor = function
                .constant(def.args[1])
                .filter(|&bits| bits != 0 && bits != ty.mask());
            let guarded = target == Target::C && ty.is_integer() && divisor.is_none();
            let exact = target == Target::Cuda && ty.is_float();
            let count = function.constant(def.args[1]).map_or_else(
                || format!("({b} & {})", ty.bits() - 1),
                |bits| (bits % ty.bits()).to_string(),
            );
            match op {
                Binary::Add if exact => format!("fr_lone_add_{ty}({list})"),
                Binary::Sub if exact => format!("fr_lone_add_{ty}({a}, -{b})"),
                Binary::Mul if exact => format!("fr_lone_mul_{ty}({list})"),
                Binary::Mul if ty == Ty::U16 => format!("(u32){a} * {b}"),
                Binary::Div if guarded => format!("fr_u_div_{ty}({list})"),
                Binary::Rem if guarded => format!("fr_u_rem_{ty}({list})"),
                Binary::SignedDiv if guarded => format!("fr_s_div_{ty}({list})"),
                Binary::SignedRem if guarded => format!("fr_s_rem_{ty}({list})"),
                Binary::Add => format!("{a} + {b}"),
                Binary::Sub => format!("{a} - {b}"),
                Binary::Mul => format!("{a} * {b}"),
                Binary::Div => format!("{a} / {b}"),
                Binary::Rem => format!("{a} % {b}"),
                Binary::SignedDiv => format!("{} / {}", signed(a), signed(b)),
                Binary::SignedRem => format!("{} % {}", signed(a), signed(b)),
                Binary::And => format!("{a} & {b}"),
                Binary::Or => format!("{a} | {b}"),
                Binary::Xor => format!("{a} ^ {b}"),
                Binary::Shl => format!("{a} << {count}"),
                Binary::Shr => format!("{a} >> {count}"),
                Binary::SignedShr => format!("{} >> {count}", signed(a)),
            }
        }
        (Op::Compare(op), [a, b]) => match op {
            Compare::Eq => format!("{a} == {b}"),
            Compare::Ne => format!("{a} != {b}"),
            Compare::Lt => format!("{a} < {b}"),
            Compare::Le => format!("{a} <= {b}"),
            Compare::SignedLt => format!("{} < {}", signed(a), signed(b)),
            Compare::SignedLe => format!("{} <= {}", signed(a), signed(b)),
        },
        (Op::Convert { signed: true }, [a]) => format!("({ty}){}", signed(a)),
        (Op::Bitcast, [a]) if from != ty && ty.is_float() => format!("fr_as_{ty}({a})"),
        (Op::Bitcast, [a]) if from != ty && from.is_float() => format!("fr_bits_{from}({a})"),
        (Op::Convert { .. } | Op::Bitcast, [a]) => format!("({ty}){a}"),
        (Op::Select, [condition, a, b]) => format!("{condition} ? {a} : {b}"),
        (Op::Offset, [pointer, bytes]) => format!("{pointer} + (s64){bytes}"),
        (Op::PointsInto(Space::Local), [a]) => format!("IS_LOCAL({a})"),
        (Op::PointsInto(Space::Private), [a]) => format!("IS_PRIVATE({a})"),
        (Op::PointsInto(Space::Global), [a]) => format!("!IS_LOCAL({a}) && !IS_PRIVATE({a})"),
        (Op::Call(name), _) if target == Target::C && cpu::WIDE.contains(&name) => {
            format!("fr_single_{name}_{from}({list})")
        }
        (Op::Call(name), _) => format!("fr_{name}_{from}({list})"),
        (Op::Load(access), _) if u64::from(access.align) < ty.size() => {
            format!("fr_load_{ty}({list})")
        }
        (Op::Load(access), [address]) if access.unchanging && ty != Ty::Ptr => {
            format!("__ldg(({ty} *){})", hinted(address, access, ty.size()))
        }
        (Op::Load(access), _) => place(ty, access),
        (Op::Store(access), [_, value]) => match function[def.args[1]].ty {
            ty if u64::from(access.align) < ty.size() => format!("fr_store_{ty}({list})"),
            ty => format!("{} = {value}", place(ty, access)),
        },
        (Op::Copy(access), [to, from, size]) => format!(
            "COPY({}, {}, {size})",
            hinted(to, access, 1),
            hinted(from, access, 1)
        ),
        (Op::Fill(access), [to, byte, size]) => {
            format!("FILL({}, {byte}, {size})", hinted(to, access, 1))
        }
        (Op::Total(name), _) => format!("fr_total_{name}_{ty}({list})"),
        // Only one thread of the CPU has a group's local memory.
        (Op::Atomic(name, _), [address, _])
            if target == Target::C && !matches!(name, "store" | "exchange") =>
        {
            format!(
                "IS_LOCAL({address}) ? fr_update_{name}_{ty}({list}) : fr_atomic_{name}_{ty}({list}, 0)"
            )
        }
        (Op::Atomic(name, scope), _) => format!(
            "fr_atomic_{name}_{ty}({list}, {})",
            u8::from(scope == Scope::System)
        ),
        (Op::Fence(Scope::Group), _) => "fr_group_fence()".into(),
        (Op::Fence(Scope::Device), _) => "fr_device_fence()".into(),
        (Op::Fence(Scope::System), _) => "fr_system_fence()".into(),
        (Op::Effect(name), _) => format!("fr_{name}({list})"),
        (Op::Subroutine(index), _) => format!("CALL(SUBROUTINE({index})(CONTEXT{comma}{list}))"),
        (Op::Print(format), _) => {
            format!(
                "PRINT({}{comma}{list})",
                string(&function.formats[format as usize])
            )
        }
        (op, _) => unreachable!("{op:?} is written by the target"),
    }
}
