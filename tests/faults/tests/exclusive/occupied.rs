//! A product beside a kernel that holds on to SMs until the product has finished.

use anyhow::{Result, ensure};
use falchion::{Buffer, Split};
use falchion_test_faults::Case;
use falchion_test_faults::families::splits;
use falchion_test_layers::instructions::hold::{HOLD, Signals};

use crate::common::{device, families, with_operands_on};
use crate::take_the_gpu;

const HELD: u32 = 32;

/// A persistent kernel is launched for all SMs, so some of its blocks start only once
/// others have ended. None may wait for those.
#[test]
fn fewer_sms_beside_a_kernel_that_holds_32() -> Result<()> {
    let (_turn, device) = (take_the_gpu(), device());
    let (stream, aside) = (&device.new_stream()?, device.new_stream()?);
    for kernel in families(|_| true) {
        let case = Case::on(kernel, [2056, 1800, 520]).scaled(1.0, 1.0);
        with_operands_on(stream, case, |operands| {
            for split in splits(kernel.description(), 2).into_iter().chain([Split::None]) {
                // Compiling or allocating could wait for the holder, so all that is done first.
                operands.case.split = Some(split);
                let launch = operands.run()?;
                let memory =
                    Buffer::from_slice(stream, &[Signals { is_held: 1, started: 0, gave_up: 0 }])?;
                let signals = memory.as_slice().device_ptr(stream)?.cast_mut();
                operands.d.restore()?;

                // SAFETY: the signals outlive the kernel.
                unsafe { HOLD.launch(&aside, [HELD, 1, 1], &signals) }?;
                while memory.to_vec(stream)?[0].started < HELD {}
                launch.queue(operands)?;
                stream.synchronize()?;
                // SAFETY: the holder only polls the first word.
                unsafe { stream.write_zeros(signals.cast(), size_of::<u32>()) }?;
                aside.synchronize()?;

                ensure!(memory.to_vec(stream)?[0].gave_up == 0, "{split:?} waited for the holder");
                launch.verify(operands)?;
            }
            Ok(())
        });
    }
    Ok(())
}
