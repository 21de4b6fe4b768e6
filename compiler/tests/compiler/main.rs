//! The compiler by itself: its C is built with `cc` and run, with no adapter in between.

mod fuzz;
mod gpu_compilers;
mod growth;
mod host;
mod interface;
mod masks;
mod maths;
mod memory_use;
mod refusals;
mod shaders;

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
        loops_with_many_exits,
        divisions_in_loops
    ];
}
