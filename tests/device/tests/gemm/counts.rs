//! Up to a million groups, and as many batches that are split along K. The host compares every one.

use std::iter::repeat_n;

use falchion::gemm::Problem;
use falchion::numbers::Element;
use falchion::runtime::EmulatorOptions;
use falchion::{
    Arch, BatchStrides, Buffer, Handle, MatrixView, MatrixViewMut, Split, Stream, f16, kernels,
};
use falchion_test_support::{device, device_with, is_gpu_run};

use crate::case::POISON;
use crate::place::repeated;
use crate::types::Sample;

/// The columns of each product: one vector of `f16`.
const N: usize = 8;

fn counts() -> [usize; 3] {
    if is_gpu_run() { [1, 65_536, 1_000_000] } else { [1, 16, 37] }
}

/// Small integers. A and each Bᵀ are packed and row-major, and so is D, which starts as NaN.
struct Products<T> {
    a: Vec<T>,
    b: Vec<T>,
    k: usize,
}

impl<T: Sample + Element + Into<f64>> Products<T> {
    fn new(rows: usize, weights: usize, k: usize) -> Self {
        Self { a: T::values(rows * k, true, 1), b: T::values(weights * N * k, true, 2), k }
    }

    /// Has `run` compute D from the views of the first `m` rows and the first B, and checks each row
    /// against the B that `owners` names for it.
    fn check(
        &self,
        m: usize,
        owners: impl Iterator<Item = usize>,
        run: impl FnOnce(&Handle, Problem, &Stream) -> String,
    ) {
        // Few SMs, so that small counts already give each block several products.
        let (device, k) = (device_with(EmulatorOptions::default().multiprocessors(2)), self.k);
        let (handle, stream) = (Handle::new(&device).unwrap(), device.new_stream().unwrap());
        let [a, b] = [&self.a, &self.b].map(|input| Buffer::from_slice(&stream, input).unwrap());
        let mut d = Buffer::<T>::from_slice(&stream, &vec![repeated(POISON); self.a.len() / k * N])
            .unwrap();
        let problem = Problem::new(
            MatrixView::row_major(a.as_slice(), m, k, k).unwrap(),
            MatrixView::column_major(b.as_slice(), k, N, k).unwrap(),
            MatrixViewMut::row_major(d.as_mut_slice(), m, N, N).unwrap(),
        );
        let what_ran = run(&handle, problem, &stream);

        let (d, owners) = (d.to_vec(&stream).unwrap(), Vec::from_iter(owners));
        assert_eq!(d.len(), owners.len() * N);
        for ((a, got), owner) in self.a.chunks(k).zip(d.chunks(N)).zip(owners) {
            let dot = |b: &[T]| a.iter().zip(b).map(|(&a, &b)| a.into() * b.into()).sum::<f64>();
            let expected = self.b[owner * N * k..][..N * k].chunks(k).map(dot);
            assert!(
                expected.eq(got.iter().map(|&x| x.into())),
                "{what_ran}: number {owner} is wrong"
            );
        }
    }
}

#[test]
fn groups_that_are_mostly_tiny_or_empty() {
    for count in counts() {
        // The last group is never empty, and a few need more than one tile.
        let size =
            |from_end| if from_end % 4099 == 9 { 131 } else { [1, 0, 0, 2, 0, 1, 3][from_end % 7] };
        let sizes = Vec::<u32>::from_iter((0..count).rev().map(size));
        let rows = sizes.iter().sum::<u32>() as usize;
        let products = Products::<f16>::new(rows, count, 8);
        for arch in [Arch::Sm75, Arch::Sm80, Arch::Sm90a] {
            let owners = (0..count).flat_map(|group| repeat_n(group, sizes[group] as usize));
            products.check(rows, owners, |handle, problem, stream| {
                let sizes = Buffer::from_slice(stream, &sizes).unwrap();
                let problem = problem.grouped(sizes.as_slice(), N * products.k);
                let (kernel, _) = handle.clone().up_to(arch).choose(&problem).unwrap();
                kernel.run(problem, stream).unwrap();
                format!("{kernel:?} with {count} groups")
            });
        }
    }
}

/// Batches of two rows, whose K is cut into two slices.
fn check_split<T: Sample + Element + Into<f64>>(name: &str, count: usize) {
    let kernel = kernels::find(name).unwrap();
    let (m, k) = (2, kernel.description().tile.k as usize + 8);
    let (products, strides) = (
        Products::<T>::new(count * m, count, k),
        BatchStrides { a: m * k, b: N * k, c: 0, d: m * N },
    );
    for split in [Split::Serial(2), Split::Parallel(2)] {
        products.check(m, (0..count * m).map(|row| row / m), |_, problem, stream| {
            let plan = kernel.run(problem.batched(count, strides).split(split), stream).unwrap();
            assert_eq!(plan.split(), split);
            format!("{name} with {count} batches and {split:?}")
        });
    }
}

/// Each slice of each batch takes a whole tile of accumulators. For a million batches that is 16.4 GB with the
/// smallest tile, and twice as much with the next.
#[test]
fn batches_that_are_split_along_k() {
    for count in counts() {
        check_split::<f64>("sm90_f64_f64_tn_32x32", count);
    }
    for &count in &counts()[..2] {
        check_split::<f32>("sm80_f32_f32_tn_64x64", count);
        check_split::<f16>("sm90_f16_f16_tn_64x64", count);
    }
}

#[test]
fn a_split_is_refused_from_2_to_the_32_accumulators_in_all_tiles() {
    let (device, kernel) = (device(), kernels::find("sm80_f32_f32_tn_128x128").unwrap());
    let stream = device.new_stream().unwrap();
    let [input, mut d] = [64, 1 << 18].map(|len| Buffer::<f32>::zeros(&stream, len).unwrap());
    let row = MatrixView::row_major(input.as_slice(), 1, 64, 64).unwrap();
    let mut plan = |count| {
        let d = MatrixViewMut::row_major(d.as_mut_slice(), 1, 1, 1).unwrap();
        let problem =
            Problem::new(row, row.t(), d).batched(count, BatchStrides { a: 0, b: 0, c: 0, d: 1 });
        kernel.plan(&problem.split(Split::Serial(2)), &device)
    };
    assert_eq!(plan((1 << 18) - 1).unwrap().split(), Split::Serial(2));
    let refusal = plan(1 << 18).unwrap_err().to_string();
    assert!(refusal.starts_with("the problem is too large to split along K"), "{refusal}");
}
