//! Matrix products and Fourier transforms.

use std::f32::consts::TAU;

use fastrand::Rng;
use ferrule::{Access, Buffer, Error, Matrix, Result, Usm};

use crate::{Rig, cases, refused};

cases![
    products_match_plain_loops,
    a_product_conjugates,
    a_wrong_product_is_refused,
    transforms_match_the_definition,
];

fn products_match_plain_loops(rig: &Rig) -> Result<()> {
    let ([batch, m, n, k], mut random) = ([2, 5, 7, 33], Rng::with_seed(6));
    let mut draw = |len| Vec::from_iter((0..len).map(|_| f32::from(random.i8(-9..9))));
    let (a, b, mut c) = (
        draw(1 + batch * m * k),
        draw(n * k),
        draw(batch * m * (n + 1)),
    );
    let usm = rig
        .queue
        .context()
        .alloc(Usm::Device(rig.queue.device()), c.len())?;
    rig.queue.write(&usm, &c)?;
    // The batch shares `b`, and the rows of `c` have gaps.
    let left = Matrix::strided(
        &Buffer::from_slice(&a)?.slice(1..)?,
        [batch, m, k],
        [m * k, k, 1],
    )?;
    let right = Matrix::strided(&Buffer::from_slice(&b)?, [batch, n, k], [0, k, 1])?.transposed();
    let result = Matrix::strided(&usm, [batch, m, n], [m * (n + 1), n + 1, 1])?;
    let enqueued = rig.queue.gemm(&result, 2.0, &left, &right, -1.0);
    if !rig.is_ours {
        refused!(enqueued, Error::Unsupported { .. });
        return Ok(());
    }
    enqueued?;
    for (row, column) in (0..batch * m * n).map(|index| (index / n, index % n)) {
        let sum: f32 = (0..k).map(|i| a[1 + row * k + i] * b[column * k + i]).sum();
        let element = &mut c[row * (n + 1) + column];
        *element = 2.0 * sum - *element;
    }
    assert_eq!(usm.to_vec()?, c);

    let (wide, tall) = (Matrix::new(&usm, m, 0)?, Matrix::new(&usm, 0, n)?);
    rig.queue.matmul(&Matrix::new(&usm, m, n)?, &wide, &tall)?;
    assert_eq!(usm.slice(..m * n)?.to_vec()?, vec![0.0; m * n]);
    Ok(())
}

fn a_product_conjugates(rig: &Rig) -> Result<()> {
    // The flags are the runtime's part. The CPU's compiler takes ten seconds over complex products.
    if !rig.is_ours || rig.queue.device().adapter() == "cpu" {
        return Ok(());
    }
    let column = Matrix::new(&Buffer::from_slice(&[[1.0_f32, 2.0], [3.0, -4.0]])?, 2, 1)?;
    let norm = Buffer::<[f32; 2]>::zeroed(1)?;
    rig.queue.matmul(
        &Matrix::new(&norm, 1, 1)?,
        &column.clone().adjoint(),
        &column,
    )?;
    assert_eq!(norm.to_vec()?, [[30.0, 0.0]]);
    Ok(())
}

fn a_wrong_product_is_refused(rig: &Rig) -> Result<()> {
    let (input, output) = (Buffer::<f32>::zeroed(6)?, Buffer::<f32>::zeroed(6)?);
    refused!(
        Matrix::new(&input, 7, 1),
        Error::OutOfBounds { limit: 6, .. }
    );
    refused!(
        Matrix::new(&input, usize::MAX, usize::MAX),
        Error::OutOfBounds { .. }
    );
    let (a, c) = (Matrix::new(&input, 2, 2)?, Matrix::new(&output, 2, 2)?);
    let message = rig
        .queue
        .matmul(&c, &a, &Matrix::new(&input, 3, 2)?)
        .unwrap_err();
    assert_eq!(
        message.to_string(),
        "b must have the shape [1, 2, 2], not [1, 3, 2]"
    );
    let guarded = Matrix::new(&output.restrict(Access::Read, Access::Read)?, 2, 2)?;
    let (bytes, words) = (input.cast::<u8>()?, output.cast::<i32>()?);
    let (bytes, words) = (Matrix::new(&bytes, 2, 2)?, Matrix::new(&words, 2, 2)?);
    refused!(rig.queue.matmul(&words, &bytes, &bytes), Error::Invalid(_));
    refused!(
        rig.queue.matmul(&c.clone().adjoint(), &a, &a),
        Error::Invalid(_)
    );
    if rig.is_ours {
        let repeated = Matrix::strided(&output, [1, 2, 2], [0, 0, 1])?;
        refused!(rig.queue.matmul(&guarded, &a, &a), Error::Denied { .. });
        refused!(rig.queue.matmul(&words, &a, &a), Error::Adapter { .. });
        refused!(rig.queue.matmul(&a, &a, &c), Error::Adapter { .. });
        refused!(rig.queue.matmul(&repeated, &a, &a), Error::Adapter { .. });
    }
    Ok(())
}

fn transforms_match_the_definition(rig: &Rig) -> Result<()> {
    const N: usize = 6;
    const KEPT: usize = N / 2 + 1;
    let mut random = Rng::with_seed(7);
    let signal: Vec<_> = (0..2 * N).map(|_| random.f32()).collect();
    let (real, spectrum) = (
        Buffer::from_slice(&signal)?,
        Buffer::<[f32; 2]>::zeroed(2 * KEPT)?,
    );
    refused!(
        rig.queue.fft(&spectrum, &real, [5]),
        Error::Shape {
            operand: "the input",
            ..
        }
    );
    refused!(
        rig.queue.fft(&spectrum, &real, [N, 2]),
        Error::Shape {
            operand: "the output",
            ..
        }
    );
    refused!(
        rig.queue.inverse_fft(&real, &spectrum, [0]),
        Error::Shape { .. }
    );
    let enqueued = rig.queue.fft(&spectrum, &real, [N]);
    if let Err(error @ Error::Unsupported { .. }) = &enqueued {
        if rig.queue.device().adapter() == "cuda" {
            println!("  skipped: {error}");
        }
        return Ok(());
    }
    enqueued?;
    for (index, [re, im]) in spectrum.to_vec()?.into_iter().enumerate() {
        let (samples, step) = (
            &signal[index / KEPT * N..],
            -TAU * (index % KEPT) as f32 / N as f32,
        );
        let part = |wave: fn(f32) -> f32| {
            (0..N)
                .map(|t| samples[t] * wave(step * t as f32))
                .sum::<f32>()
        };
        assert!((re - part(f32::cos)).abs() < 1e-4 && (im - part(f32::sin)).abs() < 1e-4);
    }
    rig.queue.inverse_fft(&real, &spectrum, [N])?;
    for (found, sample) in real.to_vec()?.into_iter().zip(signal) {
        assert!((found - N as f32 * sample).abs() < 1e-4);
    }
    Ok(())
}
