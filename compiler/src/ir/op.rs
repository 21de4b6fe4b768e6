//! The types and operations of the IR.

use crate::vulkan::Input;

/// Integers have no sign: an operation says how it reads them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ty {
    Void,
    Bool,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    Ptr,
}

impl Ty {
    pub fn integer(bytes: u64) -> Option<Self> {
        [Self::U8, Self::U16, Self::U32, Self::U64]
            .into_iter()
            .find(|ty| ty.size() == bytes)
    }

    pub fn size(self) -> u64 {
        match self {
            Self::Void | Self::Bool | Self::U8 => 1,
            Self::U16 => 2,
            Self::U32 | Self::F32 => 4,
            Self::U64 | Self::F64 | Self::Ptr => 8,
        }
    }

    pub fn bits(self) -> u64 {
        if self == Self::Bool {
            1
        } else {
            self.size() * 8
        }
    }

    /// All of its bits set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn sign_extend(self, bits: u64) -> i64 {
        let spare = 64 - self.bits();
        (bits << spare) as i64 >> spare
    }

    /// The integer of the same size.
    pub fn as_integer(self) -> Self {
        Self::integer(self.size()).expect("each type is the size of an integer")
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// Integers wrap, a shift takes its count modulo the width, and a division by zero gives any value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Of floats or unsigned integers.
    Div,
    Rem,
    SignedDiv,
    SignedRem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    SignedShr,
}

/// Only `Ne` holds for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Eq,
    Ne,
    Lt,
    Le,
    SignedLt,
    SignedLe,
}

/// The built-ins that name a dimension are `U64`, and the rest are `U32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    LocalId(u8),
    GroupId(u8),
    /// The global id of the group's first work-item, without the launch's offset.
    GroupStart(u8),
    GlobalSize(u8),
    GroupSize(u8),
    Groups(u8),
    Offset(u8),
    Dimensions,
    /// A work-item's place in its sub-group.
    Lane,
    SubGroupId,
    /// The number of lanes, which may be less than the full size in a group's last sub-group.
    SubGroupSize,
    SubGroups,
}

impl Builtin {
    pub fn is_of_sub_groups(self) -> bool {
        use Builtin::*;
        matches!(self, Lane | SubGroupId | SubGroupSize | SubGroups)
    }

    pub fn ty(self) -> Ty {
        match self {
            _ if self == Self::Dimensions || self.is_of_sub_groups() => Ty::U32,
            _ => Ty::U64,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Private,
    Local,
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Group,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub align: u32,
    pub volatile: bool,
    /// Whether it is to global memory that nothing writes during the launch.
    pub unchanging: bool,
}

impl Access {
    pub fn aligned(align: u64) -> Self {
        Self {
            align: align as u32,
            volatile: false,
            unchanging: false,
        }
    }

    /// What is known of the address `offset` bytes on.
    pub fn at(self, offset: u64) -> Self {
        let align = 1 << (u64::from(self.align) | offset).trailing_zeros();
        Self { align, ..self }
    }
}

/// What the lanes of a sub-group do together. A string names the library function that combines
/// two values; these take a value and that function's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    Barrier,
    /// A bit for each lane whose argument holds.
    Ballot,
    /// The first argument, as the lane that the second names has it.
    Shuffle,
    Reduce(&'static str),
    InclusiveScan(&'static str),
    ExclusiveScan(&'static str),
    /// Reduces over aligned runs of lanes, as long as a third argument says.
    ReduceClusters(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Const(u64),
    Builtin(Builtin),
    /// The address of an offset into a global.
    Global(u32, u64),
    /// The address of a private variable.
    Variable(u32),
    /// The address of a kernel argument's bytes, which are never written.
    Argument(u32),
    /// One of a subroutine's parameters.
    Parameter(u32),
    /// The address of an offset into the kernel's own local memory.
    StaticLocal(u64),
    /// The start of the local memory that the launch asked for.
    DynamicLocal,
    /// A `U64` that a launch gives a Vulkan shader.
    Input(Input),

    /// A block's parameter.
    Param,
    Binary(Binary),
    Compare(Compare),
    /// Between integers, from an integer to a float, or between floats; to nearest even.
    Convert {
        signed: bool,
    },
    Bitcast,
    Select,
    /// A pointer plus bytes.
    Offset,
    PointsInto(Space),
    /// The place of an element in one of a Vulkan shader's arrays. Only the access after it uses it.
    Element(u32),
    /// A pure library function, in the version for its first argument's type.
    Call(&'static str),

    Load(Access),
    /// Address, value.
    Store(Access),
    /// Target, source, size.
    Copy(Access),
    /// Target, byte, size.
    Fill(Access),
    /// Reads at an offset into a variable, where the lanes' copies alternate with each element.
    LoadInterleaved(u32),
    StoreInterleaved(u32),
    /// Combines an array with a library function. Address, count, identity.
    Total(&'static str),
    /// A relaxed `load`, `store`, `exchange` or `compare_exchange`, or an update with the library
    /// function of that name. It gives the old value.
    Atomic(&'static str, Scope),
    Fence(Scope),
    /// A library function that touches memory, and has one version.
    Effect(&'static str),
    /// Prints with one of the function's formats.
    Print(u32),
    /// Calls one of the kernel's subroutines.
    Subroutine(u32),

    /// Waits for the whole work-group.
    Barrier,
    /// `convergent` promises that all lanes come. Otherwise only the active lanes take part.
    Collective {
        kind: Collective,
        convergent: bool,
    },
}

impl Op {
    /// Whether it is the same throughout a work-item's life, and so belongs to no block.
    pub fn is_invariant(self) -> bool {
        use Op::*;
        matches!(
            self,
            Const(_)
                | Builtin(_)
                | Global(..)
                | Variable(_)
                | Argument(_)
                | Parameter(_)
                | StaticLocal(_)
                | DynamicLocal
                | Input(_)
        )
    }

    pub fn synchronises(self) -> bool {
        matches!(self, Self::Barrier | Self::Collective { .. })
    }

    /// Whether it would notice that a work-group lacks some of its work-items.
    pub fn needs_whole_group(self) -> bool {
        match self {
            Self::Builtin(Builtin::GroupSize(_) | Builtin::Groups(_)) => true,
            Self::Builtin(builtin) => builtin.is_of_sub_groups(),
            _ => self.synchronises(),
        }
    }

    /// Whether a loop could use it to wait for another work-item.
    pub fn may_poll(self) -> bool {
        match self {
            Self::Load(access) => access.volatile,
            op => matches!(
                op,
                Self::Atomic("load" | "exchange" | "compare_exchange", _)
            ),
        }
    }

    /// Whether it only reads memory.
    pub fn reads(self) -> bool {
        use Op::*;
        matches!(
            self,
            Load(Access {
                volatile: false,
                ..
            }) | LoadInterleaved(_)
                | Total(_)
        )
    }

    /// Whether it must run even if its value is not used.
    pub fn has_effect(self) -> bool {
        use Op::*;
        match self {
            Load(access) => access.volatile,
            Store(_) | Copy(_) | Fill(_) | StoreInterleaved(_) => true,
            Atomic(..) | Fence(_) | Effect(_) | Print(_) | Subroutine(_) => true,
            _ => self.synchronises(),
        }
    }
}
