//! A buffer's uses stay in order across streams and threads, with no call to synchronise.

use std::thread;

use falchion_runtime::{Buffer, Stream};

use super::{LEN, slow_copy, stream};
use crate::support::{canaries, noises};

/// A source and a target, with a slow copy between them under way on `stream`.
fn copying(stream: &Stream) -> (Buffer<u32>, Buffer<u32>) {
    let source = Buffer::from_slice(stream, &noises(LEN)).unwrap();
    let mut target = Buffer::zeros(stream, LEN).unwrap();
    slow_copy(stream, source.as_slice(), target.as_mut_slice()).unwrap();
    (source, target)
}

/// Two streams of one device.
fn streams() -> (Stream, Stream) {
    let first = stream();
    let second = first.device().new_stream().unwrap();
    (first, second)
}

#[test]
fn a_read_waits_for_a_write_on_another_stream() {
    let (slow, other) = streams();
    let (_source, target) = copying(&slow);
    assert_eq!(target.to_vec(&other).unwrap(), noises(LEN));
}

#[test]
fn a_write_waits_for_a_read_on_another_stream() {
    let (slow, other) = streams();
    let (mut source, target) = copying(&slow);
    source.as_mut_slice().copy_from(&other, &[0; LEN]).unwrap();
    assert_eq!(target.to_vec(&slow).unwrap(), noises(LEN));
}

#[test]
fn a_write_waits_for_a_write_on_another_stream() {
    let (slow, other) = streams();
    let (_source, mut target) = copying(&slow);
    target.as_mut_slice().copy_from(&other, &[9; LEN]).unwrap();
    slow.synchronize().unwrap();
    assert_eq!(target.to_vec(&other).unwrap(), [9; LEN]);
}

#[test]
fn a_dropped_buffer_is_not_reused_while_it_is_read() {
    let (slow, other) = streams();
    let source = Buffer::from_slice(&other, &noises(LEN)).unwrap();
    let mut target = Buffer::zeros(&slow, LEN).unwrap();
    slow_copy(&slow, source.as_slice(), target.as_mut_slice()).unwrap();
    drop(source);
    let _successors: Vec<_> = (0..8).map(|_| canaries::<u32>(&other, LEN)).collect();
    assert_eq!(target.to_vec(&slow).unwrap(), noises(LEN));
}

#[test]
fn a_buffer_outlives_the_stream_that_writes_it() {
    let (slow, other) = streams();
    let (source, target) = copying(&slow);
    drop((slow, source));
    assert_eq!(target.to_vec(&other).unwrap(), noises(LEN));
}

#[test]
fn other_threads_read_launch_and_drop() {
    let first = stream();
    let (source, shared) = copying(&first);
    thread::scope(|scope| {
        scope.spawn(move || drop(source));
        for _ in 0..4 {
            scope.spawn(|| {
                let own = shared.device().new_stream().unwrap();
                let mut copy = Buffer::zeros(&own, LEN).unwrap();
                slow_copy(&own, shared.as_slice(), copy.as_mut_slice()).unwrap();
                assert_eq!(copy.to_vec(&first).unwrap(), noises(LEN));
            });
        }
    });
}
