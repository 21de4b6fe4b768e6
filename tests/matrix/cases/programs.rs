//! Programs from native binaries, and their device globals.

use std::ffi::CStr;

use crate::client::program::*;
use crate::client::*;

tests![
    describe_themselves_and_their_build,
    kernels_describe_themselves,
    a_binary_that_was_read_back_runs,
    two_binaries_link,
    garbage_gives_an_error_and_a_log,
    globals_are_read_and_written,
    globals_have_addresses,
    each_program_has_its_own_globals,
    metadata_names_globals_and_fixes_groups,
];

/// The status of a program's build on the fixture's device, and its log.
fn build_of(f: &Fixture, program: &Program) -> (ProgramBuildStatus, String) {
    let build = (**program, f.device);
    (
        build.info(ProgramBuildInfo::STATUS),
        build.text(ProgramBuildInfo::LOG),
    )
}

fn assert_runs_axpb(f: &Fixture, program: &Program) {
    let bytes = noise(256);
    let memory = f.memory(Kind::Device, &bytes);
    f.queue.push(launch(
        *program.kernel("axpb"),
        Grid::line(64),
        arguments![&memory, &memory, 3, 5],
    ));
    assert_bytes(&memory.bytes(), &axpb(&bytes, 3, 5));
}

fn describe_themselves_and_their_build(f: &Fixture) {
    let program = f.unbuilt(&f.binary("axpb"), null());
    assert_eq!(
        program.info::<ContextHandle>(ProgramInfo::CONTEXT),
        *f.context
    );
    assert_eq!(
        program.list::<DeviceHandle>(ProgramInfo::DEVICES),
        [f.device]
    );
    assert_eq!(build_of(f, &program).0, ProgramBuildStatus::NONE);
    gives!(
        INVALID_PROGRAM_EXECUTABLE,
        urKernelCreate(*program, c"axpb".as_ptr(), &mut Default::default())
    );

    ok!(urProgramBuildExp(
        *program,
        1,
        &mut { f.device },
        Default::default(),
        c"-O2".as_ptr()
    ));
    assert_eq!(build_of(f, &program).0, ProgramBuildStatus::SUCCESS);
    assert_eq!((*program, f.device).text(ProgramBuildInfo::OPTIONS), "-O2");
    assert_eq!(
        (*program, f.device).info::<ProgramBinaryType>(ProgramBuildInfo::BINARY_TYPE),
        ProgramBinaryType::EXECUTABLE
    );
    let names = program.text(ProgramInfo::KERNEL_NAMES);
    assert!(
        names.split(';').any(|name| name == "axpb") && !names.contains("_with_offset"),
        "{names}"
    );
    assert_eq!(
        program.info::<usize>(ProgramInfo::NUM_KERNELS),
        names.split(';').count()
    );
    gives!(
        INVALID_KERNEL_NAME,
        urKernelCreate(*program, c"axp".as_ptr(), &mut Default::default())
    );
    assert_runs_axpb(f, &program);
}

fn kernels_describe_themselves(f: &Fixture) {
    let program = f.program("axpb");
    let kernel = program.kernel("axpb");
    assert_eq!(kernel.text(KernelInfo::FUNCTION_NAME), "axpb");
    assert_eq!(kernel.info::<u32>(KernelInfo::NUM_ARGS), 4);
    assert_eq!(kernel.info::<ProgramHandle>(KernelInfo::PROGRAM), *program);
    assert_eq!(
        kernel.info::<ContextHandle>(KernelInfo::CONTEXT),
        *f.context
    );
    assert_eq!([program.references(), kernel.clone().references()], [1, 2]);

    let largest: usize = (*kernel, f.device).info(KernelGroupInfo::WORK_GROUP_SIZE);
    assert!((64..=f.device.info(DeviceInfo::MAX_WORK_GROUP_SIZE)).contains(&largest));
    let widest: [usize; 3] = f.device.info(DeviceInfo::MAX_WORK_ITEM_SIZES);
    let longest: [usize; 3] = (*kernel, f.device).info(KernelGroupInfo::GLOBAL_WORK_SIZE);
    let most_groups = [0, 1].map(|axis| longest[axis] / widest[axis]);
    for global in [[1000, 6], [256, 2 * most_groups[1]]] {
        let mut group = [0; 2];
        ok!(urKernelGetSuggestedLocalWorkSize(
            *kernel,
            *f.queue,
            2,
            [0; 2].as_ptr(),
            global.as_ptr(),
            group.as_mut_ptr()
        ));
        let fits = |axis: usize| {
            global[axis] % group[axis] == 0 && global[axis] / group[axis] <= most_groups[axis]
        };
        assert!(
            fits(0) && fits(1) && group[0] * group[1] <= largest,
            "{group:?}"
        );
    }
}

fn a_binary_that_was_read_back_runs(f: &Fixture) {
    let program = f.program("axpb");
    let mut binary = vec![0u8; program.info(ProgramInfo::BINARY_SIZES)];
    ok!(urProgramGetInfo(
        *program,
        ProgramInfo::BINARIES,
        8,
        Ptr::of_mut(&mut [binary.as_mut_ptr()]).raw(),
        null_mut()
    ));
    let again = f.unbuilt(&binary, null());
    ok!(urProgramBuild(*f.context, *again, null()));
    assert_runs_axpb(f, &again);
}

fn two_binaries_link(f: &Fixture) {
    let first = f.binary("axpb");
    let apart = |name| Some((name, f.try_binary(name).filter(|binary| *binary != first)?));
    let Some((name, second)) = ["flip", "count"].into_iter().find_map(apart) else {
        skip!("the adapter's kernels are all in one binary");
    };
    let parts = [&first, &second].map(|binary| f.unbuilt(binary, null()));
    parts
        .iter()
        .for_each(|part| ok!(urProgramCompile(*f.context, **part, null())));
    let linked: Program = Owned(get!(urProgramLink(
        *f.context,
        2,
        [*parts[0], *parts[1]].as_ptr(),
        null()
    )));
    linked.kernel(name);
    assert_runs_axpb(f, &linked);

    // A link that fails still gives a program, for its log.
    let mut failed = ProgramHandle::NULL;
    gives!(
        PROGRAM_LINK_FAILURE,
        urProgramLink(*f.context, 2, [*parts[0]; 2].as_ptr(), null(), &mut failed)
    );
    assert!(!build_of(f, &Owned(failed)).1.is_empty());
}

fn garbage_gives_an_error_and_a_log(f: &Fixture) {
    let good = f.try_binary("axpb");
    let headed = |magic: &[u8]| [magic, &noise(500)].concat();
    let mut binaries = vec![
        vec![0],
        b"not a program".to_vec(),
        noise(PAGE),
        b"\x7fELF".to_vec(),
    ];
    // An ELF file, a fatbin, an offload bundle and SPIR-V, each rubbish after its first bytes.
    binaries.extend(
        [
            &b"\x7fELF\x02\x01\x01"[..],
            b"\x50\xED\x55\xBA",
            b"__CLANG_OFFLOAD_BUNDLE__",
            b"\x03\x02\x23\x07",
        ]
        .map(headed),
    );
    binaries.extend(
        good.iter()
            .flat_map(|good| [10, good.len() - 12].map(|size| good[..size].to_vec())),
    );
    for binary in binaries {
        case!(
            "{} bytes: {:02x?}",
            binary.len(),
            &binary[..binary.len().min(8)]
        );
        let program = f.unbuilt(&binary, null());
        let status = ur!(urProgramBuild(*f.context, *program, null()));
        let takes_no_binary = good.is_none() && status == Status::UNSUPPORTED_FEATURE;
        assert!(
            status == Status::PROGRAM_BUILD_FAILURE || takes_no_binary,
            "{status:?}"
        );
        let (status, log) = build_of(f, &program);
        assert!(
            status == ProgramBuildStatus::ERROR && !log.is_empty(),
            "{status:?}: {log}"
        );
        gives!(
            INVALID_PROGRAM_EXECUTABLE,
            urKernelCreate(*program, c"axpb".as_ptr(), &mut Default::default())
        );
    }
    if good.is_some() {
        assert_runs_axpb(f, &f.program("axpb"));
    }
}

const COUNTERS: &CStr = c"counters";

fn counters(f: &Fixture, program: &Program, name: &CStr) -> [u32; 16] {
    let mut values = [0; 16];
    f.queue.run(read_global(
        **program,
        name,
        0,
        64,
        Ptr::of_mut(&mut values),
    ));
    values
}

fn first_counters() -> [u32; 16] {
    std::array::from_fn(|index| 100 + index as u32)
}

fn globals_are_read_and_written(f: &Fixture) {
    let (program, mut expected, new) = (f.program("count"), first_counters(), [7u32, 8]);
    assert_eq!(counters(f, &program, COUNTERS), expected);
    let gate = f.queue.gate();
    f.queue
        .push(write_global(*program, COUNTERS, 12, 8, Ptr::of(&new)));
    f.queue
        .push(launch(*program.kernel("count"), Grid::line(4), vec![]));
    gate.open();
    expected[..5].copy_from_slice(&[101, 102, 103, 8, 8]);
    assert_eq!(counters(f, &program, COUNTERS), expected);

    for (status, name, offset, size) in [
        (Status::INVALID_VALUE, c"count_", 0, 4),
        (Status::INVALID_SIZE, COUNTERS, 60, 8),
        (Status::INVALID_SIZE, COUNTERS, usize::MAX, 2),
    ] {
        f.queue.refuses(
            status,
            write_global(*program, name, offset, size, Ptr::of(&new)),
        );
        f.queue.refuses(
            status,
            read_global(*program, name, offset, size, Ptr::of_mut(&mut [0u8; 8])),
        );
    }
    Fixture::new().queue.refuses(
        Status::INVALID_CONTEXT,
        write_global(*program, COUNTERS, 0, 8, Ptr::of(&new)),
    );
    assert_eq!(counters(f, &program, COUNTERS), expected);
}

fn globals_have_addresses(f: &Fixture) {
    let (program, mut size) = (f.program("count"), 0);
    let start: *mut _ = get!(urProgramGetGlobalVariablePointer(
        f.device,
        *program,
        COUNTERS.as_ptr(),
        &mut size
    ));
    assert_eq!(size, 64);
    let (start, mut seen) = (Ptr(start as usize), [0u32; 16]);
    f.queue.push(launch(
        *f.kernel("axpb"),
        Grid::line(16),
        vec![
            Argument::Pointer(start),
            Argument::Pointer(start),
            2.into(),
            0.into(),
        ],
    ));
    f.queue
        .run(command::copy(Ptr::of_mut(&mut seen), start, 64));
    assert_eq!(seen, first_counters().map(|value| 2 * value));
    gives!(
        INVALID_VALUE,
        urProgramGetGlobalVariablePointer(
            f.device,
            *program,
            c"none".as_ptr(),
            &mut size,
            &mut null_mut()
        )
    );
}

fn each_program_has_its_own_globals(f: &Fixture) {
    let [used, idle] = ["count"; 2].map(|name| f.program(name));
    f.queue
        .push(launch(*used.kernel("count"), Grid::line(16), vec![]));
    assert_eq!(
        counters(f, &used, COUNTERS),
        first_counters().map(|value| value + 1)
    );
    assert_eq!(counters(f, &idle, COUNTERS), first_counters());
}

/// DPC++ passes these beside a binary, each as a byte array that starts with its length in bits.
fn metadata_names_globals_and_fixes_groups(f: &Fixture) {
    let entries = [
        (c"id@global_id_mapping", &b"counters"[..]),
        (c"count@reqd_work_group_size", &4u32.to_ne_bytes()),
    ];
    let arrays =
        entries.map(|(name, value)| (name, [&(8 * value.len()).to_ne_bytes(), value].concat()));
    let metadata = arrays.each_ref().map(|(name, array)| ProgramMetadata {
        p_name: name.as_ptr(),
        ty: ProgramMetadataType::BYTE_ARRAY,
        size: array.len(),
        value: ProgramMetadataValue {
            p_data: Ptr::of(array).raw(),
        },
    });
    let properties = ProgramProperties {
        count: 2,
        p_metadatas: metadata.as_ptr(),
        ..Default::default()
    };
    let program = f.unbuilt(&f.binary("count"), &properties);
    ok!(urProgramBuild(*f.context, *program, null()));

    let kernel = program.kernel("count");
    assert_eq!(
        (*kernel, f.device).info::<[usize; 3]>(KernelGroupInfo::COMPILE_WORK_GROUP_SIZE),
        [4, 1, 1]
    );
    f.queue.refuses(
        Status::INVALID_WORK_GROUP_SIZE,
        launch(*kernel, Grid::new(&[], &[16], &[8]), vec![]),
    );
    f.queue.push(launch(*kernel, Grid::line(16), vec![]));
    assert_eq!(
        counters(f, &program, c"id"),
        first_counters().map(|value| value + 1)
    );
}
