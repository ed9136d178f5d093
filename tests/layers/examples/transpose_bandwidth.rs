//! Times the transpose against a device-to-device copy of the same bytes.

use anyhow::{Result, ensure};
use bytemuck::Pod;
use cudarc::driver::{CudaContext, result, sys};
use falchion_arch::runtime::{Buffer, Device, MatrixView, MatrixViewMut, Stream};
use falchion_test_layers::tiles::transpose;

const WARM_UP_ROUNDS: usize = 10;
const ROUNDS: usize = 101;

fn main() -> Result<()> {
    let device = Device::cuda(0)?;
    let stream = device.new_stream()?;
    // The events and the copy need the device's primary context to be current.
    let context = CudaContext::new(0)?;
    context.bind_to_thread()?;

    println!("{}: medians of {ROUNDS}, counting bytes read and written", device.name());
    for (rows, columns) in [(8192, 8192), (8188, 8196), (8191, 8193)] {
        // Distinct, normal numbers.
        compare(&stream, rows, columns, |index| f32::from_bits(index + (1 << 29)))?;
    }
    for (rows, columns) in [(8192, 8192), (8191, 8193)] {
        compare(&stream, rows, columns, |index| (index.wrapping_mul(0x9e37_79b9) >> 16) as u16)?;
    }
    Ok(())
}

fn compare<T: Pod + PartialEq>(
    stream: &Stream,
    rows: usize,
    columns: usize,
    element: fn(u32) -> T,
) -> Result<()> {
    let data: Vec<T> = (0..(rows * columns) as u32).map(element).collect();
    let bytes = size_of_val(data.as_slice());
    let source = Buffer::from_slice(stream, &data)?;
    let mut destination = Buffer::zeros(stream, data.len())?;
    let run = |destination: &mut Buffer<T>| {
        let from = MatrixView::row_major(source.as_slice(), rows, columns, columns)?;
        let to = MatrixViewMut::row_major(destination.as_mut_slice(), columns, rows, rows)?;
        transpose(stream, from, to)
    };

    let kernel = run(&mut destination)?;
    let transposed = destination.to_vec(stream)?;
    let is_right = |index: usize| transposed[index] == data[index % rows * columns + index / rows];
    ensure!((0..data.len()).all(is_right), "{kernel} is wrong at {rows}×{columns}");

    let from = source.as_slice().device_ptr(stream)? as u64;
    let to = destination.as_mut_slice().device_ptr_mut(stream)? as u64;
    // Nothing waits until all is queued, so that the GPU never idles between two events.
    let mut events = vec![Event::record(stream)?];
    for _ in 0..WARM_UP_ROUNDS + ROUNDS {
        run(&mut destination)?;
        events.push(Event::record(stream)?);
        // SAFETY: both buffers hold this many bytes, and are used on this stream alone.
        unsafe { result::memcpy_dtod_async(to, from, bytes, stream.as_raw().cast()) }?;
        events.push(Event::record(stream)?);
    }
    stream.synchronize()?;

    let timed = &events[2 * WARM_UP_ROUNDS..];
    let (ours, copy) = (median_of_alternate(timed)?, median_of_alternate(&timed[1..])?);
    let rate = |milliseconds: f32| 2.0 * bytes as f32 / milliseconds / 1e6;
    println!(
        "{rows}×{columns} {kernel:<23} {:5.0} GB/s, copy {:5.0} GB/s: {:.1}%",
        rate(ours),
        rate(copy),
        100.0 * copy / ours
    );
    Ok(())
}

/// The median of the milliseconds from the first event to the second, the third to the fourth, ...
fn median_of_alternate(events: &[Event]) -> Result<f32> {
    let mut times = Vec::new();
    for [start, end] in events.as_chunks().0 {
        // SAFETY: both events are live.
        times.push(unsafe { result::event::elapsed(start.0, end.0) }?);
    }
    times.sort_by(f32::total_cmp);
    Ok(times[times.len() / 2])
}

struct Event(sys::CUevent);

impl Event {
    fn record(stream: &Stream) -> Result<Self> {
        let event = Self(result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)?);
        // SAFETY: the event and the stream are live.
        unsafe { result::event::record(event.0, stream.as_raw().cast()) }?;
        Ok(event)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and is not used again.
        let _ = unsafe { result::event::destroy(self.0) };
    }
}
