//! Safe programs on `cudarc`'s streams and slices, which wait for nothing and can be captured.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::thread;

use anyhow::Result;
use cudarc::driver::{CudaContext, CudaSlice, CudaStream};
use falchion::{Buffer, Device, Error, Handle, MatrixView, MatrixViewMut, Split, bf16};

use crate::common::device;
use crate::graphs::capture;
use crate::take_the_gpu;

const M: usize = 24;
/// N and K.
const WIDTH: usize = 512;

/// The bits of an M×WIDTH matrix of small integers, moved `shift` columns to the left.
fn rows(seed: usize, shift: usize) -> Vec<u16> {
    let value = |row, column| (row * 7 + (column + shift) % WIDTH * seed) % 251;
    let bits = |at: usize| bf16::from_f32(value(at / WIDTH, at % WIDTH) as f32).to_bits();
    (0..M * WIDTH).map(bits).collect()
}

/// The weights that move each row one column to the left.
fn rotation() -> Vec<u16> {
    let is_one = |at: usize| at % WIDTH == (at / WIDTH + 1) % WIDTH;
    (0..WIDTH * WIDTH).map(|at| if is_one(at) { bf16::ONE.to_bits() } else { 0 }).collect()
}

/// Queues y = x·Wᵀ.
fn linear(
    handle: &Handle,
    stream: &Arc<CudaStream>,
    [x, w]: [&CudaSlice<u16>; 2],
    y: &mut CudaSlice<u16>,
) -> Result<(), Error> {
    handle.device().enqueue(stream, |queue| {
        let x = MatrixView::<bf16>::row_major(queue.slice(x)?, M, WIDTH, WIDTH)?;
        let w = MatrixView::<bf16>::row_major(queue.slice(w)?, WIDTH, WIDTH, WIDTH)?;
        let y = MatrixViewMut::<bf16>::row_major(queue.slice_mut(y)?, M, WIDTH, WIDTH)?;
        handle.gemm(x, w.t(), y).run(queue.stream()).map(drop)
    })
}

/// Waiting would ruin the capture, so that it succeeds shows that nothing does. The kernel's first use is
/// in the capture too.
fn a_hundred_products_in_one_graph(stream: &Arc<CudaStream>) -> Result<()> {
    let (handle, w) = (Handle::new(&device())?, stream.clone_htod(&rotation())?);
    let (mut x, mut y) = (stream.alloc_zeros(M * WIDTH)?, stream.alloc_zeros(M * WIDTH)?);
    let (graph, ()) = capture(stream, || {
        for _ in 0..50 {
            linear(&handle, stream, [&x, &w], &mut y)?;
            linear(&handle, stream, [&y, &w], &mut x)?;
        }
        Ok(())
    })?;
    for seed in 1..4 {
        stream.memcpy_htod(&rows(seed, 0), &mut x)?;
        graph.launch()?;
        assert!(stream.clone_dtoh(&x)? == rows(seed, 100));
    }
    Ok(stream.context().check_err()?)
}

#[test]
fn a_hundred_products_are_captured_on_the_per_thread_stream() -> Result<()> {
    let _turn = take_the_gpu();
    a_hundred_products_in_one_graph(&CudaContext::new(0)?.per_thread_stream())
}

/// Once it has made a stream, `cudarc` gives each slice events, which a capture cannot wait for.
#[test]
fn a_hundred_products_are_captured_while_cudarc_tracks_events() -> Result<()> {
    let (_turn, context) = (take_the_gpu(), CudaContext::new(0)?);
    a_hundred_products_in_one_graph(&context.new_stream()?)?;
    a_hundred_products_in_one_graph(&context.per_thread_stream())
}

#[test]
fn slices_are_ordered_among_streams_and_may_be_dropped_at_once() -> Result<()> {
    let (_turn, context, handle) = (take_the_gpu(), CudaContext::new(0)?, Handle::new(&device())?);
    let streams = [context.new_stream()?, context.new_stream()?, context.default_stream()];
    let (w, mut x) = (streams[0].clone_htod(&rotation())?, streams[1].clone_htod(&rows(3, 0))?);
    for step in 0..300 {
        let mut y = streams[step % 3].alloc_zeros(M * WIDTH)?;
        linear(&handle, &streams[step % 2], [&x, &w], &mut y)?;
        x = y;
    }
    assert!(streams[2].clone_dtoh(&x)? == rows(3, 300));
    Ok(context.check_err()?)
}

#[test]
fn another_thread_cannot_ruin_the_capture_of_a_per_thread_stream() -> Result<()> {
    let (_turn, stream, device) =
        (take_the_gpu(), CudaContext::new(0)?.per_thread_stream(), device());
    let mut x = stream.alloc_zeros::<u16>(8)?;
    let (_, refusal) = capture(&stream, || {
        stream.memset_zeros(&mut x)?;
        device.enqueue(&stream, |queue| {
            let ours = queue.stream();
            Ok(thread::scope(|threads| threads.spawn(|| ours.synchronize()).join().unwrap()))
        })
    })?;
    assert!(matches!(refusal, Err(falchion::runtime::Error::Capturing(_))), "{refusal:?}");
    Ok(())
}

/// The graph outlives the device, the plan with its workspace, and the weights. Before those go, the
/// weights are written on another stream between replays.
#[test]
fn a_graph_keeps_falchions_memory_and_takes_turns_with_its_other_uses() -> Result<()> {
    let (_turn, stream) = (take_the_gpu(), CudaContext::new(0)?.per_thread_stream());
    let device = Device::cuda(0)?;
    let (handle, own) = (Handle::new(&device)?, device.new_stream()?);
    let plan = handle.plan::<bf16, bf16, bf16>(M, WIDTH, WIDTH).split(Split::Serial(2)).build()?;
    let rotation: Vec<bf16> = bytemuck::cast_vec(rotation());
    let (once, mut w) =
        (Buffer::from_slice(&own, &rotation)?, Buffer::from_slice(&own, &rotation)?);
    let (x, mut y) = (stream.clone_htod(&rows(5, 0))?, stream.alloc_zeros::<u16>(M * WIDTH)?);
    let (graph, _) = capture(&stream, || {
        device.enqueue(&stream, |queue| {
            let x = MatrixView::row_major(queue.slice(&x)?, M, WIDTH, WIDTH)?;
            let w = MatrixView::row_major(w.as_slice(), WIDTH, WIDTH, WIDTH)?;
            let y = MatrixViewMut::row_major(queue.slice_mut(&mut y)?, M, WIDTH, WIDTH)?;
            Ok(plan.gemm(x, w.t(), y).run(queue.stream())?)
        })
    })?;
    graph.launch()?;
    assert!(stream.clone_dtoh(&y)? == rows(5, 1));

    // W becomes the rotation's square, after many products that keep it 0.
    let once = MatrixView::row_major(once.as_slice(), WIDTH, WIDTH, WIDTH)?;
    for step in 0..=200 {
        let w = MatrixViewMut::row_major(w.as_mut_slice(), WIDTH, WIDTH, WIDTH)?;
        handle.gemm(once, once, w).alpha(step / 200).split(Split::None).run(&own)?;
    }
    graph.launch()?;
    assert!(stream.clone_dtoh(&y)? == rows(5, 2));

    drop((plan, w, handle, device));
    let _reuse = Vec::from_iter((0..8).map(|_| Buffer::<bf16>::zeros(&own, WIDTH * WIDTH)));
    own.synchronize()?;
    stream.memset_zeros(&mut y)?;
    graph.launch()?;
    assert!(stream.clone_dtoh(&y)? == rows(5, 2));
    Ok(())
}

#[test]
fn a_context_of_cudarcs_own_works_and_leaves_nothing_dangling() -> Result<()> {
    let (_turn, device) = (take_the_gpu(), device());
    let (handle, own) = (Handle::new(&device)?, device.new_stream()?);
    let mut shared = Buffer::<bf16>::zeros(&own, M * WIDTH)?;
    for _ in 0..2 {
        let context = CudaContext::new_non_primary(0, 0)?;
        for stream in [context.default_stream(), context.per_thread_stream(), context.new_stream()?]
        {
            let (x, w) = (stream.clone_htod(&rows(2, 0))?, stream.clone_htod(&rotation())?);
            let mut y = stream.alloc_zeros(M * WIDTH)?;
            linear(&handle, &stream, [&x, &w], &mut y)?;
            device.enqueue(&stream, |queue| {
                let y = MatrixView::<bf16>::row_major(queue.slice(&y)?, M, WIDTH, WIDTH)?;
                let w = MatrixView::<bf16>::row_major(queue.slice(&w)?, WIDTH, WIDTH, WIDTH)?;
                let d = MatrixViewMut::row_major(shared.as_mut_slice(), M, WIDTH, WIDTH)?;
                handle.gemm(y, w.t(), d).split(Split::Parallel(2)).run(queue.stream())
            })?;
        }
        context.synchronize()?;
    }
    assert!(bytemuck::cast_vec::<bf16, u16>(shared.to_vec(&own)?) == rows(2, 2));
    Ok(())
}
