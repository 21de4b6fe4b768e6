//! Commands against a plain model, and events.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::thread::{self, Thread};

use fastrand::Rng;
use ferrule::{Buffer, CommandBuffer, Error, Queue, Region, Result, Usm, scope};

use crate::{Rig, cases, noise, refused};

cases![
    random_commands_match_a_model,
    a_command_buffer_follows_its_memory,
    threads_share_a_buffer,
    events_are_awaited,
    usm_is_aligned_and_zeroed,
];

/// Three bytes, so that no adapter can fill it unaided.
type Element = [u8; 3];
const LEN: usize = 600;

/// A box of `size` in a view of a view, and its elements' indices in the whole.
fn random_box<'a>(
    random: &mut Rng,
    whole: &Buffer<'a, Element>,
    size: [usize; 3],
) -> Result<(Region<'a, Element>, Vec<usize>)> {
    let ([outer, inner], [x, y, z]) = (
        [(); 2].map(|()| random.usize(..100)),
        [(); 3].map(|()| random.usize(..2)),
    );
    let row = size[0] + random.usize(..3);
    let slice = row * (size[1] + random.usize(..2));
    let region = whole
        .slice(outer..)?
        .slice(inner..)?
        .rect([x, y, z], size, [row, slice])?;
    let index = |i: usize| {
        let [across, down, deep] = [i % size[0], i / size[0] % size[1], i / size[0] / size[1]];
        outer + inner + x + across + (y + down) * row + (z + deep) * slice
    };
    Ok((region, (0..size.iter().product()).map(index).collect()))
}

fn random_commands_match_a_model(rig: &Rig) -> Result<()> {
    let (context, device) = (rig.queue.context(), rig.queue.device());
    let queues = [
        &rig.queue,
        &rig.queue,
        &Queue::new(context, device)?,
        &rig.other,
    ];
    let (mut user, mut random) = (noise(3 * LEN + 1), Rng::with_seed(5));
    let constant: Vec<Element> = bytemuck::cast_slice(&user[1..]).to_vec();
    let mut models = vec![constant.clone(); 3];
    models.resize(7, vec![[0; 3]; LEN]);
    scope(|scope| {
        let buffers = [
            scope.buffer(&mut user[1..]).cast()?,
            scope.read_only(&constant),
            Buffer::from_slice(&constant)?,
            Buffer::zeroed(LEN)?,
            context.alloc(Usm::Device(device), LEN)?,
            context.alloc(Usm::Host, LEN)?,
            context.alloc(Usm::Shared(device), LEN)?,
        ];
        for _ in 0..300 {
            let size = [random.usize(1..9), random.usize(1..5), random.usize(1..4)];
            let [a, b] = [(); 2].map(|()| random.usize(..buffers.len()));
            let (to, targets) = random_box(&mut random, &buffers[a], size)?;
            let (from, sources) = random_box(&mut random, &buffers[b], size)?;
            let mut values: Vec<_> = sources.iter().map(|&i| models[b][i]).collect();
            let (queue, value) = (queues[random.usize(..4)], [(); 3].map(|()| random.u8(..)));
            let mut recorded = CommandBuffer::new(&rig.queue);
            match random.u8(..7) {
                0 | 1 if a == b && targets.iter().any(|target| sources.contains(target)) => {
                    refused!(queue.copy(&to, &from), Error::Overlap { .. });
                    continue;
                }
                0 => drop(queue.copy(&to, &from)?),
                1 => drop(recorded.copy(&to, &from).and_then(|()| recorded.submit())?),
                2 => queue.fill(&to, value).map(|_| values.fill(value))?,
                3 => recorded
                    .fill(&to, value)
                    .and_then(|()| recorded.submit())
                    .map(|_| values.fill(value))?,
                4 => queue.write(&to, &values)?,
                5 => {
                    let mut map = to.map_mut()?;
                    targets
                        .iter()
                        .zip(&values)
                        .for_each(|(i, value)| map[i - targets[0]] = *value);
                }
                _ => {
                    let mut seen = vec![[0; 3]; values.len()];
                    queue.read(&mut seen, &from)?;
                    assert_eq!((&seen, &from.to_vec()?), (&values, &values));
                    continue;
                }
            }
            targets
                .iter()
                .zip(values)
                .for_each(|(&i, value)| models[a][i] = value);
        }
        for (buffer, model) in buffers.iter().zip(&models) {
            assert!(buffer.to_vec()? == *model);
        }
        Ok(())
    })?;
    assert!(user[1..] == *models[0].as_flattened());
    assert!(constant.as_flattened() == &noise(3 * LEN + 1)[1..]);
    Ok(())
}

fn a_command_buffer_follows_its_memory(rig: &Rig) -> Result<()> {
    let (from, to) = (Buffer::<u32>::zeroed(100)?, Buffer::zeroed(100)?);
    let mut commands = CommandBuffer::new(&rig.queue);
    commands.submit()?.wait()?;
    commands.copy(&to, &from)?;
    for (value, queue) in (1..).zip([&rig.queue, &rig.queue, &rig.other, &rig.other, &rig.queue]) {
        queue.fill(&from, value)?;
        commands.submit()?;
        assert_eq!(to.to_vec()?, [value; 100]);
    }
    let foreign = rig.other.context().alloc(Usm::Host, 100)?;
    refused!(commands.copy(&to, &foreign), Error::ForeignContext { .. });
    from.close()?;
    refused!(commands.submit(), Error::Closed);
    Ok(())
}

fn threads_share_a_buffer(rig: &Rig) -> Result<()> {
    let (left, right) = (Buffer::<u32>::zeroed(64)?, Buffer::zeroed(64)?);
    let work = |queue: &Queue, lane: usize, from: &Buffer<'_, u32>, to: &Buffer<'_, u32>| {
        let [from, to] = [from, to].map(|buffer| buffer.slice(32 * lane..32 * lane + 32).unwrap());
        for round in 1..=20 {
            queue.fill(&from, round).unwrap();
            queue.copy(&to, &from).unwrap();
        }
    };
    thread::scope(|threads| {
        threads.spawn(|| work(&rig.queue, 0, &left, &right));
        threads.spawn(|| work(&rig.other, 1, &right, &left));
    });
    assert_eq!([left.to_vec()?, right.to_vec()?], [[20; 64]; 2]);
    Ok(())
}

fn events_are_awaited(rig: &Rig) -> Result<()> {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (buffer, waker) = (
        Buffer::<u8>::zeroed(16 << 20)?,
        Arc::new(Unpark(thread::current())).into(),
    );
    let mut task = pin!(async {
        let event = rig.queue.fill(&buffer, 1)?;
        event.clone().await?;
        event.clone().await?;
        event.is_complete()
    });
    loop {
        match task.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(is_complete) => return is_complete.map(|is_complete| assert!(is_complete)),
            Poll::Pending => thread::park(),
        }
    }
}

fn usm_is_aligned_and_zeroed(rig: &Rig) -> Result<()> {
    let (context, shared) = (rig.queue.context(), Usm::Shared(rig.queue.device()));
    for (usm, alignment) in [
        (context.alloc::<u8>(shared, 5)?, 128),
        (context.alloc_aligned(shared, 5, 4096)?, 4096),
    ] {
        assert!(usm.address().unwrap().is_multiple_of(alignment));
        assert_eq!(usm.to_vec()?, [0; 5]);
        rig.queue.fill(&usm, 1)?;
        usm.close()?;
    }
    refused!(
        context.alloc_aligned::<u8>(shared, 5, 48),
        Error::Invalid(_)
    );
    refused!(
        context.alloc::<u64>(shared, usize::MAX / 4),
        Error::OutOfMemory { .. }
    );
    refused!(ferrule::Context::new(&[]), Error::Invalid(_));
    Ok(())
}
