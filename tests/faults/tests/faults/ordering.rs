//! Work that must wait for other work, on one stream or on several.

use std::sync::Barrier;

use anyhow::Result;
use falchion::gemm::{Description, Features, Problem};
use falchion::numbers::ElementType::{F16, F32, S8, S32};
use falchion::{Arch, Buffer, Handle, MatrixView, MatrixViewMut, Split, f16};
use falchion_test_faults::families::takes_groups;
use falchion_test_faults::{Entries, Layer, Memory, Operands, Source};

use crate::common::{kernel_of, with_operands_on};
use crate::*;

#[test]
fn dependent_launch() {
    check_late_inputs(|kernel| Case::on(kernel, [44, 24, 40]));
}

#[test]
fn dependent_launch_of_repacking() {
    check_late_inputs(|kernel| Case::on(kernel, [44, 24, 42]).packed());
}

/// Hopper's kernels start before the previous one has finished.
fn check_late_inputs(case: impl Fn(&'static GemmKernel) -> Case) {
    let layer = Layer { vectors: [Some(Entries::Shared); 3], ..Layer::default() };
    let kernels = all_families().into_iter().chain(layer_families());
    for kernel in kernels.filter(|it| it.description().resources.arch == Arch::Sm90a) {
        let it = kernel.description();
        let case = case(kernel).scaled(2.0, -1.0).split(Split::None);
        let case = if takes_groups(it) { case.grouped(&[30, 0, 14]) } else { case };
        let layer = (it.output_kind == OutputKind::Layer).then_some(layer);
        with_operands(Case { layer, has_device_scalars: true, ..case }, |operands| {
            let launch = operands.run()?;
            let Operands { a, b, c, vectors, scalars, index, .. } = &*operands;
            let matrices = [a, b].into_iter().chain(c).chain(vectors.iter().flatten());
            for input in matrices.map(|it| &it.memory).chain(scalars).chain(index) {
                operands.d.restore()?;
                write_late(input, operands, || launch.queue(operands))?;
                launch.verify(operands)?;
            }
            Ok(())
        });
    }
}

/// Clears `memory`, and calls `next` right after queueing a slow kernel that restores it at its end.
fn write_late(memory: &Memory, operands: &Operands, next: impl Fn() -> Result<()>) -> Result<()> {
    let (stream, words) = (operands.stream, memory.bytes() / size_of::<i32>());
    let original = Buffer::from_slice(stream, &memory.slice::<i32>().to_vec(stream)?)?;
    memory.write(0, &vec![0; memory.bytes()])?;

    // A long sum of zeros, plus a C of integers, copies any bits.
    let columns = if words.is_multiple_of(64) { 64 } else { words };
    let (rows, k) = (words / columns, scaled(1 << 19, 16));
    let zeros = Buffer::<i8>::zeros(stream, rows.max(columns) * k)?;
    let a = MatrixView::row_major(zeros.as_slice(), rows, k, k)?;
    let b = MatrixView::column_major(zeros.as_slice(), k, columns, k)?;
    let c = MatrixView::row_major(original.as_slice(), rows, columns, columns)?;
    let d = MatrixViewMut::row_major(memory.slice_mut::<i32>(), rows, columns, columns)?;
    let copies = |it: &Description| it.kind.has_wgmma() && it.inputs == [S8; 2] && it.output == S32;
    let problem = Problem::new(a, b, d).c(c).split(Split::None);
    families(copies)[0].run(problem, stream)?;
    next()
}

/// Each launch adds to D, so that none can go wrong unseen.
#[test]
fn shared_workspace() -> Result<()> {
    let (device, launches) = (device(), scaled(10_000, 2));
    let (handle, size @ [m, n, k]) = (Handle::new(&device)?, [35, 24, scaled(1024, 256)]);
    let splits_in_memory = |it: &Description| it.supports.contains(Features::SPLIT_IN_WORKSPACE);
    for kernel in families(|it| it.inputs == [F16; 2] && it.output == F32 && splits_in_memory(it)) {
        for split in [Split::Serial(4), Split::Parallel(4)] {
            let plan = handle.plan::<f16, f16, f32>(m, n, k).kernel(kernel.description().name);
            let (plan, start) = (plan.split(split).build()?, Barrier::new(2));
            let case = Case::new([F16, F16, F32], size).packed().scaled(launches.into(), 1.0);
            in_parallel([1, 2], |seed| {
                let case = Case { source: Source::InPlace, seed, ..case };
                with_operands_on(&device.new_stream().unwrap(), case, |operands| {
                    let Operands { a, b, d, stream, .. } = &*operands;
                    start.wait();
                    for _ in 0..launches {
                        let gemm = plan.gemm(a.view(), b.view(), d.view_mut()).beta(1);
                        assert_eq!(gemm.run(stream)?.split(), split);
                    }
                    operands.verify(kernel.description())
                });
            });
        }
    }
    Ok(())
}

#[test]
fn threads() -> Result<()> {
    let (device, size @ [m, n, k]) = (device(), [35, 24, 264]);
    let case = Case::new([F16; 3], size).packed();

    // Both the thread and the handle that made the plan are gone when it runs.
    let build =
        || Handle::new(&device)?.plan::<f16, f16, f16>(m, n, k).split(Split::Serial(2)).build();
    let plan = thread::scope(|scope| scope.spawn(build).join().unwrap())?;
    in_parallel([plan], |plan| {
        with_operands_on(&device.new_stream().unwrap(), case, |operands| {
            let Operands { a, b, d, stream, .. } = &*operands;
            let launched = plan.gemm(a.view(), b.view(), d.view_mut()).run(stream)?;
            drop(plan);
            operands.verify(kernel_of(launched))
        });
    });

    // Two handles at once, each of them shared by two threads.
    let handles = [Handle::new(&device)?, Handle::new(&device)?];
    in_parallel(handles.iter().cycle().zip(0..4), |(handle, seed)| {
        with_operands_on(&device.new_stream().unwrap(), Case { seed, ..case }, |operands| {
            let Operands { a, b, d, stream, .. } = &*operands;
            (0..scaled(100, 2)).try_for_each(|_| {
                d.restore()?;
                let gemm = handle.gemm::<f16, f16, f16>(a.view(), b.view(), d.view_mut());
                operands.verify(kernel_of(gemm.run(stream)?))
            })
        });
    });
    Ok(())
}
