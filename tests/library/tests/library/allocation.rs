//! Running a plan allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use falchion::gemm::Operand;
use falchion::layout::Matrix::RowMajor;
use falchion::{Activation, Buffer, Handle, Split, bf16};
use falchion_test_support::is_gpu_run;

use crate::matrices::{Operands, Packed, handle_and_stream};

/// The emulator takes its device memory from the host's allocator, with this alignment.
const DEVICE_ALIGNMENT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Counts {
    host: usize,
    emulated_device: usize,
}

const NONE: Counts = Counts { host: 0, emulated_device: 0 };

thread_local! {
    static COUNTS: Cell<Counts> = const { Cell::new(NONE) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mut counts = COUNTS.get();
        match layout.align() {
            DEVICE_ALIGNMENT => counts.emulated_device += 1,
            _ => counts.host += 1,
        }
        COUNTS.set(counts);
        // SAFETY: the system's allocator has this method's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the system's allocator has this method's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn counted<T>(work: impl FnOnce() -> T) -> (T, Counts) {
    COUNTS.set(NONE);
    (work(), COUNTS.get())
}

#[test]
fn a_run_allocates_nothing() {
    let (handle, stream) = handle_and_stream();
    let builder = handle.plan(70, 16, 515);
    for builder in [builder, builder.split(Split::Serial(2)), builder.split(Split::Parallel(2))] {
        // The driver's functions are looked up on their first call, which may allocate.
        for is_warm in [false, true] {
            let plan = builder.build().unwrap();
            for m in [1, 5, 70] {
                let mut operands = Operands::new(&stream, [m, 16, 515]);
                let (launched, counts) = counted(|| operands.gemm(&plan).run(&stream).unwrap());
                assert!(m == 1 || launched.repacked(Operand::A));
                // The emulator needs host memory to run a kernel.
                assert!(counts.host == 0 || !is_warm || !is_gpu_run(), "{counts:?} for m = {m}");
                assert_eq!(counts.emulated_device, 0);
                operands.assert_is_right(&stream);
            }
        }
    }
}

#[test]
fn a_run_of_a_fused_linear_operation_allocates_nothing() {
    let (handle, stream) = handle_and_stream();
    let builder = handle.plan::<bf16, bf16, bf16>(70, 16, 515).split(Split::Serial(2));
    let (bias, scales) = (Buffer::zeros(&stream, 16).unwrap(), Buffer::zeros(&stream, 70).unwrap());
    let Operands { a, b, .. } = Operands::new(&stream, [70, 16, 515]);
    for (builder, columns) in
        [(builder.layer(Activation::Gelu), 16), (builder.gated(Activation::Silu), 8)]
    {
        for is_warm in [false, true] {
            let (plan, mut d) =
                (builder.build().unwrap(), Packed::new(&stream, [70, columns], RowMajor, 0));
            let (_, counts) = counted(|| {
                let gemm = plan.gemm(a.view(), b.view(), d.view_mut());
                gemm.bias(&bias).row_scales(&scales).run(&stream).unwrap()
            });
            assert!(counts.host == 0 || !is_warm || !is_gpu_run(), "{counts:?}");
            assert_eq!(counts.emulated_device, 0);
            assert!(d.to_vec(&stream).iter().all(|&element| element == bf16::ZERO));
        }
    }
}

#[test]
fn the_scratch_memory_of_a_call_without_a_plan_is_counted() {
    let device = falchion::Device::emulator();
    let (handle, stream) = (Handle::new(&device).unwrap(), device.new_stream().unwrap());
    let Operands { a, b, mut d, .. } = Operands::new(&stream, [5, 16, 515]);
    let (_, counts) =
        counted(|| handle.gemm(a.view(), b.view(), d.view_mut()).run(&stream).unwrap());
    assert_eq!(counts.emulated_device, 1);
}
