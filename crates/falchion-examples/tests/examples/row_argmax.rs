//! Each row's largest logit, among small integers that give many ties.

use falchion::gemm::Problem;
use falchion::{Buffer, DeviceMatrix, Split, bf16};
use falchion_examples::row_argmax::{Best, ROW_ARGMAX, RowArgMax};
use falchion_reference::Gemm;
use falchion_reference::fill::Pattern;

#[test]
fn the_first_largest_logit_of_each_row_is_found() -> Result<(), Box<dyn std::error::Error>> {
    let stream = falchion_test_support::device().new_stream()?;
    let integers = Pattern::Uniform { min: -1.5, max: 1.5, scale: Some(0) };
    for (m, n, k, split) in
        [(9, 1, 8, Split::None), (140, 397, 8, Split::None), (20, 150, 130, Split::Parallel(2))]
    {
        let x = DeviceMatrix::<bf16>::from_slice(&stream, m, k, &integers.matrix(m, k, 1)?)?;
        let w = DeviceMatrix::<bf16>::from_slice(&stream, n, k, &integers.matrix(n, k, 2)?)?;
        let mut y = DeviceMatrix::<bf16>::zeros(&stream, m, n)?;
        let problem = Problem::new(x.view(), w.view().t(), y.view_mut()).split(split);

        let mut best = Buffer::from_slice(&stream, &vec![Best::NONE; m])?;
        ROW_ARGMAX.run(problem, RowArgMax { best: (&mut best).into() }, &stream)?;

        let reference = Gemm::new(x.view(), w.view().t()).exact();
        assert!(reference.check(&stream, y.view())?.passed());
        for (row, found) in reference.product(&stream)?.chunks(n).zip(best.to_vec(&stream)?) {
            let largest = row.iter().copied().fold(f64::MIN, f64::max);
            let column = row.iter().position(|&logit| logit == largest).unwrap() as u32;
            assert_eq!(found, Best { logit: largest as f32, column });
        }
    }
    Ok(())
}

#[test]
fn a_nan_never_wins() -> Result<(), Box<dyn std::error::Error>> {
    let stream = falchion_test_support::device().new_stream()?;
    let column = |values: &[f32]| {
        let values = Vec::from_iter(values.iter().copied().map(bf16::from_f32));
        DeviceMatrix::from_slice(&stream, values.len(), 1, &values)
    };
    let (x, w) = (column(&[1.0, f32::NAN])?, column(&[f32::NAN, -3.0, f32::NAN, -2.0, f32::NAN])?);
    let mut y = DeviceMatrix::<bf16>::zeros(&stream, 2, 5)?;
    let mut best = Buffer::from_slice(&stream, &[Best::NONE; 2])?;
    let problem = Problem::new(x.view(), w.view().t(), y.view_mut());
    ROW_ARGMAX.run(problem, RowArgMax { best: (&mut best).into() }, &stream)?;
    assert_eq!(best.to_vec(&stream)?, [Best { logit: -2.0, column: 3 }, Best::NONE]);
    Ok(())
}
