//! What a Vulkan device must tell the translator, and how it runs the shaders that it gets.
//!
//! Each kernel is a compute shader of its own, whose entry point is `main`. Its groups have one
//! dimension, and it binds no descriptor: all that it knows of a launch comes from its
//! [specialisation constants](Constant) and its [inputs](Input).

use serde::{Deserialize, Serialize};

bitflags::bitflags! {
    /// What a device has beyond the features that every shader needs.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u32 {
        const FLOAT64 = 1;
        const BUFFER_INT64_ATOMICS = 1 << 1;
        const LOCAL_INT64_ATOMICS = 1 << 2;
        /// On buffers and on local memory. These two need [`Self::EXPLICIT_LAYOUT`].
        const FLOAT32_ATOMIC_ADD = 1 << 3;
        const FLOAT64_ATOMIC_ADD = 1 << 4;
        /// Local memory can be viewed at every width.
        const EXPLICIT_LAYOUT = 1 << 5;
        const MAXIMAL_RECONVERGENCE = 1 << 6;
        /// `Fma` is known to round once.
        const FUSED_FMA = 1 << 7;
        const FLOAT32_DENORMALS = 1 << 8;
        const FLOAT64_DENORMALS = 1 << 9;
        /// Pointers into the [host window](WINDOW_BYTES) must be translated.
        const HOST_WINDOW = 1 << 10;
        /// A sub-group's lanes always run in step, so its barrier need only order memory.
        const LOCKSTEP = 1 << 11;
        /// An access whose address is the same for all lanes is made even when none is active.
        const IDLE_ACCESSES = 1 << 12;
        /// Its instructions that round a double to a whole number may be wrong.
        const MISROUNDS_DOUBLES = 1 << 13;
    }
}

/// All that the shaders for a device depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Profile {
    pub features: Features,
    /// Every pipeline must have sub-groups of this size: a power of two up to 64.
    pub sub_group_size: u32,
    pub max_group_size: u32,
    pub local_bytes: u32,
    pub push_constant_bytes: u32,
}

impl Profile {
    /// A recent discrete GPU, for when there is no device to ask.
    pub const TYPICAL: Self = Self {
        features: Features::all()
            .difference(Features::HOST_WINDOW)
            .difference(Features::LOCKSTEP)
            .difference(Features::IDLE_ACCESSES)
            .difference(Features::MISROUNDS_DOUBLES),
        sub_group_size: 32,
        max_group_size: 1024,
        local_bytes: 48 << 10,
        push_constant_bytes: 256,
    };

    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    pub fn to_words(self) -> [u32; 5] {
        [
            self.features.bits(),
            self.sub_group_size,
            self.max_group_size,
            self.local_bytes,
            self.push_constant_bytes,
        ]
    }

    pub fn from_words(words: [u32; 5]) -> Self {
        Self {
            features: Features::from_bits_truncate(words[0]),
            sub_group_size: words[1],
            max_group_size: words[2],
            local_bytes: words[3],
            push_constant_bytes: words[4],
        }
    }
}

/// The size of the range of host addresses that stand for other device addresses. A table has a
/// `u64` for each [granule](WINDOW_GRANULE) of it, which is added to the addresses there.
pub const WINDOW_BYTES: u64 = 1 << 38;
pub const WINDOW_GRANULE: u64 = 1 << 21;

/// The ids of a shader's specialisation constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    GroupSizeX,
    GroupSizeY,
    GroupSizeZ,
    /// The product of those three.
    GroupItems,
    /// The kernel's own local memory and the launch's together: a multiple of 8, and not 0.
    LocalBytes,
}

/// Eight bytes that a launch gives a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Input {
    /// A word of an argument, padded with zeros. The [`Grid`](crate::Grid) is the last argument.
    Argument {
        index: u16,
        word: u16,
    },
    /// The address of the program's [`Globals`].
    Globals,
    /// The address of the [`log`].
    Log,
    /// A number that marks this launch's entries in the log. It has 32 bits, and is not 0.
    Tag,
    WindowStart,
    WindowTable,
    /// The address of device memory for large private variables, with this many bytes for each
    /// work-item of the dispatch. Nothing else may use it while the dispatch runs.
    Stack {
        bytes: u32,
    },
    /// The dispatch's groups along x, and in the upper half those along y.
    PartGroups,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shaders {
    pub kernels: Vec<Shader>,
    pub globals: Globals,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shader {
    /// The kernel's [symbol](crate::Kernel::symbol).
    pub symbol: String,
    pub words: Vec<u32>,
    /// The push constants, in order.
    pub pushed: Vec<Input>,
    /// What does not fit there. If there is any, one more push constant is its address.
    pub spilled: Vec<Input>,
    /// Where the launch's local memory begins, after the kernel's own. `None` if it uses neither.
    pub local_bytes: Option<u32>,
    /// As [`Kernel::needs_whole_groups`](crate::Kernel::needs_whole_groups).
    pub needs_whole_groups: bool,
    /// The most operations that a work-item runs. `None` if it has a loop.
    pub operations: Option<u32>,
    pub messages: Vec<log::Message>,
}

impl Shader {
    pub fn takes(&self, input: Input) -> bool {
        self.pushed.contains(&input) || self.spilled.contains(&input)
    }

    /// The [stack](Input::Stack) that each work-item needs, if any.
    pub fn stack_bytes(&self) -> Option<usize> {
        (self.pushed.iter().chain(&self.spilled)).find_map(|&input| match input {
            Input::Stack { bytes } => Some(bytes as usize),
            _ => None,
        })
    }
}

/// One block of memory for all the variables of a program. It begins as zeros.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Globals {
    pub size: u64,
    pub variables: Vec<Variable>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// Its [symbol](crate::Global::symbol).
    pub symbol: String,
    pub offset: u64,
    pub size: u64,
    /// Its first bytes.
    pub bytes: Vec<u8>,
    /// Where those hold an offset into the block, to which the block's address must be added.
    pub pointers: Vec<u64>,
}

/// The memory in which shaders leave what they print, and note a trap.
///
/// It begins with a header of `u32`s, all zero at first. Each record after that has the number of
/// its [`Message`](log::Message) and the launch's [tag](Input::Tag) as `u32`s, and then its values.
pub mod log {
    use serde::{Deserialize, Serialize};

    pub const BYTES: usize = 1 << 20;
    pub const HEADER_BYTES: usize = 16;
    /// The bytes of records that shaders have asked for, which may be more than there are.
    pub const ASKED: usize = 0;
    /// The bytes of records that they have written.
    pub const WRITTEN: usize = 4;
    /// The tag of a launch that trapped.
    pub const TRAPPED: usize = 8;

    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Message {
        /// Whether it tells of a failed assertion, and so is for standard error.
        pub is_assertion: bool,
        pub pieces: Vec<Piece>,
    }

    /// A format for C's `printf`, with at most one conversion.
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Piece {
        pub format: Vec<u8>,
        /// An `Int` for each `*`, and then the value to convert.
        pub values: Vec<Value>,
    }

    /// How to read eight bytes of a record.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
    pub enum Value {
        Int,
        /// A `long long` or a pointer.
        Long,
        /// To be printed as a double.
        Float,
        Double,
        /// A length. That many bytes follow, padded to a multiple of eight.
        Text,
    }
}
