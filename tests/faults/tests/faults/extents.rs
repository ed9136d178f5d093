//! Extents of zero, and extents beyond those of a grid.

use falchion::gemm::Kind;
use falchion::numbers::ElementType::F32;
use falchion::{DeviceMatrix, Handle};
use falchion_test_faults::families::{is_tiled, splits, takes_groups};
use falchion_test_faults::{Case, Source};

use crate::*;

#[test]
fn empty_k() {
    for kernel in all_families() {
        let case = Case::on(kernel, [3, 3, 0]);
        check(case.scaled(1.0, 1.0));
        check(Case { source: Source::InPlace, ..case.scaled(1.0, -2.0).batched(2) });
        assert!(result(case).iter().all(|&element| element == 0.0), "{kernel:?}");
        for split in splits(kernel.description(), 3) {
            check(case.scaled(1.0, 1.0).split(split));
        }
    }
    check(Case::new([F32; 3], [3, 3, 0]).scaled(1.0, 1.0));
}

#[test]
fn empty_k_or_an_empty_group_among_five() {
    for kernel in families(takes_groups) {
        for sizes in [&[9, 20, 0, 1, 7], &[0, 9, 20, 1, 7], &[9, 20, 1, 7, 0]] {
            check(Case::on(kernel, [37, 24, 40]).grouped(sizes).scaled(1.0, 1.0));
        }
        check(Case::on(kernel, [37, 24, 0]).grouped(&[9, 20, 0, 1, 7]).scaled(1.0, 1.0));
    }
}

#[test]
fn empty_output() {
    for kernel in all_families() {
        let case = Case::on(kernel, [5, 3, 8]).scaled(1.0, 1.0).batched(2);
        let empties = [[0, 1, 8], [1, 0, 8], [0, 1, 0]].map(|size| Case { size, ..case });
        for case in empties.into_iter().chain([case.batched(0)]) {
            assert!(check(case).is_empty(), "{case:?}");
        }
    }
}

#[test]
fn empty_output_launches_nothing_but_its_shapes_must_fit() {
    let device = device();
    let (handle, stream) = (Handle::new(&device).unwrap(), device.new_stream().unwrap());
    let multiply = |extents: [[usize; 2]; 3]| {
        let [a, b, mut d] = extents
            .map(|[rows, columns]| DeviceMatrix::<f32>::zeros(&stream, rows, columns).unwrap());
        let launched = handle.gemm(a.view(), b.view(), d.view_mut()).run(&stream);
        launched.map(|it| it.kernel()).map_err(|error| error.to_string())
    };
    assert_eq!(multiply([[0, 8], [8, 5], [0, 5]]), Ok(None));
    assert_eq!(multiply([[3, 8], [8, 0], [3, 0]]), Ok(None));
    let refusals = [
        ([[0, 8], [7, 5], [0, 5]], "B is 7×5, but the product needs 8×5"),
        ([[0, 8], [8, 5], [0, 4]], "D is 0×4, but the product needs 0×5"),
        ([[3, 8], [8, 5], [0, 5]], "D is 0×5, but the product needs 3×5"),
    ];
    for (extents, message) in refusals {
        assert_eq!(multiply(extents), Err(message.to_owned()));
    }
}

/// A grid's second and third dimensions end at 65,535.
#[test]
fn grid_limits_in_batches() {
    in_parallel(all_families(), |kernel| {
        for &count in scaled(&[65_535, 65_536, 131_072][..], &[9]) {
            check(Case::on(kernel, [16, 16, 8]).batched(count).packed());
        }
    });
}

/// 8,388,481 is one more than 65,535 tiles of 128.
#[test]
fn grid_limits_in_tiles() {
    in_parallel(families(|it| is_tiled(it) || it.kind == Kind::MatrixVector), |kernel| {
        let long = scaled(8_388_481, 641);
        check(Case::on(kernel, [long, 8, 8]).packed());
        check(Case::on(kernel, [8, long, 8]).packed());
    });
}
