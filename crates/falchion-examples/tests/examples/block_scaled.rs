//! A block-scaled product, against the reference's product of the operands scaled beforehand.

use falchion::gemm::Problem;
use falchion::numbers::{Float, e4m3};
use falchion::{Buffer, DeviceMatrix, Split, bf16};
use falchion_examples::block_scaled::{BLOCK_SCALED, Scales};
use falchion_examples::soft_cap::SoftCap;
use falchion_reference::{Gemm, fill};

use crate::soft_cap::assert_capped;

#[test]
fn blocks_are_scaled_with_a_fusion_and_split_k() -> Result<(), Box<dyn std::error::Error>> {
    let stream = falchion_test_support::device().new_stream()?;
    let (m, n, k) = (150, 260, 1100usize);
    let (depth, width) = (k.div_ceil(128), 3);
    // The tensor cores add small integers exactly.
    let integers = |len, seed| {
        Vec::from_iter(
            fill::normal::<f32>(len, seed).into_iter().map(|x| e4m3::from_f32(x.round())),
        )
    };
    let (in_x, in_w) = (integers(m * k, 1), integers(n * k, 2));
    let (of_x, of_w) = (fill::normal::<f32>(m * depth, 4), fill::normal::<f32>(depth * width, 5));
    let offsets: Vec<bf16> = fill::normal(n, 3);

    let scaled = |values: &[e4m3], scale: &dyn Fn(usize, usize) -> f32| {
        let value =
            |(at, value): (usize, &e4m3)| value.to_f64() * f64::from(scale(at / k, at % k / 128));
        let values = Vec::from_iter(values.iter().enumerate().map(value));
        DeviceMatrix::from_slice(&stream, values.len() / k, k, &values)
    };
    let wide_x = scaled(&in_x, &|row, block| of_x[row * depth + block])?;
    let wide_w = scaled(&in_w, &|column, block| of_w[block * width + column / 128])?;
    let sums = Gemm::new(wide_x.view(), wide_w.view().t()).product(&stream)?;

    let (x, w) = (
        DeviceMatrix::from_slice(&stream, m, k, &in_x)?,
        DeviceMatrix::from_slice(&stream, n, k, &in_w)?,
    );
    let x_scales = DeviceMatrix::from_slice(&stream, m, depth, &of_x)?;
    let w_scales = DeviceMatrix::from_slice(&stream, depth, width, &of_w)?;
    let bias = Buffer::from_slice(&stream, &offsets)?;
    let fusion = SoftCap { bias: (&bias).into(), cap: 50.0 };

    for split in [Split::None, Split::Serial(3), Split::Parallel(2), Split::Stream] {
        let mut y = DeviceMatrix::<bf16>::zeros(&stream, m, n)?;
        let problem = Problem::new(x.view(), w.view().t(), y.view_mut()).split(split);
        let scales = Scales { a: x_scales.view().into(), b: w_scales.view().into() };
        let plan = BLOCK_SCALED.run(problem, scales, fusion, &stream)?;
        assert_eq!(plan.split(), split);
        assert_capped(&y.to_vec(&stream)?, &sums, &offsets, 50.0);
    }

    let mut y = DeviceMatrix::<bf16>::zeros(&stream, m, n)?;
    let problem = Problem::new(x.view(), w.view().t(), y.view_mut());
    let turned = Scales { a: x_scales.view().into(), b: w_scales.view().t().into() };
    let refusal = BLOCK_SCALED.run(problem, turned, fusion, &stream).unwrap_err();
    assert_eq!(refusal.to_string(), "the matrix of B's scales is 3×9, but the product needs 9×3");
    Ok(())
}
