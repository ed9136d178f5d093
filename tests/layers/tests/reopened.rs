//! A process of its own, in which nothing else holds the primary context. It needs a GPU.

use falchion_runtime::{Buffer, Device, Result};
use falchion_test_layers::instructions::slow::SLOW_COPY;
use falchion_test_layers::instructions::{Transfer, Words};

/// The last device takes the context with it, and so the modules that the next must compile again.
#[test]
fn kernels_run_after_the_primary_context_has_been_destroyed() -> Result<()> {
    for round in 0..3u32 {
        let stream = Device::cuda(0)?.new_stream()?;
        let mut buffer = Buffer::from_slice(&stream, &[round + 1, 0])?;
        let start = buffer.as_mut_slice().device_ptr_mut(&stream)?;
        // SAFETY: each is one word of the buffer, which orders its next use after the launch.
        unsafe {
            let (input, output) = (Words::new(start, 1), Words::new(start.add(1), 1));
            SLOW_COPY.launch(&stream, [1; 3], &Transfer { input, output })?;
        }
        assert_eq!(buffer.to_vec(&stream)?, [round + 1; 2]);
    }
    Ok(())
}
