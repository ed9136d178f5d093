//! A test for each kind of fault that GEMM libraries have shipped, on every family of kernels.

mod arithmetic;
#[path = "../common/mod.rs"]
mod common;
mod extents;
mod failures;
#[cfg(not(feature = "cudarc-0-19"))]
mod fuzzer;
#[cfg(feature = "cudarc-0-19")]
mod huge;
mod memory;
mod ordering;
mod progress;
mod random;
mod repetition;

use std::thread;

use falchion::gemm::{GemmKernel, OutputKind, Plan};
use falchion_test_faults::Case;
use falchion_test_support::is_gpu_run;

use crate::common::{device, families, with_operands};

/// Runs and verifies a case.
fn check(case: Case) -> Plan {
    with_operands(case, |operands| Ok(operands.run()?.plan))
}

/// Checks `case`, and returns the elements of a real D.
fn result(case: Case) -> Vec<f64> {
    with_operands(case, |operands| operands.run().and_then(|_| operands.d.values()))
}

/// A count or a size, which the emulator takes a smaller one of.
fn scaled<T>(on_a_gpu: T, on_the_emulator: T) -> T {
    if is_gpu_run() { on_a_gpu } else { on_the_emulator }
}

fn all_families() -> Vec<&'static GemmKernel> {
    families(|_| true)
}

/// One kernel of each family that takes a bias and an activation.
fn layer_families() -> Vec<&'static GemmKernel> {
    families(|it| it.output_kind == OutputKind::Layer)
}

/// Gives each item a thread, for work in which the host is slower than a GPU.
fn in_parallel<T: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) + Sync) {
    thread::scope(|scope| {
        for item in items {
            scope.spawn(|| work(item));
        }
    });
}
