//! The emulator finds planted faults, and raises no alarm on the same kernels without them.
//!
//! These kernels have no PTX, and run on the emulator whatever the device under test.

mod addresses;
mod clusters;
mod multistage;
mod pipeline;
mod threads;

use std::fmt::Debug;
use std::panic::Location;

use falchion_arch::Kernel;
use falchion_arch::tma::TensorMap;
use falchion_emulator::{Fault, FaultKind};
use falchion_runtime::{Buffer, Device, EmulatorOptions, Error, TensorMapBuilder};

/// The size of the tensor's box, which is 8 lines of 64 `u16`, and a quarter of the buffer.
const BOX_BYTES: u32 = 1024;

/// The parameter of a kernel that can have a flaw.
#[derive(Clone, Copy)]
#[repr(C)]
struct Scene<Flaw> {
    map: TensorMap,
    buffer: *mut u8,
    flaw: Option<Flaw>,
}

impl<Flaw: PartialEq> Scene<Flaw> {
    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }
}

/// Runs one cluster under each of several schedules, and gives the buffer or the fault of each.
fn outcomes<Flaw: Copy>(
    kernel: &Kernel<Scene<Flaw>>,
    flaw: Option<Flaw>,
) -> impl Iterator<Item = Result<Vec<f32>, Fault>> {
    (0..12).map(move |seed| {
        let device = Device::emulator_with(EmulatorOptions::default().seed(seed));
        let stream = device.new_stream().unwrap();
        let mut memory = Buffer::<f32>::zeros(&stream, BOX_BYTES as usize).unwrap();
        let buffer = memory.as_mut_slice().device_ptr_mut(&stream).unwrap().cast::<u8>();
        let tensor = TensorMapBuilder::new(buffer.cast::<u16>(), [64, 32], 64, [64, 8]);
        let map = TensorMap::new(&device, &tensor.swizzle_bytes(128)).unwrap();
        let scene = Scene { map, buffer, flaw };
        // SAFETY: the emulator stops a kernel before any access that is outside the buffer.
        match unsafe { kernel.launch(&stream, kernel.resources().cluster, &scene) } {
            Ok(()) => Ok(memory.to_vec(&stream).unwrap()),
            Err(Error::Fault { fault, .. }) => Err(fault),
            Err(other) => panic!("{other}"),
        }
    })
}

fn assert_clean<Flaw: Copy>(kernel: &Kernel<Scene<Flaw>>) {
    for outcome in outcomes(kernel, None) {
        let buffer = outcome.unwrap_or_else(|fault| panic!("a false alarm: {fault}"));
        assert!(buffer.iter().all(|value| !value.is_nan()));
    }
}

/// Asserts that every schedule ends in one of these `kinds`, with a report that holds `text` and
/// names no source file but the caller's.
#[track_caller]
fn assert_caught<Flaw: Copy + Debug>(
    kernel: &Kernel<Scene<Flaw>>,
    flaw: Flaw,
    kinds: &[FaultKind],
    text: &str,
) {
    let file = Location::caller().file();
    for outcome in outcomes(kernel, Some(flaw)) {
        let Err(fault) = outcome else { panic!("{flaw:?} was missed") };
        let (kind, report) = (fault.kind(), fault.to_string());
        let sites = report.matches(file).count();
        let is_placed = sites > 0 && sites == report.matches(".rs:").count();
        let is_right = kinds.contains(&kind) && report.contains(text) && is_placed;
        assert!(is_right, "{flaw:?} gave {kind:?}: {report}");
    }
}
