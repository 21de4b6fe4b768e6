//! Kernels from compute-shader SPIR-V, which is Vulkan's native binary.

use crate::client::command::*;
use crate::client::*;

tests![
    take_pointers_buffers_and_values,
    take_local_memory,
    follow_pointers_through_every_kind_of_usm,
    replay_in_order_with_other_commands,
    refuse_launches_that_they_cannot_take,
    refuse_garbage_with_a_log,
];

macro_rules! spirv {
    ($name:literal) => {
        include_bytes!(concat!(
            "../../../adapters/vulkan/tests/kernels/",
            $name,
            ".spv"
        ))
    };
}

/// A program, and its kernel once it has been built.
struct Shader(ProgramHandle, KernelHandle);

impl Shader {
    /// The error is the build log.
    fn try_build(f: &Fixture, binary: &[u8]) -> Result<Self, String> {
        if f.adapter.text(ext::ADAPTER_INFO_NAME) != "vulkan" {
            skip!("only Vulkan runs compute shaders");
        }
        let (mut device, mut size, mut start) = (f.device, binary.len(), binary.as_ptr());
        let program = get!(urProgramCreateWithBinary(
            *f.context,
            1,
            &raw mut device,
            &raw mut size,
            &raw mut start,
            null()
        ));
        let status = ur!(urProgramBuild(*f.context, program, null()));
        if status == Status::SUCCESS {
            return Ok(Self(
                program,
                get!(urKernelCreate(program, c"main".as_ptr())),
            ));
        }
        check("urProgramBuild", status, Status::PROGRAM_BUILD_FAILURE);
        let mut log = [0u8; 1024];
        let size: usize = get!(urProgramGetBuildInfo(
            program,
            device,
            ProgramBuildInfo::LOG,
            log.len(),
            log.as_mut_ptr().cast()
        ));
        ok!(urProgramRelease(program));
        Err(String::from_utf8_lossy(&log[..size - 1]).into())
    }

    fn build(f: &Fixture, binary: &[u8]) -> Self {
        Self::try_build(f, binary).unwrap()
    }

    /// A launch of `[offset, global, group]` work-items.
    fn launch<'a>(
        &self,
        range: [usize; 3],
        arguments: &'a [ExpKernelArgProperties],
    ) -> Command<'a> {
        let (kernel, [offset, global, group]) = (self.1, range);
        let count = arguments.len() as u32;
        command!(
            KERNEL_LAUNCH,
            urEnqueueKernelLaunchWithArgsExp(
                kernel,
                1,
                &offset,
                &global,
                &group,
                count,
                arguments.as_ptr(),
                null()
            )
        )
    }
}

impl Drop for Shader {
    fn drop(&mut self) {
        ok!(urKernelRelease(self.1));
        ok!(urProgramRelease(self.0));
    }
}

enum Argument<'a> {
    Usm(Ptr),
    Mem(MemHandle),
    Word(&'a u32),
    Local(usize),
}
use Argument::*;

fn arguments<const N: usize>(given: [Argument; N]) -> [ExpKernelArgProperties; N] {
    std::array::from_fn(|index| {
        let mut it = ExpKernelArgProperties {
            index: index as u32,
            ..Default::default()
        };
        match given[index] {
            Usm(start) => (it.ty, it.value.pointer) = (ExpKernelArgType::POINTER, start.raw()),
            Mem(h_mem) => {
                it.ty = ExpKernelArgType::MEM_OBJ;
                it.value.mem_obj_tuple = ExpKernelArgMemObjTuple {
                    h_mem,
                    flags: MemFlags::READ_WRITE,
                };
            }
            Word(word) => {
                (it.ty, it.size, it.value.value) =
                    (ExpKernelArgType::VALUE, 4, std::ptr::from_ref(word).cast())
            }
            Local(size) => (it.ty, it.size) = (ExpKernelArgType::LOCAL, size),
        }
        it
    })
}

/// What the shader `scale` makes of these words.
fn scaled(bytes: &[u8], factor: u32) -> Vec<u8> {
    let words = bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes);
    words
        .flat_map(|word| word.wrapping_mul(factor).wrapping_add(1).to_ne_bytes())
        .collect()
}

fn take_pointers_buffers_and_values(f: &Fixture) {
    let (shader, input) = (Shader::build(f, spirv!("scale")), noise(PAGE));
    let from = f.memory(Kind::Device, &input);
    for (offset, global, group) in [(0, 1024, 64), (5, 999, 27), (1023, 1, 1)] {
        case!("{global} work-items at {offset}, in groups of {group}");
        let mut expected = noise(PAGE);
        let to = f.buffer(&expected);
        let arguments = arguments([Mem(*to), Usm(from.start), Word(&3)]);
        f.queue
            .push(shader.launch([offset, global, group], &arguments));
        let range = 4 * offset..4 * (offset + global);
        expected[range.clone()].copy_from_slice(&scaled(&input[range], 3));
        assert_bytes(&f.queue.read(&to), &expected);
    }
}

fn take_local_memory(f: &Fixture) {
    let shader = Shader::build(f, spirv!("mirror"));
    let squares = (0..64u32).flat_map(|index| (index * index).to_ne_bytes());
    let words = f.memory(Kind::Device, &squares.collect::<Vec<_>>());
    let arguments = arguments([Usm(words.start), Local(200), Local(128)]);
    f.queue.run(shader.launch([0, 64, 32], &arguments));
    let sums = (0..64u32).flat_map(|index| (index.pow(2) + (index ^ 31).pow(2)).to_ne_bytes());
    assert_bytes(&words.bytes(), &sums.collect::<Vec<_>>());
}

fn follow_pointers_through_every_kind_of_usm(f: &Fixture) {
    let shader = Shader::build(f, spirv!("chase"));
    let nodes: Vec<_> = f
        .usm_kinds()
        .into_iter()
        .map(|kind| f.allocate(kind, 12))
        .collect();
    for (node, next) in nodes.iter().zip(nodes.iter().cycle().skip(1)) {
        node.store(&[&next.start.0.to_ne_bytes()[..], &100u32.to_ne_bytes()].concat());
    }
    let count = nodes.len() as u32;
    f.queue
        .run(shader.launch([0, 1, 1], &arguments([Usm(nodes[0].start), Word(&count)])));
    for (node, expected) in nodes.iter().zip(101u32..) {
        assert_bytes(&node.part(8, 4), &expected.to_ne_bytes());
    }
}

fn replay_in_order_with_other_commands(f: &Fixture) {
    let (shader, mut expected) = (Shader::build(f, spirv!("scale")), noise(PAGE));
    let [first, second] = [(); 2].map(|_| f.memory(Kind::Device, &expected));
    let description = ExpCommandBufferDesc {
        is_in_order: 1,
        ..Default::default()
    };
    let recorded = get!(urCommandBufferCreateExp(*f.context, f.device, &description));
    let onward = arguments([Usm(second.start), Usm(first.start), Word(&3)]);
    ok!(urCommandBufferAppendKernelLaunchWithArgsExp(
        recorded,
        shader.1,
        1,
        null(),
        &1024,
        &32,
        3,
        onward.as_ptr(),
        0,
        null_mut(),
        0,
        null(),
        0,
        null(),
        null_mut(),
        null_mut(),
        null_mut()
    ));
    ok!(urCommandBufferAppendUSMMemcpyExp(
        recorded,
        first.start.raw(),
        second.start.raw(),
        PAGE,
        0,
        null(),
        0,
        null(),
        null_mut(),
        null_mut(),
        null_mut()
    ));
    ok!(urCommandBufferFinalizeExp(recorded));

    let in_place = arguments([Usm(first.start), Usm(first.start), Word(&5)]);
    for _ in 0..50 {
        f.queue.push(command!(
            ENQUEUE_COMMAND_BUFFER_EXP,
            urEnqueueCommandBufferExp(recorded)
        ));
        f.queue.push(shader.launch([0, 1024, 32], &in_place));
        f.queue.push(fill(first.start + 1, &[1, 2, 3], 9));
        expected = scaled(&scaled(&expected, 3), 5);
        expected[1..10].copy_from_slice(&[1, 2, 3].repeat(3));
    }
    ok!(urCommandBufferReleaseExp(recorded));
    drop(shader);
    f.queue.finish();
    assert_bytes(&first.bytes(), &expected);
}

fn refuse_launches_that_they_cannot_take(f: &Fixture) {
    let (shader, before) = (Shader::build(f, spirv!("mirror")), noise(PAGE));
    let words = f.memory(Kind::Device, &before);
    let good = arguments([Usm(words.start), Local(128), Local(128)]);
    let narrow = arguments([Word(&0), Local(128), Local(128)]);
    let greedy = arguments([Usm(words.start), Local(128), Local(MIB)]);
    for (status, range, arguments) in [
        (Status::INVALID_WORK_GROUP_SIZE, [0, 64, 16], &good[..]),
        (
            Status::INVALID_KERNEL_ARGUMENT_INDEX,
            [0, 64, 32],
            &good[..2],
        ),
        (Status::INVALID_KERNEL_ARGUMENT_SIZE, [0, 64, 32], &narrow),
        (Status::OUT_OF_RESOURCES, [0, 64, 32], &greedy),
        (Status::UNSUPPORTED_FEATURE, [32, 64, 32], &good),
    ] {
        case!("{status:?}");
        f.queue.refuses(status, shader.launch(range, arguments));
    }
    f.queue.finish();
    assert_bytes(&words.bytes(), &before);
}

fn refuse_garbage_with_a_log(f: &Fixture) {
    let good: &[u8] = spirv!("mirror");
    let with_word = |index: usize, word: u32| {
        [
            &good[..4 * index],
            &word.to_ne_bytes(),
            &good[4 * index + 4..],
        ]
        .concat()
    };
    let log = |binary: &[u8]| Shader::try_build(f, binary).err().expect("the build fails");
    // Words 1 and 3 are the version and the bound, and word 6 is the first capability.
    for (binary, reason) in [
        (b"#version 450\nvoid main() {}\n".to_vec(), "not SPIR-V"),
        ([&good[..20], &noise(400)].concat(), "malformed"),
        (good[..good.len() - 1].to_vec(), "cut short"),
        (with_word(1, 0x0002_0000), "SPIR-V 2.0"),
        (with_word(3, 4), "beyond the bound"),
        (with_word(6, 6), "OpenCL"),
        (with_word(6, 2), "capability Geometry"),
        (spirv!("bound").to_vec(), "descriptor"),
    ] {
        let log = log(&binary);
        assert!(log.contains(reason), "{reason:?} is not in {log:?}");
    }
    for size in (4..good.len()).step_by(4) {
        assert!(!log(&good[..size]).is_empty());
    }
}
