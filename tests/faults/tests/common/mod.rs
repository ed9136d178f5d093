//! The harness on the device under test.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use falchion::gemm::{Description, GemmKernel};
use falchion::runtime::EmulatorOptions;
use falchion::{Device, Launched, Stream};
use falchion_test_faults::{Case, Operands, Watchdog};
use falchion_test_support::is_gpu_run;

/// Few SMs on the emulator, so that small problems already give each block several tiles.
pub fn device() -> Device {
    falchion_test_support::device_with(EmulatorOptions::default().multiprocessors(4))
}

/// One kernel of each family, among those that are `wanted` and compute a plain product.
pub fn families(wanted: impl Fn(&Description) -> bool) -> Vec<&'static GemmKernel> {
    falchion_test_faults::families::families(&device(), |it| !it.is_paired && wanted(it))
}

/// Does `work` with the operands of `case`, which must not fail or hang.
pub fn with_operands<T>(case: Case, work: impl FnOnce(&mut Operands) -> Result<T>) -> T {
    with_operands_on(&device().new_stream().unwrap(), case, work)
}

pub fn with_operands_on<T>(
    stream: &Stream,
    case: Case,
    work: impl FnOnce(&mut Operands) -> Result<T>,
) -> T {
    let _watchdog = watch(&case);
    let outcome = Operands::new(case, stream).and_then(|mut operands| work(&mut operands));
    outcome.unwrap_or_else(|error| panic!("{error:#}\n{case:?}"))
}

/// The emulator needs no watchdog, since it reports its deadlocks.
pub fn watch(case: &Case) -> Option<Watchdog> {
    let work = format!("{}: {case:?}", thread::current().name().unwrap_or("a test"));
    is_gpu_run().then(|| Watchdog::new(Duration::from_secs(240), work))
}

/// The kernel that a call has launched.
pub fn kernel_of(launched: Launched) -> &'static Description {
    launched.kernel().and_then(falchion::kernels::find).expect("D is not empty").description()
}
