//! The calls that releases before oneAPI 2026.2 make otherwise, on the CPU adapter.

#[macro_use]
mod rig;

use ur_api::layouts::{
    KernelLaunchProperty, KernelLaunchPropertyId as Id, KernelLaunchPropertyValue,
};
use ur_api::ur::{self, MemHandle, Status};

use crate::imitation::{apart, call};
use rig::{COUNT, NULL, Rig};

const OLDER: [&str; 3] = ["2025.3", "2026.0", "2026.1"];

#[test]
fn each_launch_takes_the_arguments_that_are_set_at_the_time() {
    let test = "older_calls::each_launch_takes_the_arguments_that_are_set_at_the_time";
    apart(test, &OLDER, |release| {
        let rig = Rig::new(release);
        let memory = rig.memory();
        let kernel = rig.axpb(memory, 2);
        assert_eq!(rig.launch(kernel), Status::SUCCESS);
        assert_eq!(rig.set_value(kernel, 2, 10), Status::SUCCESS);
        assert_eq!(rig.launch(kernel), Status::SUCCESS);
        assert_eq!(rig.read(memory), [11, 31, 51, 71, 91, 111, 131, 151]);

        let commands = ur::ExpCommandBufferDesc::default();
        let commands: ur::ExpCommandBufferHandle = get!(
            rig,
            urCommandBufferCreateExp(rig.context, rig.device, &raw const commands)
        );
        let size: *const usize = &COUNT;
        for a in [0, 5] {
            assert_eq!(rig.set_value(kernel, 2, a), Status::SUCCESS);
            ok!(
                rig,
                urCommandBufferAppendKernelLaunchExp(
                    commands, kernel, 1u32, NULL, size, size, 0u32, NULL, 0u32, NULL, 0u32, NULL,
                    NULL, NULL, NULL
                )
            );
        }
        assert_eq!(rig.set_value(kernel, 2, 99), Status::SUCCESS);
        ok!(rig, urCommandBufferFinalizeExp(commands));
        ok!(
            rig,
            urEnqueueCommandBufferExp(rig.queue, commands, 0u32, NULL, NULL)
        );
        assert_eq!(rig.read(memory), [6; COUNT]);
    });
}

#[test]
fn buffers_and_local_memory_can_be_set_ahead() {
    let test = "older_calls::buffers_and_local_memory_can_be_set_ahead";
    apart(test, &OLDER, |release| {
        let rig = Rig::new(release);
        let (kernel, buffer, memory) = (rig.kernel(c"reverse"), rig.buffer(), rig.memory());
        ok!(
            rig,
            urEnqueueMemBufferWrite(
                rig.queue,
                buffer,
                false,
                0usize,
                4 * COUNT,
                memory,
                0u32,
                NULL,
                NULL
            )
        );
        assert_eq!(
            rig.set_buffer(kernel, 0, buffer, ur::MemFlags::READ_WRITE),
            Status::SUCCESS
        );
        ok!(rig, urKernelSetArgLocal(kernel, 1u32, 4 * COUNT, NULL));
        ok!(rig, urKernelSetArgLocal(kernel, 2u32, 4 * COUNT, NULL));
        assert_eq!(rig.launch(kernel), Status::SUCCESS);
        ok!(
            rig,
            urEnqueueMemBufferRead(
                rig.queue,
                buffer,
                false,
                0usize,
                4 * COUNT,
                memory,
                0u32,
                NULL,
                NULL
            )
        );
        assert_eq!(rig.read(memory), [7, 9, 11, 13, 15, 17, 19, 21]);

        // The access flags reach the launch, which knows that these two contradict each other.
        let both = ur::MemFlags::READ_ONLY | ur::MemFlags::WRITE_ONLY;
        assert_eq!(rig.set_buffer(kernel, 0, buffer, both), Status::SUCCESS);
        assert_eq!(rig.launch(kernel), Status::INVALID_VALUE);

        // The kernel does not keep the buffer.
        assert_eq!(
            rig.set_buffer(kernel, 0, buffer, ur::MemFlags::READ_WRITE),
            Status::SUCCESS
        );
        ok!(rig, urMemRelease(buffer));
        assert_eq!(rig.launch(kernel), Status::INVALID_MEM_OBJECT);
    });
}

#[test]
fn bad_arguments_are_refused() {
    apart(
        "older_calls::bad_arguments_are_refused",
        &["2025.3"],
        |release| {
            let rig = Rig::new(release);
            let (kernel, value) = (rig.kernel(c"axpb"), &raw const rig.queue);
            for index in [4, u32::MAX] {
                assert_eq!(
                    rig.set_value(kernel, index, 0),
                    Status::INVALID_KERNEL_ARGUMENT_INDEX
                );
            }
            for size in [0, usize::MAX] {
                let status = ur!(rig, urKernelSetArgValue(kernel, 2u32, size, NULL, value));
                assert_eq!(status, Status::INVALID_KERNEL_ARGUMENT_SIZE);
            }
            let status = ur!(rig, urKernelSetArgValue(kernel, 2u32, 4usize, NULL, NULL));
            assert_eq!(status, Status::INVALID_NULL_POINTER);
            let status = rig.set_buffer(kernel, 0, MemHandle(rig.queue.0), ur::MemFlags::empty());
            assert_eq!(status, Status::INVALID_MEM_OBJECT);
            assert_eq!(rig.set_value(kernel, 3, 0), Status::SUCCESS);
            assert_eq!(rig.launch(kernel), Status::INVALID_KERNEL_ARGUMENT_INDEX);

            let (kernel, desc) = (rig.axpb(rig.memory(), 2), ur::SamplerDesc::default());
            let sampler: ur::SamplerHandle =
                get!(rig, urSamplerCreate(rig.context, &raw const desc));
            ok!(rig, urKernelSetArgSampler(kernel, 2u32, NULL, sampler));
            assert_eq!(rig.launch(kernel), Status::INVALID_KERNEL_ARGUMENT_SIZE);
        },
    );
}

/// Whatever the device makes of a property, it makes the same of it in either form.
#[test]
fn the_listed_launch_properties_of_2025_3_are_the_chained_ones_of_2026() {
    let test = "older_calls::the_listed_launch_properties_of_2025_3_are_the_chained_ones_of_2026";
    let outcomes = apart(test, &["2025.3", "2026.1"], |release| {
        let rig = Rig::new(release);
        let kernel = rig.axpb(rig.memory(), 2);
        let cluster_dim = [2, 1, 1];
        let cluster = ur::KernelLaunchClusterProperty {
            cluster_dim,
            ..Default::default()
        };
        let [little, too_much] =
            [64, 1 << 40].map(|workgroup_mem_size| ur::KernelLaunchWorkgroupProperty {
                workgroup_mem_size,
                ..Default::default()
            });
        let sized = |chained: &ur::KernelLaunchWorkgroupProperty| {
            let value = KernelLaunchPropertyValue {
                workgroup_mem_size: chained.workgroup_mem_size,
            };
            (
                Id::WORK_GROUP_MEMORY,
                value,
                0,
                (&raw const *chained).cast_mut().cast(),
            )
        };
        let cases = [
            (
                Id::COOPERATIVE,
                KernelLaunchPropertyValue { cooperative: 0 },
                0,
                NULL,
            ),
            sized(&little),
            sized(&too_much),
            (
                Id::CLUSTER_DIMENSION,
                KernelLaunchPropertyValue { cluster_dim },
                0,
                (&raw const cluster).cast_mut().cast(),
            ),
            (
                Id::COOPERATIVE,
                KernelLaunchPropertyValue { cooperative: 1 },
                1,
                NULL,
            ),
        ];
        for (id, value, flags, p_next) in cases {
            let flags = ur::KernelLaunchFlags::from_bits_retain(flags);
            let chain = ur::KernelLaunchExtProperties {
                flags,
                p_next,
                ..Default::default()
            };
            let size: *const usize = &COUNT;
            let status = match release {
                "2025.3" => rig.launch_listing(
                    kernel,
                    &[Default::default(), KernelLaunchProperty { id, value }],
                ),
                _ => ur!(
                    rig,
                    urEnqueueKernelLaunch(
                        rig.queue,
                        kernel,
                        1u32,
                        NULL,
                        size,
                        size,
                        &raw const chain,
                        0u32,
                        NULL,
                        NULL
                    )
                ),
            };
            eprint!("{status:?} ");
        }
        ok!(rig, urQueueFinish(rig.queue));
    });
    if let [listed, chained] = &outcomes[..] {
        assert_eq!(listed, chained);
        assert!(
            listed.starts_with("SUCCESS SUCCESS OUT_OF_RESOURCES UNSUPPORTED_FEATURE "),
            "{listed}"
        );
    }
}

/// Query 133 was about Intel's GPUs until 2026.2 gave its number to one that we answer.
#[test]
fn a_renumbered_device_query_keeps_its_old_meaning() {
    let test = "older_calls::a_renumbered_device_query_keeps_its_old_meaning";
    apart(test, &["2026.0", "2026.1", "2026.2"], |release| {
        let (rig, mut size) = (Rig::new(release), 0usize);
        let status = ur!(
            rig,
            urDeviceGetInfo(rig.device, 133u32, 0usize, NULL, &raw mut size)
        );
        match release {
            "2026.2" => assert_eq!(status, Status::SUCCESS),
            _ => assert_eq!(status, Status::UNSUPPORTED_ENUMERATION),
        }
        ok!(
            rig,
            urDeviceGetInfo(
                rig.device,
                ur::DeviceInfo::NAME,
                0usize,
                NULL,
                &raw mut size
            )
        );
    });
}
