//! Launching test kernels, and comparing what they write.

use std::fmt::Debug;

use bytemuck::Pod;
use falchion_arch::Kernel;
use falchion_core::ElementType;
use falchion_runtime::{Buffer, Device, EmulatorOptions, Stream};
use falchion_test_layers::instructions::{Transfer, Words};

/// What an output holds where no kernel has written.
pub const CANARY: u8 = 0xcd;

/// Runs `work` on the device under test, and on a fresh emulator with another schedule.
pub fn on_both<T>(work: impl Fn(&Stream) -> T) -> [T; 2] {
    let emulator = Device::emulator_with(EmulatorOptions::default().seed(1));
    [falchion_test_support::device(), emulator].map(|device| work(&device.new_stream().unwrap()))
}

/// Asserts that `work` gives `expected` on the device under test and on a fresh emulator.
#[track_caller]
pub fn check<T: Debug + PartialEq>(case: &str, expected: &[T], work: impl Fn(&Stream) -> Vec<T>) {
    let [tested, emulated] = on_both(work);
    assert_same(&format!("{case}, the device against its emulation"), &tested, &emulated);
    assert_same(&format!("{case}, the device against the expectation"), &tested, expected);
}

#[track_caller]
fn assert_same<T: Debug + PartialEq>(case: &str, left: &[T], right: &[T]) {
    assert_eq!(left.len(), right.len(), "{case}");
    let differing: Vec<_> =
        left.iter().zip(right).enumerate().filter(|(_, (a, b))| a != b).collect();
    let (count, first) = (differing.len(), &differing[..differing.len().min(20)]);
    assert!(count == 0, "{case}: {count} differ, first (index, values) {first:?}");
}

/// The buffer as a kernel's words.
pub fn words<T: Pod>(buffer: &mut Buffer<T>, stream: &Stream) -> Words {
    let pointer = buffer.as_mut_slice().device_ptr_mut(stream).unwrap();
    // SAFETY: the buffer orders its next use after the launch, and the test kernels have no races.
    unsafe { Words::new(pointer.cast(), buffer.len() * size_of::<T>() / 4) }
}

/// A buffer of `len` elements whose bytes are all [`CANARY`].
pub fn canaries<T: Pod>(stream: &Stream, len: usize) -> Buffer<T> {
    let mut data = vec![T::zeroed(); len];
    bytemuck::cast_slice_mut(&mut data).fill(CANARY);
    Buffer::from_slice(stream, &data).unwrap()
}

/// Launches a test kernel on one cluster.
pub fn launch<P: Copy>(kernel: &Kernel<P>, stream: &Stream, params: &P) {
    // SAFETY: each test gives its kernel the memory that the kernel documents.
    let launched = unsafe { kernel.launch(stream, kernel.resources().cluster, params) };
    launched.unwrap_or_else(|error| panic!("{error}"));
}

/// Asserts that one cluster of `kernel` turns `input` into `expected`, on both devices.
#[track_caller]
pub fn check_transfer<I: Pod, O: Pod + Debug + PartialEq>(
    kernel: &Kernel<Transfer>,
    input: &[I],
    expected: &[O],
) {
    check(kernel.name(), expected, |stream| {
        let mut input = Buffer::from_slice(stream, input).unwrap();
        let mut output = canaries(stream, expected.len());
        let params =
            Transfer { input: words(&mut input, stream), output: words(&mut output, stream) };
        launch(kernel, stream, &params);
        output.to_vec(stream).unwrap()
    });
}

/// The types of A and B that `SIBLING_INPUTS` makes of an instruction's `element`. Only 8-bit types mix.
pub fn sibling_inputs(element: ElementType, [for_a, for_b]: [bool; 2]) -> [ElementType; 2] {
    let for_b = if element.bits() == 8 { for_b } else { for_a };
    [for_a, for_b].map(|is_sibling| if is_sibling { element.sibling().unwrap() } else { element })
}

/// A number that looks random and depends on `index` alone.
pub fn noise(index: usize) -> u32 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
}

/// The first `len` numbers of [`noise`].
pub fn noises(len: usize) -> Vec<u32> {
    (0..len).map(noise).collect()
}

/// Where a swizzle over lines of `span` bytes puts the byte at `offset`, as `Sw<B,4,3>` defines it.
pub fn swizzle(offset: usize, span: usize) -> usize {
    let source_bits = match span {
        16 => 0,
        32 => 0b00_1000_0000,
        64 => 0b01_1000_0000,
        _ => 0b11_1000_0000,
    };
    offset ^ (offset & source_bits) >> 3
}
