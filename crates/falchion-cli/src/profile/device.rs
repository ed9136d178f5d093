//! Choosing the device, and describing it.

use std::io::{self, Write};
use std::str::FromStr;

use anyhow::{Context, Result};
use falchion::Arch;
use falchion_profiler::Profiler;

#[derive(Clone, Copy)]
pub enum DeviceChoice {
    Auto,
    Cuda(u32),
    Emulator,
}

impl FromStr for DeviceChoice {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text {
            "auto" => Self::Auto,
            "cuda" => Self::Cuda(0),
            "emulator" => Self::Emulator,
            _ => {
                Self::Cuda(text.parse().context("expected a GPU's number, cuda, emulator or auto")?)
            }
        })
    }
}

/// The profiler, and words that say which device it has and, if it is a second choice, why.
pub fn open(choice: DeviceChoice, capability: Option<u32>) -> Result<(Profiler, String)> {
    let (profiler, reason) = match choice {
        DeviceChoice::Cuda(ordinal) => (Profiler::cuda(ordinal)?, None),
        DeviceChoice::Emulator => (Profiler::emulator()?, None),
        DeviceChoice::Auto => match Profiler::cuda(0) {
            Ok(profiler) => (profiler, None),
            Err(reason) => (Profiler::emulator()?, Some(reason)),
        },
    };
    let name = profiler.device().name();
    let name = reason.map_or(name.to_owned(), |reason| format!("{name} ({reason})"));
    let newest = match capability {
        None | Some(90..) => return Ok((profiler, name)),
        Some(80..) => Arch::Sm80,
        Some(_) => Arch::Sm75,
    };
    Ok((profiler.up_to(newest), format!("{name}, with kernels up to {newest}")))
}

pub fn describe(profiler: &Profiler, name: &str, out: &mut dyn Write) -> io::Result<()> {
    let device = profiler.device();
    writeln!(out, "device: {name}")?;
    writeln!(out, "compute capability: {}", device.capability())?;
    writeln!(out, "SMs: {}", device.multiprocessors())?;
    writeln!(out, "shared memory of a block: {} bytes", device.shared_bytes_per_block())?;
    writeln!(
        out,
        "peer: {}",
        match profiler.cublas_version() {
            Ok(version) => format!("cuBLASLt {version}"),
            Err(reason) => format!("none ({reason})"),
        }
    )
}
