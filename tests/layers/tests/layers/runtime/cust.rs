//! `cust`'s streams and buffers, used in place. These tests need a GPU.

use cust::memory::DeviceBuffer;
use cust::stream::{Stream, StreamFlags};
use falchion_runtime::{Device, Error};

use super::{LEN, assert_refused, slow_copy};
use crate::support::noises;

/// Runs `work` with a stream, a source and a target of `cust`'s, and returns the target's contents.
fn with_cust(work: impl FnOnce(&Stream, &DeviceBuffer<u32>, &mut DeviceBuffer<u32>)) -> Vec<u32> {
    // Dropping the last hold on the primary context would destroy it under the other tests.
    let _device = falchion_test_support::device();
    let _context = cust::quick_init().unwrap();
    let stream = Stream::new(StreamFlags::NON_BLOCKING, None).unwrap();
    let source = DeviceBuffer::from_slice(&noises(LEN)).unwrap();
    let mut target = DeviceBuffer::from_slice(&[0; LEN]).unwrap();
    // The copies above may still be under way on the default stream.
    cust::context::CurrentContext::synchronize().unwrap();
    work(&stream, &source, &mut target);
    target.as_host_vec().unwrap()
}

#[test]
fn a_scope_finishes_its_launch() {
    let copied = with_cust(|stream, source, target| {
        let device = falchion_test_support::device();
        let scoped = device.scope(stream, |scope| {
            slow_copy(scope.stream(), scope.slice(source)?, scope.slice_mut(target)?)
        });
        scoped.unwrap();
    });
    assert_eq!(copied, noises(LEN));
}

#[test]
fn a_scope_that_fails_still_finishes_work_on_other_streams() {
    let copied = with_cust(|stream, source, target| {
        let device = falchion_test_support::device();
        let scoped = device.scope(stream, |scope| {
            slow_copy(&device.new_stream()?, scope.slice(source)?, scope.slice_mut(target)?)?;
            Err::<(), _>(Error::WrongDevice("excuse"))
        });
        assert_refused(scoped, "excuse");
    });
    assert_eq!(copied, noises(LEN));
}

#[test]
fn the_emulator_refuses_a_gpu_stream() {
    with_cust(|stream, _, _| {
        let scoped = Device::emulator().scope(stream, |_| Ok(()));
        assert_refused(scoped, "the stream belongs to another device");
    });
}
