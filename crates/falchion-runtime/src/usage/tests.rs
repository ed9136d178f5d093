use std::sync::atomic::Ordering::Relaxed;

use super::*;
use crate::graph::OnCapture;
use crate::recorder::{Call, Recorder};
use crate::{Buffer, RawKernel};

/// A stream whose captures are followed, as those of `Device::enqueue` are.
fn followed(mut stream: Stream) -> Stream {
    stream.on_capture = OnCapture::Follow { _owner: Arc::new(()) };
    stream
}

fn launch(stream: &Stream) {
    // SAFETY: a recorder runs nothing.
    unsafe { RawKernel::new("K", None, [1; 3]).launch(stream, [1; 3], &(), |()| {}) }.unwrap();
}

/// Whether memory has been freed by the time that `stream` has been waited for.
fn has_freed(recorder: &Recorder, stream: &Stream) -> bool {
    stream.synchronize().unwrap();
    recorder.take().contains(&Call::Free)
}

#[test]
fn readers_that_are_gone_are_forgotten() {
    let device = Device::emulator();
    let usage = Usage::written_on(&device.new_stream().unwrap());
    for _ in 0..100 {
        usage.read_on(&device.new_stream().unwrap()).unwrap();
    }
    assert_eq!(usage.users().streams.len(), 2);
}

#[test]
fn a_use_in_a_trusted_capture_does_not_count_as_having_waited() {
    for use_on in [Usage::read_on, Usage::write_on] {
        let (recorder, [writer, captured]) = Recorder::with_streams();
        let usage = Usage::written_on(&writer);
        recorder.capture(Some(&captured));
        use_on(&usage, &captured).unwrap();
        recorder.capture(None);
        assert_eq!(recorder.take(), []);
        use_on(&usage, &captured).unwrap();
        assert_eq!(recorder.take(), [Call::wait(&captured, &writer)]);
    }
}

#[test]
fn nothing_ruins_a_capture() {
    let (recorder, [captured, other]) = Recorder::with_streams();
    let mut buffer = Buffer::<u8>::zeros(&captured, 1).unwrap();
    recorder.capture(Some(&captured));
    for refusal in [
        buffer.as_slice().device_ptr(&other).map(drop),
        Buffer::<u8>::zeros(&captured, 1).map(drop),
        buffer.to_vec(&captured).map(drop),
        buffer.as_mut_slice().copy_from(&captured, &[1]),
        captured.synchronize(),
        captured.time(|| Ok(())).map(drop),
    ] {
        assert!(matches!(refusal, Err(Error::Capturing(_))), "{refusal:?}");
    }
    assert_eq!(recorder.take(), []);
    recorder.capture(None);
}

#[test]
fn a_buffer_that_is_dropped_in_its_streams_capture_is_freed_afterwards() {
    let (recorder, [captured, other]) = Recorder::with_streams();
    let buffer = Buffer::<u8>::zeros(&captured, 1).unwrap();
    recorder.capture(Some(&captured));
    drop(buffer);
    assert!(!has_freed(&recorder, &other));
    recorder.capture(None);
    assert!(has_freed(&recorder, &other));
}

#[test]
fn the_work_of_a_stream_that_was_dropped_in_a_capture_is_still_awaited() {
    let (recorder, [captured, other]) = Recorder::with_streams();
    let usage = Usage::written_on(&captured);
    recorder.capture(Some(&captured));
    drop(captured);
    recorder.capture(None);
    usage.read_on(&other).unwrap();
    assert_eq!(recorder.take(), [Call::SynchronizeDevice]);
}

#[test]
fn a_followed_graph_starts_after_earlier_writes_and_keeps_its_buffer() {
    let (recorder, [writer, captured]) = Recorder::with_streams();
    let (captured, buffer) = (followed(captured), Buffer::<u8>::zeros(&writer, 1).unwrap());
    recorder.capture(Some(&captured));
    for _ in 0..3 {
        buffer.as_slice().device_ptr(&captured).unwrap();
    }
    recorder.capture(None);
    assert_eq!(recorder.take(), [Call::Synchronize(writer.raw.handle)]);

    drop(buffer);
    assert!(!has_freed(&recorder, &writer));
    recorder.destroy_graphs();
    assert!(has_freed(&recorder, &writer));
}

#[test]
fn conflicting_uses_take_turns_with_a_followed_graph() {
    for (graph_writes, other_writes) in [(false, false), (false, true), (true, false), (true, true)]
    {
        let use_on = |writes| if writes { Usage::write_on } else { Usage::read_on };
        let (recorder, [other, captured]) = Recorder::with_streams();
        let (captured, usage) = (followed(captured), Usage::written_on(&other));
        recorder.capture(Some(&captured));
        use_on(graph_writes)(&usage, &captured).unwrap();
        recorder.capture(None);
        recorder.take();

        let calls = || {
            use_on(other_writes)(&usage, &other).unwrap();
            launch(&other);
            recorder.take()
        };
        let alone = || Call::Launch(other.raw.handle);
        match graph_writes || other_writes {
            true => assert_eq!(
                calls(),
                [Call::wait(&other, &captured), alone(), Call::wait(&captured, &other)]
            ),
            false => assert_eq!(calls(), [alone()]),
        }
        recorder.destroy_graphs();
        assert_eq!(calls(), [alone()]);
    }
}

#[test]
fn graphs_of_two_streams_share_only_what_neither_writes() {
    let (recorder, streams) = Recorder::with_streams();
    let [first, second] = streams.map(followed);
    let usage = Usage::written_on(&first.device().new_stream().unwrap());
    recorder.capture(Some(&first));
    usage.read_on(&first).unwrap();
    recorder.capture(Some(&second));
    usage.read_on(&second).unwrap();
    assert!(matches!(usage.write_on(&second), Err(Error::SharedByGraphs)));
}

#[test]
fn without_pools_a_graph_keeps_its_scratch_memory() {
    let (recorder, [stream]) = Recorder::new(false);
    recorder.capture(Some(&stream));
    drop(stream.scratch(1).unwrap());
    recorder.capture(None);
    assert!(!has_freed(&recorder, &stream));
    recorder.destroy_graphs();
    assert!(has_freed(&recorder, &stream));
}

#[test]
fn the_next_call_returns_a_destructors_error_once() {
    let (recorder, [stream]) = Recorder::with_streams();
    recorder.fails_to_free.store(true, Relaxed);
    let drops: [&dyn Fn(); 2] =
        [&|| drop(Buffer::<u8>::zeros(&stream, 1).unwrap()), &|| drop(stream.scratch(1).unwrap())];
    for drop_memory in drops {
        drop_memory();
        assert!(matches!(stream.synchronize(), Err(Error::Driver { call: "free", .. })));
        stream.synchronize().unwrap();
    }
}
