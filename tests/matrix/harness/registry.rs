//! How a test joins the matrix.

use crate::client::Fixture;

/// Registers functions of this file as tests: `tests![a, b]`, or `tests![Heavy: c]` for another
/// [`Scope`]. A test that is left out is dead code, which the compiler reports.
macro_rules! tests {
    (@register $scope:ident, $name:ident, $body:ident) => {
        const _: () = {
            #[linkme::distributed_slice($crate::harness::TESTS)]
            static TEST: $crate::harness::Test = $crate::harness::Test {
                path: concat!(module_path!(), "::", stringify!($name)),
                scope: $crate::harness::Scope::$scope,
                body: $crate::harness::Body::$body($name),
            };
        };
    };
    (Alone: $($name:ident),+ $(,)?) => { $(tests!(@register Alone, $name, Bare);)+ };
    (Long, Alone: $($name:ident),+ $(,)?) => { $(tests!(@register Long, $name, Bare);)+ };
    ($scope:ident: $($name:ident),+ $(,)?) => { $(tests!(@register $scope, $name, Prepared);)+ };
    ($($name:ident),+ $(,)?) => { tests![Usual: $($name),+]; };
}

pub struct Test {
    pub path: &'static str,
    pub scope: Scope,
    pub body: Body,
}

#[linkme::distributed_slice]
pub static TESTS: [Test];

/// Which columns a test runs in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Under both ownerships.
    Usual,
    /// Also with staging and write-back given to different owners.
    EveryPolicy,
    /// Under one policy: it takes seconds, mostly to compile its kernels.
    Slow,
    /// Under one policy, and never beside another such test: it takes much memory or every core.
    Heavy,
    /// A heavy test of sheer size or number, which is ignored unless the command line asks for it.
    Stress,
    /// Under one policy, in a process that has made no call yet. It takes no fixture.
    Alone,
    /// Only with `--long`: a measurement, in a process of its own and beside no other.
    Long,
}

pub enum Body {
    Prepared(fn(&Fixture)),
    Bare(fn()),
}

impl Test {
    pub fn all() -> Vec<&'static Self> {
        let mut tests: Vec<_> = TESTS.iter().collect();
        tests.sort_by_key(|test| test.path);
        tests
    }

    pub fn name(&self) -> &'static str {
        self.path.trim_start_matches("matrix::cases::")
    }
}
