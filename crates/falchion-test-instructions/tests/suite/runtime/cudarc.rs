//! `cudarc`'s streams, slices and views, used in place. These tests need a GPU.

use cudarc::driver::CudaContext;
use falchion_runtime::Error;

use super::{LEN, slow_copy};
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
