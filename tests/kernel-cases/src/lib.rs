//! SPIR-V kernels with known results, a few for each family of instructions.
//!
//! This crate is internal to Ferrule, and its API may change in any release.
//!
//! The compiler's own tests run the kernels through the C compiler, and the matrix runs them on
//! every adapter. Nothing here knows how a kernel is compiled or launched.

mod assembler;
pub mod cases;
mod collector;
mod number;
mod sheet;

pub use assembler::{assemble, kernel, string};
pub use collector::first_launches;

/// Something that runs kernels.
pub trait Device {
    /// The size in kernels that require none.
    fn sub_group_size(&self) -> usize;

    /// The sizes that a kernel may require.
    fn sub_group_sizes(&self) -> Vec<usize>;

    /// Whether floats of this width keep their denormals, or may have them flushed to zero.
    fn keeps_denormals(&self, _bits: u32) -> bool {
        true
    }

    /// Builds the launch's modules, runs their kernel `main`, and waits for it.
    fn run(&self, launch: &Launch, args: &mut [Arg]);
}

#[derive(Clone)]
pub struct Launch {
    /// To be linked, if there are several.
    pub modules: Vec<Vec<u8>>,
    /// By id, for the first module.
    pub spec_constants: Vec<(u32, Vec<u8>)>,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub dimensions: u32,
    pub groups: [usize; 3],
    pub group_size: [usize; 3],
    pub offset: [usize; 3],
}

impl Shape {
    pub fn line(groups: usize, group_size: usize) -> Self {
        Self {
            dimensions: 1,
            groups: [groups, 1, 1],
            group_size: [group_size, 1, 1],
            offset: [0; 3],
        }
    }

    pub fn global_size(&self) -> [usize; 3] {
        [0, 1, 2].map(|d| self.groups[d] * self.group_size[d])
    }
}

pub enum Arg<'a> {
    Value(&'a [u8]),
    /// Global memory, copied in before the launch and out after it.
    Buffer(&'a mut [u64]),
    /// Bytes of local memory.
    Local(usize),
}

/// Invokes a macro with the name of each function in [`cases`].
#[macro_export]
macro_rules! each_case {
    ($register:ident) => {
        $register![
            integer_arithmetic,
            integer_functions,
            carries,
            bit_instructions,
            float_arithmetic,
            exact_functions,
            approximate_functions,
            functions_with_two_results,
            maths_accuracy,
            contraction_off,
            integer_conversions,
            float_to_integer,
            rounding_modes,
            vectors_and_composites,
            vector_memory,
            geometry,
            built_ins,
            arguments,
            private_memory,
            generic_pointers,
            globals,
            specialisation_constants,
            calls_and_linking,
            device_library,
            atomics,
            switches,
            unstructured_flow,
            barriers_in_flow,
            collectives_under_divergence,
            loops_that_share_a_header,
            uneven_sub_group_barriers,
            loops_that_never_run,
            long_switches,
            long_loops,
            large_arguments,
            local_memory,
            group_reductions,
            sub_group_exchanges,
            required_sub_group_sizes,
            odd_integers,
            odd_integers_in_memory,
            continued_composites,
            local_initialisers,
            private_atomics,
            large_variables,
            promoted_variables,
            subroutines,
            function_pointers,
            huge_kernels,
        ];
    };
}
