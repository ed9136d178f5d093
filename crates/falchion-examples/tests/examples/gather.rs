//! A product of gathered rows, against the reference's product of the rows copied out.

use falchion::gemm::Problem;
use falchion::{Buffer, DeviceMatrix, Split, bf16};
use falchion_examples::gather::{GATHERED, Gather};
use falchion_examples::soft_cap::SoftCap;
use falchion_reference::{Gemm, fill};

use crate::soft_cap::assert_capped;

#[test]
fn rows_are_gathered_with_a_fusion_and_split_k() -> Result<(), Box<dyn std::error::Error>> {
    let stream = falchion_test_support::device().new_stream()?;
    let (stored, m, n, k) = (97, 300, 131, 456);
    let values: Vec<bf16> = fill::normal(stored * k, 1);
    let picked = Vec::from_iter((0..m as u32).map(|row| row * 31 % stored as u32));
    let copied =
        Vec::from_iter(picked.iter().flat_map(|&row| values[row as usize * k..][..k].to_vec()));
    let offsets: Vec<bf16> = fill::normal(n, 3);

    let table = DeviceMatrix::from_slice(&stream, stored, k, &values)?;
    let w = DeviceMatrix::<bf16>::from_slice(&stream, n, k, &fill::normal(n * k, 2))?;
    let (rows, bias) =
        (Buffer::from_slice(&stream, &picked)?, Buffer::from_slice(&stream, &offsets)?);
    let x = DeviceMatrix::from_slice(&stream, m, k, &copied)?;
    let sums = Gemm::new(x.view(), w.view().t()).product(&stream)?;

    for split in [Split::None, Split::Serial(3), Split::Parallel(2), Split::Stream] {
        let mut y = DeviceMatrix::<bf16>::zeros(&stream, m, n)?;
        let problem = Problem::new(table.view(), w.view().t(), y.view_mut()).split(split);
        let (gather, fusion) =
            (Gather { rows: (&rows).into() }, SoftCap { bias: (&bias).into(), cap: 30.0 });
        let plan = GATHERED.run(problem, gather, fusion, &stream)?;
        assert_eq!(plan.split(), split);
        assert_capped(&y.to_vec(&stream)?, &sums, &offsets, 30.0);
    }
    Ok(())
}
