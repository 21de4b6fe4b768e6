//! The compiler by itself: its C is built with `cc` and run, with no adapter in between.

mod fuzz;
mod gpu_compilers;
mod growth;
mod hip_on_host;
mod host;
mod interface;
mod masks;
mod maths;
mod memory_use;
mod refusals;
mod shaders;
mod variants;

macro_rules! on_the_host {
    ($($case:ident),+ $(,)?) => {$(
        #[test]
        fn $case() {
            kernel_cases::cases::$case(&crate::host::Host);
        }
    )+};
}

mod instructions {
    kernel_cases::each_case!(on_the_host);
    on_the_host![
        stores_before_lanes_meet,
        reentered_loop,
        loop_left_with_old_values,
        loops_with_many_exits,
        shared_arms,
        light_branches,
        natural_loops,
        divisions_in_loops
    ];
}
