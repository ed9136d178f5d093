//! The runtime, on the device under test.

mod buffers;
#[cfg(feature = "cudarc-0-19")]
mod cudarc;
#[cfg(feature = "cust")]
mod cust;
mod errors;
mod ordering;
mod views;

use std::fmt::Debug;

use falchion_runtime::{Result, Slice, SliceMut, Stream};
use falchion_test_layers::instructions::slow::SLOW_COPY;
use falchion_test_layers::instructions::{Transfer, Words};

use crate::support::launch;

/// Enough words to keep [`slow_copy`] busy for milliseconds.
const LEN: usize = 256;

fn stream() -> Stream {
    falchion_test_support::device().new_stream().unwrap()
}

/// Queues a copy that touches neither slice until long after this returns.
fn slow_copy(stream: &Stream, from: Slice<u32>, mut to: SliceMut<u32>) -> Result<()> {
    let (input, output) = (from.device_ptr(stream)?.cast_mut(), to.device_ptr_mut(stream)?);
    // SAFETY: the slices order their next uses after the launch, which only reads the input.
    let [input, output] = unsafe { [Words::new(input, from.len()), Words::new(output, to.len())] };
    launch(&SLOW_COPY, stream, &Transfer { input, output });
    Ok(())
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "`{message}` does not say `{cause}`");
}
