//! The epilogue with a part replaced, and what it does with memory.

use falchion::arch::Kernel;
use falchion::epilogue::LinearCombination;
use falchion::gemm::Kind;
use falchion::gemm::interleaved::{InterleavedKernel, InterleavedProblem};
use falchion::numbers::{GemmCoord, MatrixCoord};
use falchion::runtime::{Buffer, Device, EmulatorOptions, SliceMut, Stream};
use falchion::threadblock::mainloop::Operands;
use falchion_test_device::interleaved::parts::{Job, LOWER_MAXIMUM, NUMBERED, ROW_MAJOR, THREADS};

use crate::host::{Host, Narrow};
use crate::{INT4, INT8, stream};

const M: usize = 45;
const N: usize = 64;
const K: usize = 96;

fn matrices() -> [Host; 3] {
    [(M, K, 1), (K, N, 2), (M, N, 3)].map(|(m, n, seed)| Host::random(m, n, [-3, 3], seed))
}

/// Runs the kernel on [`matrices`] with α = 1, and returns each thread's count of reads.
fn launch(kernel: &Kernel<Job>, stream: &Stream, beta: f32, mut d: SliceMut<'_, u8>) -> Vec<u32> {
    let [a, b, _] = matrices();
    let (a, b) = (a.interleaved::<i8>(stream), b.reordered::<i8>(stream));
    let starts = [a.as_slice(), b.as_slice()].map(|slice| slice.device_ptr(stream).unwrap());
    let mut reads = Buffer::zeros(stream, THREADS as usize).unwrap();
    let [m, n, k] = [M, N, K].map(|side| side as u32);
    let lds = [m, n].map(|lines| 32 * u64::from(lines));
    let job = Job {
        // SAFETY: both are packed and interleaved, and outlive the launch.
        operands: unsafe { Operands::new(starts, lds, GemmCoord::new(m, n, k)) },
        d: d.device_ptr_mut(stream).unwrap(),
        extent: MatrixCoord::new(m, n),
        output: LinearCombination::new(1.0, beta),
        reads: reads.as_mut_slice().device_ptr_mut(stream).unwrap(),
    };
    // SAFETY: D is M×N, which one block covers.
    unsafe { kernel.launch(stream, [1, 1, 1], &job) }.unwrap();
    reads.to_vec(stream).unwrap()
}

#[test]
fn another_output_operation_sees_positions_and_c() {
    let (stream, [a, b, c]) = (stream(), matrices());
    let mut d = c.interleaved::<i8>(&stream);
    launch(&LOWER_MAXIMUM, &stream, 0.0, d.as_mut_slice());
    let sums = Host::expected::<i8>(&stream, 1.0, 0.0, [&a, &b, &c]);
    let lower = |m, n| if n <= m { sums.at(m, n).max(c.at(m, n)) } else { 0 };
    Host::download(&stream, &d).assert_is(&Host::from_fn(M, N, lower), "the lower maximum");
}

#[test]
fn another_tile_iterator_is_asked_for_c_only_if_beta_is_not_0() {
    let (stream, [a, b, c]) = (stream(), matrices());
    for (beta, reads) in [(0.0, 0), (-0.0, 0), (2.0, 4)] {
        let bytes = |host: &Host| host.values.iter().map(|&value| value as u8).collect::<Vec<_>>();
        let mut d = Buffer::from_slice(&stream, &bytes(&c)).unwrap();
        assert_eq!(launch(&ROW_MAJOR, &stream, beta, d.as_mut_slice()), [reads; THREADS as usize]);
        let expected = Host::expected::<i8>(&stream, 1.0, beta, [&a, &b, &c]);
        assert_eq!(d.to_vec(&stream).unwrap(), bytes(&expected));
    }
}

#[test]
fn another_fragment_iterator_shows_the_walk_in_a_block_without_shared_memory() {
    let (stream, [.., c]) = (stream(), matrices());
    let mut d = c.interleaved::<i8>(&stream);
    assert_eq!(NUMBERED.resources().shared_bytes, 0);
    launch(&NUMBERED, &stream, -1.0, d.as_mut_slice());
    let number = |m, n| ((m % 32 * 4 + n % 32 / 8) as i16 - c.at(m, n)).min(127);
    Host::download(&stream, &d).assert_is(&Host::from_fn(M, N, number), "steps and lanes");
}

fn only_the_mainloop_uses_shared_memory<T: Narrow>(kernel: &InterleavedKernel<T>) {
    let device = Device::emulator_with(EmulatorOptions::default().count_bank_conflicts(true));
    let stream = device.new_stream().unwrap();
    let sites = |k| {
        let [a, b, c] =
            [(128, k), (k, 128), (128, 128)].map(|(m, n)| Host::random(m, n, [0, 1], 1));
        let (a, b, mut d) = (a.interleaved(&stream), b.reordered(&stream), c.interleaved(&stream));
        kernel.run(InterleavedProblem::new(&a, &b, &mut d).beta(1.0), &stream).unwrap();
        device.take_bank_conflicts().unwrap()
    };
    assert_eq!(sites(0), []);
    let sites = sites(384);
    assert!(!sites.is_empty() && sites.iter().all(|site| site.conflicts == 0), "{sites:#?}");

    let description = kernel.description();
    let stage_bytes = (description.tile.m + description.tile.n) * description.tile.k * T::BITS / 8;
    assert_eq!(description.resources.shared_bytes, description.stages * stage_bytes);
    assert_eq!((description.kind, description.output), (Kind::Interleaved, T::TYPE));
}

#[test]
fn only_the_mainloop_uses_shared_memory_and_without_bank_conflicts() {
    only_the_mainloop_uses_shared_memory(&INT8);
    only_the_mainloop_uses_shared_memory(&INT4);
}
