//! What a variant assumes, and what it must not. The matrix runs variants.

use ferrule_compiler::vulkan::Profile;
use ferrule_compiler::{
    ErrorKind, Facts, Grid, LaunchWords, Maths, Module, Pointees, Program, Result, Target,
    Translation,
};
use kernel_cases::{assemble, kernel};

/// A launch along one axis, in groups of 64.
#[derive(Clone, Copy)]
pub struct Seen<'a> {
    pub groups: u32,
    pub offset: u64,
    pub pointees: Pointees,
    pub arguments: &'a [u64],
}

pub const USUAL: Seen = Seen {
    groups: 10,
    offset: 0,
    pointees: Pointees {
        may_alias: false,
        may_leave_device: false,
    },
    arguments: &[1 << 40, 2 << 40, 7],
};

impl Seen<'_> {
    fn with<T>(self, look: impl FnOnce(&LaunchWords) -> T) -> T {
        let grid = Grid {
            offset: [self.offset, 0, 0],
            size: [64 * u64::from(self.groups), 1, 1],
            groups: [self.groups, 1, 1],
            first_group: [0; 3],
            dimensions: 1,
        };
        let bytes = Vec::from_iter(self.arguments.iter().flat_map(|word| word.to_le_bytes()));
        look(&LaunchWords::new(&grid, [64, 1, 1], self.pointees, &bytes))
    }

    pub fn facts(self) -> Facts {
        self.with(Facts::of)
    }

    fn passes(self, variant: &Translation) -> bool {
        self.with(|launch| variant.kernels[0].assumed.guard.hold_for(launch))
    }
}

fn link(module: &[u8]) -> Program {
    Program::link([Module::parse(module).unwrap()]).unwrap()
}

/// A kernel that stores `value`, made of `%x` and the parameter `%n`.
fn variant(ty: &str, value: &str, known: &Facts, target: Target) -> Result<Translation> {
    let module = assemble(&format!(
        r#"EntryPoint 6 %main "main"; Define %main void %out=global*u64 %in=global*u64 %n={ty}
        %start: %me = CopyObject u64 @GlobalInvocationId.0; %x = Load u64 (PtrAccessChain global*u64 %in %me)
        Store (PtrAccessChain global*u64 %out %me) {value}; Return; FunctionEnd"#
    ));
    link(&module).specialise(target, "main", known)
}

fn with_arguments(arguments: &[u64]) -> Seen<'_> {
    Seen { arguments, ..USUAL }
}

#[test]
fn the_guard_holds_what_was_used_and_no_more() {
    let variant = variant("u64", "(UDiv u64 %x %n)", &USUAL.facts(), Target::Cuda).unwrap();
    assert!(variant.source.contains(" / 7ull") && variant.source.contains("__ldg"));
    assert!(variant.source.contains("__launch_bounds__(64)"));
    let pointees = Pointees {
        may_alias: true,
        ..USUAL.pointees
    };
    for (launch, passes) in [
        (USUAL, true),
        (with_arguments(&[3 << 40 | 16, 5 << 40, 7]), true),
        (
            Seen {
                groups: 11,
                ..USUAL
            },
            true,
        ),
        (with_arguments(&[1 << 40 | 8, 2 << 40, 7]), false),
        (with_arguments(&[1 << 40, 2 << 40, 8]), false),
        (Seen { offset: 1, ..USUAL }, false),
        (
            Seen {
                groups: 1 << 24,
                ..USUAL
            },
            false,
        ),
        (Seen { pointees, ..USUAL }, false),
    ] {
        assert_eq!(launch.passes(&variant), passes);
    }
}

#[test]
fn a_number_that_has_changed_is_only_taken_to_be_small() {
    let mut known = USUAL.facts();
    with_arguments(&[1 << 40, 2 << 40, 1000]).with(|launch| known.weaken(launch));
    let variant = variant("u64", "(SDiv u64 %me %n)", &known, Target::Cuda).unwrap();
    assert!(!variant.source.contains(" / (s64)"));
    assert!(with_arguments(&[0, 0, i32::MAX as u64]).passes(&variant));
    assert!(!with_arguments(&[0, 0, 1 << 31]).passes(&variant));
}

#[test]
fn vulkan_fixes_an_argument_only_where_it_divides() {
    let fixes = |ty, value, target| {
        let variant = variant(ty, value, &USUAL.facts(), target).unwrap();
        !with_arguments(&[1 << 40, 2 << 40, 8]).passes(&variant)
    };
    let vulkan = Target::Vulkan(Profile::TYPICAL);
    assert!(fixes("u64", "(IMul u64 %x %n)", Target::Cuda));
    assert!(!fixes("u64", "(IMul u64 %x %n)", vulkan));
    assert!(!fixes("u64", "(UDiv u64 %n %x)", vulkan));
    assert!(fixes("u64", "(UDiv u64 %x %n)", vulkan));
    assert!(fixes("u32", "(SRem u64 %x (SConvert u64 %n))", vulkan));
}

#[test]
fn no_float_is_assumed() {
    let square = |float: &str| format!("(ConvertFToU u64 (FMul f64 {float} {float}))");
    for (ty, value) in [("f64", square("%n")), ("u64", square("(Bitcast f64 %n)"))] {
        for target in crate::host::TARGETS {
            let variant = variant(ty, &value, &USUAL.facts(), target).unwrap();
            assert!(
                with_arguments(&[1 << 40, 2 << 40, 8]).passes(&variant),
                "{ty}"
            );
        }
    }
}

#[test]
fn only_a_gpu_merges_groups_and_only_when_there_are_many() {
    let merged = |groups, target| {
        let variant = variant("u64", "%x", &Seen { groups, ..USUAL }.facts(), target).unwrap();
        1 << variant.kernels[0].assumed.merged_log2
    };
    assert_eq!(merged(1 << 16, Target::Cuda), 4);
    assert_eq!(merged(1 << 16, Target::Vulkan(Profile::TYPICAL)), 4);
    assert_eq!(merged(1 << 10, Target::Cuda), 1);
    assert_eq!(merged(1 << 16, Target::C), 1);
}

#[test]
fn a_variable_that_cannot_be_shared_rules_a_variant_out() {
    let specialise = |declaration: &str, body: &str| {
        let outcome =
            link(&kernel(declaration, body)).specialise(Target::C, "main", &USUAL.facts());
        outcome.map(drop).map_err(|error| error.kind())
    };
    let table = "%own = Variable constant*u32 UniformConstant 5:u32";
    assert_eq!(specialise(table, "Store %out (Load u32 %own)"), Ok(()));
    assert_eq!(
        specialise(table, "Store %out (ConvertPtrToU u32 %own)"),
        Err(ErrorKind::Unsupported)
    );
    let counter = "%own = Variable global*u32 CrossWorkgroup";
    assert_eq!(
        specialise(counter, "Store %own (Load u32 %out)"),
        Err(ErrorKind::Unsupported)
    );
}

#[test]
fn fast_maths_goes_only_where_it_is_asked_for() {
    let module = kernel(
        "Decorate %marked 40 8",
        "%x = Load f32 (Bitcast global*f32 %out); %marked = FDiv f32 (native_sin f32 %x) (exp f32 %x)
        Store %out (Bitcast u32 (log f32 %marked))",
    );
    let approximated = |maths, target| {
        let source = link(&module)
            .with_maths(maths)
            .translate(target)
            .unwrap()
            .source;
        ["sin", "divide", "exp", "log"]
            .map(|name| source.contains(&format!("fr_fast_{name}_f32(v")))
    };
    assert_eq!(approximated(Maths::Precise, Target::Cuda), [false; 4]);
    assert_eq!(
        approximated(Maths::AsMarked, Target::Cuda),
        [true, true, false, false]
    );
    assert_eq!(approximated(Maths::Relaxed, Target::Cuda), [true; 4]);
    assert_eq!(approximated(Maths::Relaxed, Target::C), [false; 4]);
}
