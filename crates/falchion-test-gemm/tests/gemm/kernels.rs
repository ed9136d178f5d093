//! Every kernel, over sizes around the edges of its own tile.

use falchion::epilogue::LinearCombination;
use falchion::gemm::{Description, GemmKernel};
use falchion::kernels::{CATALOGUE, Entry};
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::Float;
use falchion::{bf16, f16};
use falchion_test_gemm::{SINGLE, TALL, TRIPLE};

use crate::case::{Case, Source};

fn check_kernel<T: Float, U: Float>(kernel: &GemmKernel<T, LinearCombination<U>>) {
    let Description { tile, stages, cluster, layout_a, layout_b, name, .. } = *kernel.description();
    let [m, n, k, stages] = [tile.m, tile.n, tile.k, stages].map(|value| value as usize);
    let (patch_m, patch_n) = (m * cluster.row as usize, n * cluster.column as usize);
    let case =
        |m, n, k| Case { orders: [layout_a, layout_b, RowMajor, RowMajor], ..Case::new(m, n, k) };
    let cases = [
        case(1, 2, 3),
        Case { alpha: -2.0, padding: 1, ..case(m - 1, n - 1, k - 1) },
        // Whole tiles of C, and more steps than the ring has stages.
        Case { beta: 3.0, ..case(m, n, (stages + 1) * k) },
        // Several tiles for each block, some wholly outside the matrix.
        Case {
            alpha: 0.7,
            beta: -1.3,
            c: Source::InPlace,
            is_exact: false,
            ..case(patch_m + 1, patch_n + 9, k + 1)
        },
        Case { beta: 1.0, orders: [layout_a, layout_b, ColumnMajor, RowMajor], ..case(35, 70, 24) },
    ];
    for (seed, case) in (0..).zip(cases) {
        println!("{name}");
        Case { seed, ..case }.check_with(|problem, stream| kernel.run(problem, stream));
    }
}

fn check_catalogue<T: Float, U: Float>() -> usize {
    CATALOGUE.iter().filter_map(Entry::typed::<T, U>).map(check_kernel).count()
}

#[test]
fn the_catalogue() {
    let bf16 = check_catalogue::<bf16, bf16>()
        + check_catalogue::<bf16, f16>()
        + check_catalogue::<bf16, f32>();
    let f16 = check_catalogue::<f16, f16>()
        + check_catalogue::<f16, bf16>()
        + check_catalogue::<f16, f32>();
    assert_eq!(bf16 + f16, CATALOGUE.len(), "a kernel has types that this test does not name");
}

#[test]
fn other_tiles_stages_and_clusters() {
    check_kernel(&SINGLE);
    check_kernel(&TRIPLE);
    check_kernel(&TALL);
}

#[test]
fn names_say_what_the_kernels_are() {
    for entry in CATALOGUE {
        let Description { name, input, output, layout_a, layout_b, tile, .. } =
            *entry.description();
        let [a, b] = [layout_a, layout_b].map(|order| if order == RowMajor { 't' } else { 'n' });
        assert_eq!(name, format!("sm90_{input}_{output}_{a}{b}_{}x{}", tile.m, tile.n));
    }
}
