//! Choosing the device.

use anyhow::Result;
use falchion::runtime::EmulatorOptions;
use falchion::{Device, Handle, Stream};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DeviceChoice {
    Auto,
    Cuda,
    Emulator,
}

/// A device that is ready for work.
pub struct Session {
    pub handle: Handle,
    pub stream: Stream,
}

/// The session, and words that say which device it has and, if it is a second choice, why.
pub fn open(choice: DeviceChoice) -> Result<(Session, String)> {
    // Only the library's kernels run, so the search for races is not worth its memory.
    let emulator = || {
        Session::new(&Device::emulator_with(EmulatorOptions::default().find_global_races(false)))
    };
    match choice {
        DeviceChoice::Cuda => open_gpu(),
        DeviceChoice::Emulator => Ok((emulator()?, "emulator".to_owned())),
        DeviceChoice::Auto => {
            open_gpu().or_else(|reason| Ok((emulator()?, format!("emulator ({reason:#})"))))
        }
    }
}

fn open_gpu() -> Result<(Session, String)> {
    let device = Device::cuda(0)?;
    Ok((Session::new(&device)?, format!("{} (sm_{})", device.name(), device.capability())))
}

impl Session {
    fn new(device: &Device) -> Result<Self> {
        Ok(Self { handle: Handle::new(device)?, stream: device.new_stream()? })
    }
}
