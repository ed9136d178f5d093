//! `cudarc`'s streams, slices and views, used in place. These tests need a GPU.

use std::thread;

use cudarc::driver::{CudaContext, result};
use falchion_runtime::{Error, ForeignSlice, ForeignStream};

use super::{LEN, assert_refused, slow_copy};
use crate::support::noises;

#[test]
fn a_scope_takes_slices_and_views_of_other_streams() {
    let (device, context) = (falchion_test_support::device(), CudaContext::new(0).unwrap());
    let (home, working) = (context.new_stream().unwrap(), context.new_stream().unwrap());
    let source = home.clone_htod(&noises(LEN)).unwrap();
    let mut target = context.default_stream().alloc_zeros::<f32>(2 * LEN).unwrap();

    let mut second_half = target.slice_mut(LEN..);
    let scoped = device.scope(&working, |scope| {
        slow_copy(scope.stream(), scope.slice(&source)?, scope.slice_mut(&mut second_half)?)
    });
    scoped.unwrap();

    let copied = home.clone_dtoh(&target).unwrap();
    assert_eq!(bytemuck::cast_slice::<f32, u32>(&copied), [vec![0; LEN], noises(LEN)].concat());
}

#[test]
fn a_scope_on_the_default_stream_reads_slices_full_and_empty() {
    let (device, context) = (falchion_test_support::device(), CudaContext::new(0).unwrap());
    let stream = context.default_stream();
    let source = stream.clone_htod(&noises(LEN)).unwrap();
    let empty = source.slice(LEN..);
    let scoped = device.scope(&stream, |scope| {
        let (full, empty) = (scope.slice::<u32, _>(&source)?, scope.slice::<u32, _>(&empty)?);
        Ok::<_, Error>([full.to_vec(scope.stream())?, empty.to_vec(scope.stream())?])
    });
    assert_eq!(scoped.unwrap(), [noises(LEN), vec![]]);
}

#[test]
fn a_scope_is_ordered_with_the_per_thread_stream() {
    let (device, context) = (falchion_test_support::device(), CudaContext::new(0).unwrap());
    let stream = context.per_thread_stream();
    let source = stream.clone_htod(&noises(LEN)).unwrap();
    let mut target = stream.alloc_zeros::<u32>(LEN).unwrap();
    let scoped = device.scope(&stream, |scope| {
        let (stream, from, to) =
            (scope.stream(), scope.slice(&source)?, scope.slice_mut(&mut target)?);
        thread::scope(|threads| threads.spawn(|| slow_copy(stream, from, to)).join().unwrap())
    });
    scoped.unwrap();
    assert_eq!(stream.clone_dtoh(&target).unwrap(), noises(LEN));
}

#[test]
fn a_scope_refuses_memory_of_another_context() {
    struct Word(u64);

    // SAFETY: the word is freed with its context, after the scope.
    unsafe impl ForeignSlice for Word {
        type Element = u32;

        fn for_reading(&self) -> (u64, usize, Option<&dyn ForeignStream>) {
            (self.0, 1, None)
        }
    }

    let device = falchion_test_support::device();
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    let other = CudaContext::new_non_primary(0, 0).unwrap();
    other.bind_to_thread().unwrap();
    // SAFETY: a context is current, and the memory is never read.
    let word = Word(unsafe { result::malloc_sync(4) }.unwrap());
    let scoped = device.scope(&stream, |scope| scope.slice::<u32, _>(&word).map(drop));
    assert_refused(scoped, "the buffer belongs to another device");
}
