//! Options that exclude each other, and α and β at the ends of their types.

use falchion::gemm::{Operand, Scalar};
use falchion::numbers::{Stored, c32, c64, e4m3};
use falchion::{Activation, Arch, BatchStrides, Buffer, DeviceMatrix, Error, Gemm, Handle, bf16};
use falchion_reference::Gemm as Reference;
use falchion_test_support::device;

const NO_STRIDES: BatchStrides = BatchStrides { a: 0, b: 0, c: 0, d: 0 };

/// Runs a 2×2 product of zeros, whose D has this many `columns`.
fn run<T: Stored>(
    columns: usize,
    options: impl for<'a> FnOnce(Gemm<'a, T>, &'a Buffer<u32>) -> Gemm<'a, T>,
) -> Result<(), Error> {
    let device = device();
    let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
    let (a, sizes) = (DeviceMatrix::<T>::zeros(&stream, 2, 2)?, Buffer::from_slice(&stream, &[2])?);
    let mut d = DeviceMatrix::<T>::zeros(&stream, 2, columns)?;
    options(handle.gemm(a.view(), a.view(), d.view_mut()), &sizes).run(&stream).map(drop)
}

#[test]
fn options_that_exclude_each_other_are_refused_in_either_order() {
    use Activation::{Identity, Relu, Silu};

    let refusal = |result: Result<(), Error>| result.unwrap_err().to_string();
    for both in [
        run::<f32>(2, |it, sizes| it.batched(1, NO_STRIDES).grouped(sizes.as_slice(), 0)),
        run::<f32>(2, |it, sizes| it.grouped(sizes.as_slice(), 0).batched(1, NO_STRIDES)),
    ] {
        assert_eq!(refusal(both), "a product is either batched or grouped, and cannot be both");
    }
    let handle = Handle::new(&device()).unwrap();
    let plan = handle.plan::<f32, f32, f32>(2, 2, 2);
    for both in [
        run::<f32>(1, |it, _| it.gated(Silu).activation(Relu)),
        run::<f32>(1, |it, _| it.activation(Relu).gated(Silu)),
        plan.gated(Silu).layer(Relu).build().map(drop),
        plan.layer(Relu).gated(Silu).build().map(drop),
    ] {
        assert_eq!(refusal(both), "a gated product has one activation, which `gated` names");
    }
    run::<f32>(1, |it, _| it.gated(Silu).activation(Identity)).unwrap();
}

#[test]
fn a_scalar_that_f32_would_lose_is_refused() {
    let operand = |result| match result {
        Err(Error::ScalarOutOfRange { operand, .. }) => operand,
        other => panic!("{other:?}"),
    };
    for value in [1e39, -1e39, 1e-46] {
        assert_eq!(operand(run::<f32>(2, |it, _| it.alpha(value))), Operand::Alpha);
        assert_eq!(operand(run::<bf16>(2, |it, _| it.beta(value))), Operand::Beta);
        assert_eq!(operand(run::<c32>(2, |it, _| it.alpha(c64::new(1.0, value)))), Operand::Alpha);
        run::<f64>(2, |it, _| it.alpha(value)).unwrap();
    }
    for value in [3e38, 1e-45, f64::INFINITY] {
        run::<f32>(2, |it, _| it.alpha(value)).unwrap();
    }
}

/// α·(a · ones) + β·c in each element of a square D, which the reference must accept.
fn complex(arch: Arch, side: usize, a: &[c32], [alpha, beta, c]: [c32; 3]) -> Vec<c32> {
    let device = device();
    let (handle, stream) =
        (Handle::new(&device).unwrap().up_to(arch), device.new_stream().unwrap());
    let matrix = |columns, row: &[c32]| {
        DeviceMatrix::from_slice(&stream, side, columns, &row.repeat(side)).unwrap()
    };
    let (k, row) = (a.len(), vec![c; side]);
    let (a, b) = (matrix(k, a), matrix(k, &vec![c32::ONE; k]));
    let (c, mut d) = (matrix(side, &row), matrix(side, &row));
    let on_device = Buffer::from_slice(&stream, &[alpha]).unwrap();
    for alpha in [Scalar::from(alpha), on_device.as_slice().into()] {
        let gemm = handle.gemm(a.view(), b.view().t(), d.view_mut());
        gemm.alpha(alpha).beta(beta).c(c.view()).run(&stream).unwrap();
    }
    let wide = |x: c32| c64::new(x.re.into(), x.im.into());
    let reference = Reference::new(a.view(), b.view().t()).wide_alpha(wide(alpha));
    let verdict = reference.wide_add(wide(beta), c.view()).check(&stream, d.view()).unwrap();
    assert!(verdict.passed(), "{verdict}");
    d.to_vec(&stream).unwrap()
}

#[test]
fn a_real_or_imaginary_scalar_makes_no_nan_of_an_infinity() {
    let (one, zero, two, inf) = (c32::ONE, c32::ZERO, c32::new(2.0, 0.0), f32::INFINITY);
    for (arch, side) in [(Arch::Sm75, 1), (Arch::Sm75, 13), (Arch::Sm90a, 13)] {
        let check = |a: &[c32], scalars, expected: c32| {
            assert_eq!(complex(arch, side, a, scalars), [expected].repeat(side * side));
        };
        check(&[one], [one, one, c32::new(inf, 2.0)], c32::new(inf, 2.0));
        check(&[one], [one, c32::I, c32::new(inf, 2.0)], c32::new(-1.0, inf));
        check(&[c32::new(3e38, 0.0); 2], [two, zero, zero], c32::new(inf, 0.0));
        // The product's own ∞·0 is a NaN, which stays in its part.
        let d = complex(arch, side, &[c32::new(inf, 0.0)], [two, zero, zero]);
        assert!(d.iter().all(|x| x.re == inf && x.im.is_nan()), "{d:?}");
    }
}

#[test]
fn a_single_row_of_8_bit_floats_is_not_widened() -> Result<(), Error> {
    let device = device();
    let (handle, stream) = (Handle::new(&device)?, device.new_stream()?);
    let (x, w) = (
        DeviceMatrix::<e4m3>::zeros(&stream, 1, 4096)?,
        DeviceMatrix::<e4m3>::zeros(&stream, 4096, 4096)?,
    );
    let (mut y, bias) =
        (DeviceMatrix::<bf16>::zeros(&stream, 1, 4096)?, Buffer::<bf16>::zeros(&stream, 4096)?);
    for (is_column, has_bias) in [(false, false), (false, true), (true, false)] {
        let problem = match is_column {
            false => falchion::gemm::Problem::new(x.view(), w.view().t(), y.view_mut()),
            true => falchion::gemm::Problem::new(w.view(), x.view().t(), y.view_mut().t()),
        };
        let (kernel, plan) =
            handle.choose(&if has_bias { problem.bias(&bias) } else { problem })?;
        assert!(kernel.description().name.starts_with("sm90_e4m3_bf16_"), "{kernel:?}");
        assert!(!plan.repacks(Operand::A) && !plan.repacks(Operand::B), "{kernel:?}");
    }
    Ok(())
}
