use ferrule::{Buffer, Device, Program, Queue};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let argument = std::env::args().nth(1);
    let len: usize = argument.as_deref().unwrap_or("1000003").parse()?;
    let device = Device::best()?;
    let queue = Queue::on(device)?;
    // SAFETY: the build script made the module with clang, so it is valid.
    let program = unsafe { Program::from_spirv(queue.context(), include_bytes!("saxpy.spv")) }?;

    let ramp: Vec<f32> = (0..len).map(|i| (i % 1000) as f32).collect();
    let x = Buffer::from_slice(&ramp)?;
    let y = Buffer::from_owner(vec![1.0_f32; len]);
    // SAFETY: each of `len` work-items uses its own element of `x` and of `y`.
    unsafe { queue.dispatch(&program.kernel("saxpy")?, len, &[&2.0_f32, &x, &y]) }?;

    assert!(y.map()?.iter().zip(ramp).all(|(&y, x)| y == 2.0 * x + 1.0));
    println!("{len} elements are right on {device:?}");
    Ok(())
}
