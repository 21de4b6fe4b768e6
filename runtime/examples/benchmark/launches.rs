//! The cost of a small launch, beside cudarc's of the same kernel.

use anyhow::{Result, ensure};
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use ferrule::{Buffer, Device, Queue, Usm};

use crate::{ROUNDS, is_first_cuda_device, kernel, median, seconds};

const LAUNCHES: usize = 10_000;
const ITEMS: usize = 256;

/// `saxpy` of `kernels.cl`, for one group.
const SAXPY: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .entry saxpy(.param .f32 pa, .param .u64 px, .param .u64 py) {
    .reg .f32 a, x, y;
    .reg .u32 i;
    .reg .u64 xs, ys;
    ld.param.f32 a, [pa];
    ld.param.u64 xs, [px];
    ld.param.u64 ys, [py];
    mov.u32 i, %tid.x;
    mad.wide.u32 xs, i, 4, xs;
    mad.wide.u32 ys, i, 4, ys;
    ld.f32 x, [xs];
    ld.f32 y, [ys];
    fma.rn.f32 y, a, x, y;
    st.f32 [ys], y;
    ret;
}";

/// Adds 1 to each of its elements `LAUNCHES` times, and gives them.
type Contender = Box<dyn FnMut() -> Result<Vec<f32>>>;

/// A round enqueues its launches and reads the result, and the contenders take turns.
pub fn run(device: Device) -> Result<()> {
    let mut contenders = vec![
        ("Ferrule, on USM", ferrule(device, true, false)?),
        (
            "Ferrule, on buffers that roam",
            ferrule(device, false, false)?,
        ),
        ("Ferrule, keeping each event", ferrule(device, true, true)?),
    ];
    if is_first_cuda_device(device)? {
        contenders.extend([
            ("cudarc, on the default stream", cudarc(false, true)?),
            ("cudarc, on a new stream", cudarc(true, true)?),
            ("cudarc, with its ordering off", cudarc(true, false)?),
        ]);
    }
    let mut times = vec![Vec::new(); contenders.len()];
    for round in 1..=ROUNDS {
        for ((name, launch), times) in contenders.iter_mut().zip(&mut times) {
            let mut sums = Vec::new();
            times.push(seconds(|| launch().map(|found| sums = found))?);
            ensure!(
                sums == [(round * LAUNCHES) as f32; ITEMS],
                "{name} is wrong"
            );
        }
    }
    let costs: Vec<_> = times.into_iter().map(median).collect();
    for ((name, _), cost) in contenders.iter().zip(&costs) {
        let (each, ratio) = (cost * 1e6 / LAUNCHES as f64, costs[0] / cost);
        println!("  a launch by {name}: {each:.2} µs; the first costs {ratio:.2} times that");
    }
    Ok(())
}

fn ferrule(device: Device, is_usm: bool, keeps_events: bool) -> Result<Contender> {
    let queue = Queue::on(device)?;
    let zeroes = || match is_usm {
        true => queue.context().alloc(Usm::Device(device), ITEMS),
        false => Buffer::<f32>::zeroed(ITEMS),
    };
    let (saxpy, x, y) = (kernel(queue.context(), "saxpy")?, zeroes()?, zeroes()?);
    queue.fill(&x, 0.5)?.wait()?;
    Ok(Box::new(move || {
        let mut _kept = None;
        for _ in 0..LAUNCHES {
            // SAFETY: each work-item uses its own element of each buffer.
            let event = unsafe { queue.dispatch(&saxpy, ITEMS, &[&2.0_f32, &x, &y]) }?;
            _kept = keeps_events.then_some(event);
        }
        Ok(y.to_vec()?)
    }))
}

/// Once it has a second stream, cudarc orders by memory as Ferrule does, unless told not to.
fn cudarc(has_new_stream: bool, orders: bool) -> Result<Contender> {
    let context = CudaContext::new(0)?;
    if !orders {
        // SAFETY: this context's slices are used on one stream only.
        unsafe { context.disable_event_tracking() };
    }
    let stream = match has_new_stream {
        true => context.new_stream()?,
        false => context.default_stream(),
    };
    let saxpy = context.load_module(SAXPY.into())?.load_function("saxpy")?;
    let x = stream.clone_htod(&vec![0.5_f32; ITEMS])?;
    let mut y = stream.alloc_zeros::<f32>(ITEMS)?;
    let config = LaunchConfig {
        grid_dim: (1, 1, 1),
        block_dim: (ITEMS as u32, 1, 1),
        shared_mem_bytes: 0,
    };
    Ok(Box::new(move || {
        for _ in 0..LAUNCHES {
            let mut launch = stream.launch_builder(&saxpy);
            // SAFETY: these are the kernel's parameters, and each thread uses its own elements.
            unsafe { launch.arg(&2.0_f32).arg(&x).arg(&mut y).launch(config) }?;
        }
        let sums = stream.clone_dtoh(&y)?;
        stream.synchronize()?;
        Ok(sums)
    }))
}
