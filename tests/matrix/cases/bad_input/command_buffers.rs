//! Bad calls on command buffers. The other files try each bad operand in an append as well.

use super::UNKNOWN;
use crate::cases::scene::Scene;
use crate::client::command::*;
use crate::client::*;

tests![
    creation,
    appends_check_their_links,
    calls_need_the_right_state,
    replays_check_their_buffer
];

fn creation(f: &Fixture) {
    let (good, mut out) = (
        ExpCommandBufferDesc::default(),
        ExpCommandBufferHandle::NULL,
    );
    let mistyped = ExpCommandBufferDesc {
        stype: StructureType::SAMPLER_DESC,
        ..good
    };
    gives!(
        INVALID_NULL_POINTER,
        urCommandBufferCreateExp(*f.context, f.device, null(), &mut out)
    );
    gives!(
        INVALID_NULL_POINTER,
        urCommandBufferCreateExp(*f.context, f.device, &good, null_mut())
    );
    gives!(
        INVALID_VALUE,
        urCommandBufferCreateExp(*f.context, f.device, &mistyped, &mut out)
    );
    gives!(
        INVALID_NULL_HANDLE,
        urCommandBufferCreateExp(*f.context, DeviceHandle::NULL, &good, &mut out)
    );
    gives!(
        INVALID_CONTEXT,
        urCommandBufferCreateExp(ContextHandle(f.queue.0.0), f.device, &good, &mut out)
    );
    assert!(out.is_null());
    assert_eq!(
        f.record([])
            .query(ExpCommandBufferInfo(UNKNOWN), 0, null_mut(), &mut 0),
        Status::INVALID_ENUMERATION
    );
}

fn appends_check_their_links(f: &Fixture) {
    let (scene, other) = (Scene::new(f), Fixture::new());
    let (buffer, foreign) = (
        f.command_buffer(Order::BySyncPoints),
        other.queue.submit(marker(), &[]),
    );
    let point = buffer.append(advise(scene.usm.start, 1, UsmAdviceFlags::DEFAULT), &[]);
    let (to, mut name) = (Append::to(*buffer), ExpCommandBufferCommandHandle::NULL);
    for command in scene.commands().into_iter().filter(Command::can_append) {
        let refused = |status, append| command.expect_append(status, append);
        refused(
            Status::INVALID_NULL_HANDLE,
            Append::to(ExpCommandBufferHandle::NULL),
        );
        refused(
            Status::INVALID_COMMAND_BUFFER_EXP,
            Append::to(ExpCommandBufferHandle(f.queue.0.0)),
        );
        refused(
            Status::INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP,
            Append {
                point_count: 1,
                ..to
            },
        );
        refused(
            Status::INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP,
            Append {
                points: &point,
                ..to
            },
        );
        refused(
            Status::INVALID_COMMAND_BUFFER_SYNC_POINT_EXP,
            to.after_points(&[point, point + 1]),
        );
        refused(Status::INVALID_EVENT_WAIT_LIST, Append { count: 1, ..to });
        refused(
            Status::INVALID_EVENT_WAIT_LIST,
            to.after(&[EventHandle::NULL]),
        );
        refused(Status::INVALID_CONTEXT, to.after(&[*foreign]));
        refused(
            Status::INVALID_OPERATION,
            Append {
                name: &raw mut name,
                ..to
            },
        );
    }
    buffer.finalize();
    f.queue.push(buffer.replay());
    scene.assert_untouched();
}

fn calls_need_the_right_state(f: &Fixture) {
    let (scene, buffer) = (Scene::new(f), f.command_buffer(Order::Linear));
    f.queue.refuses(Status::INVALID_OPERATION, buffer.replay());
    buffer.finalize();
    gives!(INVALID_OPERATION, urCommandBufferFinalizeExp(*buffer));
    for command in scene.commands().into_iter().filter(Command::can_append) {
        command.expect_append(Status::INVALID_OPERATION, Append::to(*buffer));
    }
    f.queue.push(buffer.replay());
    scene.assert_untouched();
}

fn replays_check_their_buffer(f: &Fixture) {
    let foreign = Fixture::new().record([]);
    f.refuses(Status::INVALID_CONTEXT, foreign.replay());
    for (bad, status) in [
        (null_mut(), Status::INVALID_NULL_HANDLE),
        (f.queue.0.0, Status::INVALID_COMMAND_BUFFER_EXP),
    ] {
        let bad = ExpCommandBufferHandle(bad);
        f.refuses(status, replay(bad));
        assert_eq!(
            [
                bad.retain(),
                bad.release(),
                ur!(urCommandBufferFinalizeExp(bad))
            ],
            [status; 3]
        );
    }
}
