//! Bad requests get an error that names the cause, and leave the device usable.

use falchion_arch::{Arch, Resources, kernel};
use falchion_runtime::{Buffer, Device, DeviceMatrix, Error, RawKernel, TensorMapBuilder};
use falchion_test_layers::instructions::registers::POSITIONS;

use super::{assert_refused, stream};
use crate::support::words;

#[test]
fn a_buffer_is_refused_on_another_device() {
    let (home, away) = (stream(), Device::emulator().new_stream().unwrap());
    let mut buffer = Buffer::from_slice(&home, &[7u8]).unwrap();
    assert_refused(buffer.to_vec(&away), "the buffer belongs to another device");
    assert_refused(buffer.as_mut_slice().copy_from(&away, &[8]), "another device");
    assert_eq!(buffer.to_vec(&home).unwrap(), [7]);
}

#[test]
fn a_size_that_overflows_is_out_of_memory() {
    let stream = stream();
    let refused = Buffer::<u32>::zeros(&stream, usize::MAX);
    assert!(matches!(refused, Err(Error::OutOfMemory(bytes)) if bytes == 4 * usize::MAX as u128));
    for (rows, columns) in [(1 << 40, 1 << 40), (1, usize::MAX)] {
        assert_refused(DeviceMatrix::<u8>::zeros(&stream, rows, columns), "out of device memory");
    }
}

#[test]
fn an_allocation_that_the_device_refuses_is_out_of_memory() {
    let stream = stream();
    assert_refused(Buffer::<u8>::zeros(&stream, 1 << 60), "out of device memory");
    assert_eq!(Buffer::<u8>::zeros(&stream, 1).unwrap().to_vec(&stream).unwrap(), [0]);
}

#[test]
fn a_bad_grid_is_refused_and_an_empty_one_does_nothing() {
    let stream = stream();
    let mut output = Buffer::<u32>::zeros(&stream, 20).unwrap();
    let params = words(&mut output, &stream);
    // SAFETY: the kernel stays inside its words.
    let launch = |grid| unsafe { POSITIONS.launch(&stream, grid, &params) };
    for grid in [[3, 1, 3], [2, 1, 4], [2, 65_536, 3], [1 << 31, 1, 3]] {
        assert_refused(launch(grid), &format!("cannot launch POSITIONS: the grid {grid:?}"));
    }
    launch([2, 0, 3]).unwrap();
    assert_eq!(output.to_vec(&stream).unwrap(), [0; 20]);
    assert!(POSITIONS.resident_clusters(stream.device()).unwrap() >= 4);
}

#[test]
fn a_kernel_that_the_device_cannot_hold_is_refused() {
    let (device, kernel) = (falchion_test_support::device(), RawKernel::new("K", None, [1; 3]));
    assert_refused(kernel.capabilities(999, 999).check(&device), "it needs sm_999, but");
    assert_refused(kernel.shared_bytes(1 << 20).check(&device), "1048576 bytes of shared memory");
}

#[test]
fn a_kernel_without_ptx_runs_on_the_emulator_alone() {
    kernel! {
        static HOST_ONLY: Kernel<u8> { body: |_| (), resources: Resources::new(Arch::Sm75, 1) }
    }
    let device = falchion_test_support::device();
    assert_eq!(HOST_ONLY.ptx(), None);
    let refusal = HOST_ONLY.check(&device).err().map(|error| error.to_string());
    let lacks_ptx = refusal.map(|refusal| refusal.contains("it has no PTX; turn on the `cuda`"));
    assert_eq!(lacks_ptx, (!device.is_emulator()).then_some(true));
}

#[test]
fn a_missing_gpu_is_explained() {
    let causes = ["`cuda` feature", "install an NVIDIA driver", "cuInit failed", "but there are"];
    let Err(Error::NoDevice(cause)) = Device::cuda(1000) else { panic!("GPU 1000 is no error") };
    assert!(causes.iter().any(|known| cause.contains(known)), "{cause}");
}

#[test]
fn a_tensor_map_that_breaks_a_rule_is_refused() {
    let stream = stream();
    let buffer = Buffer::<u16>::zeros(&stream, 64 * 64).unwrap();
    let start = buffer.as_slice().device_ptr(&stream).unwrap();
    let map = |extent, ld, box_extent| TensorMapBuilder::new(start, extent, ld, box_extent);
    for (builder, rule) in [
        (TensorMapBuilder::new(start.cast::<[u8; 3]>(), [16; 2], 16, [16; 2]), "elements of 1, 2"),
        (TensorMapBuilder::new(start.wrapping_add(1), [8; 2], 8, [8; 2]), "an address that is"),
        (map([60, 4], 60, [8; 2]), "a pitch that is a multiple of 16"),
        (map([64, 4], usize::MAX, [8; 2]), "below 2^40"),
        (map([0, 4], 64, [8; 2]), "extents from 1"),
        (map([8; 2], 8, [8; 2]).slices(0, 64), "from 1 to 2^32 planes"),
        (map([8; 2], 8, [8; 2]).slices(2, 68), "a plane stride that is a multiple of 16"),
        (map([8; 2], 8, [8; 2]).slices(2, 1 << 39), "below 2^40"),
        (map([64; 2], 64, [8, 257]), "box sides from 1 to 256"),
        (map([64; 2], 64, [12, 8]), "box lines that are a multiple of 16 bytes"),
        (map([64; 2], 64, [24, 8]).swizzle_bytes(48), "a swizzle of 16, 32, 64 or 128"),
        (map([64; 2], 64, [64, 8]).swizzle_bytes(64), "box lines as long as the swizzle"),
    ] {
        assert_refused(builder.encode(stream.device()), rule);
    }
    // A box may be larger than its tensor.
    map([3, 1], 8, [64, 256]).swizzle_bytes(128).encode(stream.device()).unwrap();
}
