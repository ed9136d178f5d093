//! The soft cap of a product, against the reference's product.

use falchion::gemm::Problem;
use falchion::{Buffer, DeviceMatrix, bf16};
use falchion_examples::soft_cap::{SOFT_CAP, SoftCap};
use falchion_reference::{Gemm, fill};

#[test]
fn logits_are_capped() -> Result<(), Box<dyn std::error::Error>> {
    let stream = falchion_test_support::device().new_stream()?;
    for (m, n, k) in [(1, 1, 1), (300, 131, 72)] {
        let x = DeviceMatrix::<bf16>::from_slice(&stream, m, k, &fill::normal(m * k, 1))?;
        let w = DeviceMatrix::<bf16>::from_slice(&stream, n, k, &fill::normal(n * k, 2))?;
        let offsets: Vec<bf16> = fill::normal(n, 3);
        let (bias, mut y) =
            (Buffer::from_slice(&stream, &offsets)?, DeviceMatrix::<bf16>::zeros(&stream, m, n)?);

        let problem = Problem::new(x.view(), w.view().t(), y.view_mut());
        SOFT_CAP.run(problem, SoftCap { bias: (&bias).into(), cap: 5.0 }, &stream)?;

        let sums = Gemm::new(x.view(), w.view().t()).product(&stream)?;
        assert_capped(&y.to_vec(&stream)?, &sums, &offsets, 5.0);
    }
    Ok(())
}

/// Compares the results of a [`SoftCap`] with those that the exact `sums` and this bias give.
pub fn assert_capped(results: &[bf16], sums: &[f64], bias: &[bf16], cap: f64) {
    assert_eq!(results.len(), sums.len());
    for (index, (found, sum)) in results.iter().zip(sums).enumerate() {
        let expected = cap * ((sum + bias[index % bias.len()].to_f64()) / cap).tanh();
        // Half a unit of bf16's last place, and room for the sum's and tanh's errors in f32.
        let bound = expected.abs() / 256.0 + cap * 2e-5;
        assert!((found.to_f64() - expected).abs() <= bound, "{index}: {found} for {expected}");
    }
}
