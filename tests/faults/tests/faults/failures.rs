//! Failures, which must be noticed and explained.

use falchion::numbers::ElementType::{C32, F16, F32, F64, S8, S32};
use falchion::runtime::{EmulatorOptions, Error};
use falchion::{Buffer, Device, Handle};

use crate::*;

#[test]
fn no_usable_device() {
    // Whichever is missing first: the feature, the driver or the GPU.
    let error = Device::cuda(4096).unwrap_err();
    let causes = ["`cuda` feature", "driver", "GPU 4096", "cuInit"];
    assert!(matches!(error, Error::NoDevice(_)), "{error}");
    assert!(causes.iter().any(|cause| error.to_string().contains(cause)), "{error}");

    let volta = Device::emulator_with(EmulatorOptions::default().capability(70));
    let error = Handle::new(&volta).unwrap_err().to_string();
    assert!(error.contains("sm_75 or newer") && error.contains("sm_70"), "{error}");
}

#[test]
fn no_usable_device_memory() {
    let stream = device().new_stream().unwrap();
    let error = Buffer::<f32>::zeros(&stream, 1 << 58).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory(bytes) if bytes == 1 << 60), "{error}");
    assert!(matches!(stream.scratch(1 << 60), Err(Error::OutOfMemory(_))));
    // The failure does not stick.
    common::with_operands_on(&stream, Case::new([F32; 3], [5, 3, 8]), |it| it.run().map(drop));
}

#[cfg(feature = "cudarc-0-19")]
#[test]
fn no_usable_device_code() {
    let kernel = falchion::runtime::RawKernel::new("unbuilt", None, [32, 1, 1]);
    let error = kernel.check(&device()).unwrap_err().to_string();
    assert!(error.contains("no PTX") && error.contains("`cuda` feature"), "{error}");
}

/// One bit is flipped in the last element of the last batch, and then in the byte after that.
#[test]
fn a_blind_checker() {
    for types in [[F16; 3], [F32; 3], [F64; 3], [C32; 3], [S8, S8, S32]] {
        let case = Case::new(types, [5, 3, 8]).packed().batched(3);
        for case in [case, case.on_reals(), Case { is_checked_on_host: true, ..case }] {
            with_operands(case, |operands| {
                let (launch, d) = (operands.run()?, &operands.d);
                let complaint = |byte: usize| {
                    let original = d.memory.read(byte..byte + 1)?;
                    d.memory.write(byte, &[original[0] ^ 0x40])?;
                    let verdict = launch.verify(operands);
                    d.memory.write(byte, &original)?;
                    anyhow::Ok(format!(
                        "{:#}",
                        verdict.expect_err("the flipped bit went unnoticed")
                    ))
                };
                let (wrong, stray) = (complaint(d.end() - 1)?, complaint(d.end())?);
                assert!(wrong.contains("batch 2") && wrong.contains("(4, 2)"), "{wrong}");
                assert!(stray.contains("must not be written"), "{stray}");
                launch.verify(operands)
            });
        }
    }
}
