//! Which streams use a piece of memory, so that the next use can wait for them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::device::Device;
use crate::error::{Error, Result};
use crate::stream::{History, Stream};

/// Using memory on one stream only, as most programs do, never reaches the driver.
#[derive(Debug)]
pub(crate) struct Usage {
    pub device: Device,
    /// The stream that wrote last, then those that have read since.
    streams: Mutex<Vec<Arc<History>>>,
}

impl Usage {
    pub fn written_on(stream: &Stream) -> Self {
        let streams = Mutex::new(vec![Arc::clone(&stream.history)]);
        Self { device: stream.device().clone(), streams }
    }

    /// Orders `stream` after the last write.
    pub fn read_on(&self, stream: &Stream) -> Result<()> {
        let mut streams = self.streams(stream)?;
        if !streams.iter().any(|known| Arc::ptr_eq(known, &stream.history)) {
            stream.wait_for(&streams[0])?;
            // This stream stands in for readers that have been dropped, so the list stays short.
            while let Some(gone) = (1..streams.len()).find(|&reader| streams[reader].is_closed()) {
                stream.wait_for(&streams[gone])?;
                streams.swap_remove(gone);
            }
            streams.push(Arc::clone(&stream.history));
        }
        Ok(())
    }

    /// Orders `stream` after every earlier use.
    pub fn write_on(&self, stream: &Stream) -> Result<()> {
        let mut streams = self.streams(stream)?;
        streams.iter().try_for_each(|known| stream.wait_for(known))?;
        streams.clear();
        streams.push(Arc::clone(&stream.history));
        Ok(())
    }

    fn streams(&self, user: &Stream) -> Result<MutexGuard<'_, Vec<Arc<History>>>> {
        if *user.device() != self.device {
            return Err(Error::WrongDevice("buffer"));
        }
        Ok(self.streams.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_that_are_gone_are_forgotten() {
        let device = Device::emulator();
        let usage = Usage::written_on(&device.new_stream().unwrap());
        for _ in 0..100 {
            usage.read_on(&device.new_stream().unwrap()).unwrap();
        }
        assert_eq!(usage.streams.lock().unwrap().len(), 2);
    }
}
