//! Conversions and arithmetic give the same bits on the device as on the host, NaN payloads aside.
//!
//! `falchion-core`'s own tests check the host against an oracle.

mod functions;
mod values;

use std::fmt::Debug;

use falchion_arch::Kernel;
use falchion_arch::runtime::{Buffer, Stream};
use falchion_core::{ElementType, Rounding, Saturation};
use falchion_test_layers::numbers::arithmetic::{self, Arithmetic, Operation};
use falchion_test_layers::numbers::conversion::{self, Conversion};
use falchion_test_layers::numbers::{Job, LANES};

/// Items on the device under test.
struct Batch<const OPERANDS: usize> {
    stream: Stream,
    items: Vec<[u64; OPERANDS]>,
    input: Buffer<u64>,
}

impl<const OPERANDS: usize> Batch<OPERANDS> {
    fn new(mut items: Vec<[u64; OPERANDS]>) -> Self {
        items.resize(items.len().next_multiple_of(LANES), [0; OPERANDS]);
        let stream = falchion_test_support::device().new_stream().unwrap();
        let input = Buffer::from_slice(&stream, items.as_flattened()).unwrap();
        Self { stream, items, input }
    }

    /// Describes each kernel's first result of type `target` that is not `on_host`'s.
    fn disagreements<P: Copy>(
        &self,
        kernels: [&Kernel<P>; 3],
        params: impl Fn(Job<OPERANDS>) -> P,
        (case, target): (impl Debug, ElementType),
        on_host: impl Fn([u64; OPERANDS]) -> u64,
    ) -> Vec<String> {
        let expected: Vec<_> = self.items.iter().map(|&item| on_host(item)).collect();
        let is_nan = |code| values::float(target, code).is_some_and(f64::is_nan);
        // On the emulator the three are one function, and a few threads are fastest.
        let (architectures, blocks) =
            if self.stream.device().is_emulator() { (1, 2) } else { (3, 64) };
        let disagreement = |kernel: &Kernel<P>| {
            let results = self.run(kernel, blocks, &params);
            let index = results.iter().zip(&expected).position(|(ways, &host)| {
                ways.iter().any(|&code| code != host && !(is_nan(code) && is_nan(host)))
            })?;
            let (name, item) = (kernel.name(), self.items[index]);
            let (device, host) = (results[index], expected[index]);
            Some(format!("{name} {case:?} of {item:x?} gives {device:x?}, the host {host:x}"))
        };
        kernels.into_iter().take(architectures).filter_map(disagreement).collect()
    }

    fn run<P: Copy>(
        &self,
        kernel: &Kernel<P>,
        blocks: u32,
        params: impl Fn(Job<OPERANDS>) -> P,
    ) -> Vec<[u64; 2]> {
        let (stream, len) = (&self.stream, self.items.len());
        let mut results = Buffer::zeros(stream, len).unwrap();
        let input = self.input.as_slice().device_ptr(stream).unwrap().cast();
        let output = results.as_mut_slice().device_ptr_mut(stream).unwrap();
        // SAFETY: both buffers hold `len` items.
        unsafe { kernel.launch(stream, [blocks, 1, 1], &params(Job { input, output, len })) }
            .unwrap();
        results.to_vec(stream).unwrap()
    }
}

#[test]
fn conversions_agree_in_every_mode() {
    use conversion::{CONVERT_SM75, CONVERT_SM80, CONVERT_SM90A, PAIRS};
    let mut wrong = Vec::new();
    for &(types, on_host) in PAIRS {
        let batch = Batch::new(values::for_conversion(types).as_chunks().0.to_vec());
        for &rounding in Rounding::ALL {
            for &saturation in Saturation::ALL {
                wrong.extend(batch.disagreements(
                    [&CONVERT_SM75, &CONVERT_SM80, &CONVERT_SM90A],
                    |job| Conversion { job, types, rounding, saturation },
                    ((types, rounding, saturation), types[1]),
                    |[code]| on_host(code, rounding, saturation),
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn arithmetic_agrees() {
    use arithmetic::{COMPUTE_SM75, COMPUTE_SM80, COMPUTE_SM90A, TYPES};
    let mut wrong = Vec::new();
    for &(element, on_host) in TYPES {
        let batch = Batch::new(values::for_arithmetic(element));
        for &operation in Operation::ALL {
            wrong.extend(batch.disagreements(
                [&COMPUTE_SM75, &COMPUTE_SM80, &COMPUTE_SM90A],
                |job| Arithmetic { job, element, operation },
                ((element, operation), element),
                |codes| on_host(operation, codes),
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_values_hold_the_hard_cases() {
    let least_nan = 0x7f80_0001;
    let to_tf32 = values::for_conversion([ElementType::F32, ElementType::Tf32]);
    assert!([least_nan, 0x7f7f_f000, 0x0000_0fff].iter().all(|code| to_tf32.contains(code)));

    let to_f16 = values::for_conversion([ElementType::F32, ElementType::F16]);
    for midpoint in [65_520.0, -1.0 - 0.5f32.powi(11), 0.5f32.powi(25)] {
        let code = u64::from(f32::to_bits(midpoint));
        assert!((code - 1..=code + 1).all(|code| to_f16.contains(&code)), "{midpoint}");
    }
}
