//! Running a problem more than once.

use anyhow::{Result, ensure};
use falchion::numbers::ElementType::{F16, F32};
use falchion::{Arch, Handle, Split, f16};
use falchion_test_faults::families::splits;
use falchion_test_faults::{Fill, Operands, Source};

use crate::common::{kernel_of, with_operands_on};
use crate::*;

/// A library that times its candidates on the caller's matrices adds C once for each.
#[test]
fn tuning() -> Result<()> {
    let (device, [m, n, k]) = (device(), [2, 72, 264]);
    let plan = Handle::new(&device)?.plan::<f16, f16, f16>(m, n, k).timed(3).build()?;
    for rows in 1..=m {
        let case = Case::new([F16; 3], [rows, n, k]).packed().scaled(1.0, 1.0);
        with_operands_on(
            &device.new_stream()?,
            Case { source: Source::InPlace, ..case },
            |operands| {
                let Operands { a, b, d, stream, .. } = &*operands;
                let launched = plan.gemm(a.view(), b.view(), d.view_mut()).beta(1).run(stream)?;
                operands.verify(kernel_of(launched))
            },
        );
    }
    Ok(())
}

/// Each run finds the other input's result in D, and its partial sums in the workspace.
#[test]
fn repeatability() {
    in_parallel(all_families(), |kernel| {
        let it = kernel.description();
        for split in splits(it, 4).into_iter().chain([Split::None]) {
            let k = scaled(8, 3) * it.tile.k.max(16) as usize;
            with_operands(Case::on(kernel, [13, 24, k]).on_reals().split(split), |operands| {
                let (launch, mut firsts) = (operands.prepare()?, Vec::new());
                for run in 0..scaled(1000, 3) {
                    operands.a.fill(Fill::Reals, run as u64 % 2)?;
                    launch.queue(operands)?;
                    let bits = operands.d.memory.read(0..operands.d.memory.bytes())?;
                    if run < 2 {
                        launch.verify(operands)?;
                        firsts.push(bits);
                    } else {
                        ensure!(bits == firsts[run % 2], "run {run} differs");
                    }
                }
                Ok(())
            });
        }
    });
}

#[test]
fn repeatability_of_a_row_in_a_batch_invariant_plan() -> Result<()> {
    // Every even row is the same.
    let a = Fill::Each(|row, k| ((row % 2 * row + 1) as f64 * (k as f64 + 0.5)).sin());
    let b = Fill::Each(|k, column| ((column + 2) as f64 * (k as f64 + 0.5)).cos());
    let (device, [n, k]) = (device(), [24, scaled(4104, 264)]);
    for arch in [Arch::Sm75, Arch::Sm80, Arch::Sm90a] {
        let handle = Handle::new(&device)?.up_to(arch);
        let plan = handle.plan::<f16, f16, f32>(257, n, k).batch_invariant().build()?;
        let mut rows = Vec::new();
        for m in [1, 17, 257] {
            let case = Case::new([F16, F16, F32], [m, n, k]).packed().on_reals().filled(a, b);
            let d = with_operands_on(&device.new_stream()?, case, |operands| {
                let Operands { a, b, d, stream, .. } = &*operands;
                operands
                    .verify(kernel_of(plan.gemm(a.view(), b.view(), d.view_mut()).run(stream)?))?;
                d.values()
            });
            rows.extend(d.chunks(n).step_by(2).map(<[f64]>::to_vec));
        }
        ensure!(rows.iter().all(|row| *row == rows[0]), "a row differs up to {arch}");
    }
    Ok(())
}
