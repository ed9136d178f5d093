//! Checks and times causal attention. `benches/attention_peer.py` times PyTorch in the same way.

#[path = "../tests/examples/attention/reference.rs"]
mod reference;

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Error, Result};
use cudarc::driver::{CudaContext, result, sys};
use falchion::{Buffer, Device, Stream, bf16};
use falchion_examples::attention::{Shape, attention};
use falchion_reference::fill;

const SHAPES: [Shape; 4] = [
    Shape { batches: 4, heads: 32, length: 4096, head_size: 128 },
    Shape { batches: 16, heads: 32, length: 1024, head_size: 128 },
    Shape { batches: 1, heads: 32, length: 16384, head_size: 128 },
    Shape { batches: 4, heads: 32, length: 4096, head_size: 64 },
];

/// A GPU that has rested runs faster than one at its power limit, so both ends of a run are reported.
const REST: Duration = Duration::from_millis(500);
const LAUNCHES: usize = 600;
const SAMPLE: usize = 21;

const CHECKED_QUERIES: usize = 64;

fn main() -> Result<()> {
    let device = Device::cuda(0)?;
    let stream = device.new_stream()?;
    // The events need the device's primary context to be current.
    let context = CudaContext::new(0)?;
    context.bind_to_thread()?;

    println!("{}: medians of the first and last {SAMPLE} of {LAUNCHES} launches", device.name());
    SHAPES.into_iter().try_for_each(|shape| measure(&stream, shape))
}

fn measure(stream: &Stream, shape: Shape) -> Result<()> {
    let Shape { batches, heads, length, head_size } = shape;
    let queries = batches * heads * length;
    let data = [1, 2, 3].map(|seed| fill::normal::<bf16>(queries * head_size, seed));
    let [q, k, v] = data.each_ref().map(|data| Buffer::from_slice(stream, data));
    let (q, k, v, mut o) = (q?, k?, v?, Buffer::zeros(stream, queries * head_size)?);
    let run = |o: &mut Buffer<bf16>| {
        attention(stream, shape, q.as_slice(), k.as_slice(), v.as_slice(), o.as_mut_slice())
    };

    run(&mut o)?;
    let found = o.to_vec(stream)?;
    // The step is no multiple of the length, so the queries differ in their place too.
    for query in (0..queries).step_by(queries / CHECKED_QUERIES + length / CHECKED_QUERIES + 1) {
        reference::check_query(shape, [&data[0], &data[1], &data[2], &found], query)
            .map_err(Error::msg)?;
    }

    sleep(REST);
    // Nothing waits until all is queued, so that the GPU never idles between two events.
    let mut events = vec![Event::record(stream)?];
    for _ in 0..LAUNCHES {
        run(&mut o)?;
        events.push(Event::record(stream)?);
    }
    stream.synchronize()?;

    // Two products, each of half a square.
    let operations = 2.0 * (queries * length * head_size) as f32;
    let [rested, sustained] = [&events[..=SAMPLE], &events[LAUNCHES - SAMPLE..]]
        .map(|events| median_interval(events).map(|milliseconds| operations / milliseconds / 1e9));
    println!(
        "{batches}×{heads}×{length}×{head_size} falchion: {:.0} TFLOP/s rested, {:.0} sustained",
        rested?, sustained?
    );
    Ok(())
}

/// The median of the milliseconds from each event to the next.
fn median_interval(events: &[Event]) -> Result<f32> {
    let mut times = Vec::new();
    for [start, end] in events.array_windows() {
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
