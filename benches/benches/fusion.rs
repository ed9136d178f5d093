//! What the tutorial's fusions cost beside the library's plain product.

use std::time::Duration;

use anyhow::{Result, ensure};
use falchion::gemm::Problem;
use falchion::{Buffer, DeviceMatrix, bf16};
use falchion_benches::take_turns;
use falchion_examples::row_argmax::{Best, ROW_ARGMAX, RowArgMax};
use falchion_examples::soft_cap::{SOFT_CAP, SoftCap};
use falchion_profiler::Profiler;
use falchion_profiler::internal::Graph;
use falchion_reference::fill;

const SIDE: usize = 4096;
/// Calls rotate through this many pairs of inputs, so that L2 does not hold them.
const SETS: usize = 4;
const CAP: f32 = 30.0;

fn main() -> Result<()> {
    if !falchion_benches::is_selected("fusions") {
        return Ok(());
    }
    let profiler = Profiler::cuda(0)?;
    let (handle, stream) = (profiler.handle(), profiler.stream());
    let random = |seed| {
        DeviceMatrix::<bf16>::from_slice(stream, SIDE, SIDE, &fill::normal(SIDE * SIDE, seed))
    };
    let matrices: Vec<_> = (0..2 * SETS as u64).map(random).collect::<Result<_, _>>()?;
    let inputs =
        |call: usize| (matrices[call % SETS].view(), matrices[SETS + call % SETS].view().t());
    let (mut d, mut sums) = (
        DeviceMatrix::<bf16>::zeros(stream, SIDE, SIDE)?,
        DeviceMatrix::<f32>::zeros(stream, SIDE, SIDE)?,
    );
    let (a, b) = inputs(0);
    handle.gemm(a, b, sums.view_mut()).run(stream)?;
    let (sums, offsets) = (sums.to_vec(stream)?, fill::normal::<bf16>(SIDE, 99));
    let (bias, mut best) =
        (Buffer::from_slice(stream, &offsets)?, Buffer::from_slice(stream, &[Best::NONE; SIDE])?);

    type Run<'a> = &'a mut dyn FnMut(Problem<'_>) -> Result<(), falchion::Error>;
    // The graph of a call, once its D is what `expected` makes of each sum and its column.
    let mut admit = |run: Run, expected: &dyn Fn(f32, usize) -> f32| {
        run(Problem::new(a, b, d.view_mut()))?;
        for (index, (found, &sum)) in d.to_vec(stream)?.into_iter().zip(&sums).enumerate() {
            let expected = expected(sum, index % SIDE);
            let is_right = (found.to_f32() - expected).abs() <= expected.abs() / 256.0 + 1e-2;
            ensure!(is_right, "element {index} is {found}, not {expected}");
        }
        Graph::capture(stream, 2 * SETS, |call| {
            let (a, b) = inputs(call);
            anyhow::Ok(run(Problem::new(a, b, d.view_mut()))?)
        })
    };
    let plain = admit(&mut |it| handle.choose(&it)?.0.run(it, stream).map(drop), &|sum, _| sum)?;
    let soft_cap = admit(
        &mut |it| SOFT_CAP.run(it, SoftCap { bias: (&bias).into(), cap: CAP }, stream).map(drop),
        &|sum, column| CAP * ((sum + offsets[column].to_f32()) / CAP).tanh(),
    )?;
    let arg_max = admit(
        &mut |it| ROW_ARGMAX.run(it, RowArgMax { best: (&mut best).into() }, stream).map(drop),
        &|sum, _| sum,
    )?;

    for (name, fused) in [("soft cap", &soft_cap), ("row argmax", &arg_max)] {
        // SAFETY: the graphs use only the matrices and vectors, which live to the end.
        let times = unsafe { take_turns(&[&plain, fused], Duration::from_secs(4), stream) }?;
        let (plain, fused, card) = (times[0] * 1e6, times[1] * 1e6, profiler.device().name());
        let more = 100.0 * (fused / plain - 1.0);
        println!("{card}: plain {plain:.1} µs, {name} {fused:.1} µs, {more:+.1}%");
    }
    Ok(())
}
