//! A C compiler checks what Rust believes of every size, offset and enumerator.

use std::fs;
use std::mem::offset_of;

use ferrule_system_tests::{Scratch, cc, run, source, venv};
use ur_api::routines::*;
use ur_api::{Owner, ext};

use crate::generated::PROBES;

fn assert_in_c<'a>(probes: impl IntoIterator<Item = &'a (&'a str, usize)>) {
    let mut program = String::from(
        "#include <stddef.h>\n#include <ferrule_ext.h>\n#include <ferrule_routines.h>\n\
         #include <unified-runtime/ur_ddi.h>\n",
    );
    for (expression, value) in probes {
        program +=
            &format!("_Static_assert((size_t)({expression}) == {value}u, \"{expression}\");\n");
    }
    let scratch = Scratch::default();
    run(cc()
        .args(["-fsyntax-only", "-Wno-deprecated-declarations", "-isystem"])
        .arg(venv("include"))
        .arg("-I")
        .arg(source("ur-api/include"))
        .arg(scratch.write("probes.c", &program)));
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn the_generated_types_match_intels_headers() {
    assert_in_c(PROBES);
}

macro_rules! enumerators {
    ($($name:ident)*) => {
        [$((concat!("FERRULE_", stringify!($name)), ext::$name.0 as usize)),*]
    };
}

const EXTENSIONS: &[(&str, usize)] = &enumerators! {
    ADAPTER_INFO_NAME
    ADAPTER_INFO_DIAGNOSIS
    DEVICE_INFO_HOST_PTR_ALIGNMENT
    DEVICE_INFO_HOST_PTR_STAGING
    DEVICE_INFO_HOST_PTR_WRITE_BACK
    DEVICE_INFO_COMPILER
    DEVICE_INFO_COMPILER_DIAGNOSIS
    DEVICE_INFO_TUNING
    DEVICE_INFO_PRODUCTS
    DEVICE_INFO_TRANSFORMS
    DEVICE_INFO_FACTORISATIONS
    DEVICE_INFO_ROUTINES_DIAGNOSIS
    DEVICE_INFO_SHADOWS_MADE
    DEVICE_INFO_WRITE_BACKS
    DEVICE_INFO_BYTES_WRITTEN_BACK
    DEVICE_INFO_BYTES_STAGED
    DEVICE_INFO_STAGING_BYTES_PINNED
    DEVICE_INFO_BLOCKS_HELD
    DEVICE_INFO_BYTES_IN_USE
};

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn our_header_matches_the_rust_constants() {
    assert_in_c(EXTENSIONS.iter().chain(&[
        ("sizeof(ferrule_owner_t)", size_of::<Owner>()),
        ("FERRULE_OWNER_RUNTIME", Owner::Runtime as usize),
        ("FERRULE_OWNER_ADAPTER", Owner::Adapter as usize),
    ]));
}

macro_rules! fields {
    ($c:literal, $rust:ty: $($field:ident)*) => {
        [
            (format!("sizeof({})", $c), size_of::<$rust>()),
            $((format!("offsetof({}, {})", $c, stringify!($field)), offset_of!($rust, $field))),*
        ]
    };
}

#[test]
#[cfg_attr(not(oneapi), ignore = "needs FERRULE_TEST_VENV")]
fn the_header_of_routines_matches_the_rust_types() {
    let mut probes = vec![("sizeof ferrule_routines_il".into(), size_of_val(&IL))];
    probes
        .extend(fields!("ferrule_layout_t", Layout: offset batch_stride row_stride column_stride));
    probes.extend(fields!("ferrule_product_t", Product:
        input_type output_type flags batch m n k a b c alpha beta));
    probes.extend(fields!("ferrule_transform_t", Transform:
        input_type output_type flags batch lengths input output));
    probes.extend(fields!("ferrule_factorisation_t", Factorisation:
        operation element_type flags batch m n k a vector b c));
    let mut add = |prefix, name: &str, value| {
        probes.push((format!("FERRULE_{prefix}_{name}"), value as usize))
    };
    for ty in ElementType::KNOWN {
        add("ELEMENT_TYPE", ty.name().unwrap(), ty.0);
    }
    for operation in Operation::KNOWN {
        add("OPERATION", operation.name().unwrap(), operation.0);
    }
    for (name, flag) in ProductFlags::all().iter_names() {
        add("PRODUCT_FLAG", name, flag.bits());
    }
    for (name, flag) in TransformFlags::all().iter_names() {
        add("TRANSFORM_FLAG", name, flag.bits());
    }
    for (name, flag) in FactorisationFlags::all().iter_names() {
        add("FACTORISATION_FLAG", name, flag.bits());
    }
    let probes: Vec<_> = probes
        .iter()
        .map(|(text, value)| (&**text, *value))
        .collect();
    assert_in_c(&probes);
}

#[test]
fn no_extension_is_left_unchecked() {
    let count = |file, marker| {
        fs::read_to_string(source(file))
            .unwrap()
            .matches(marker)
            .count()
    };
    assert_eq!(
        count("ur-api/include/ferrule_ext.h", "_info_t)0x"),
        EXTENSIONS.len()
    );
    // The hidden ones pass only between our loader and our adapters.
    let [all, hidden] =
        ["Info(0x", "#[doc(hidden)]"].map(|pattern| count("ur-api/src/ext.rs", pattern));
    assert_eq!(all - hidden, EXTENSIONS.len());
}
