//! Problems on which a block might wait for ever. The emulator reports a deadlock, and on a GPU a
//! watchdog ends the run.

use falchion::Split;
use falchion_test_faults::families::{cluster_blocks, is_tiled, splits, takes_groups, takes_limit};

use crate::*;

/// With an odd number of tiles, one block of a cluster has no tile to load C for.
#[test]
fn hang_with_beta() {
    for kernel in families(|it| it.kind.has_wgmma()) {
        let tile = kernel.description().tile;
        let counts = [[1, 1], [3, 1], [1, 3], [3, 3], [5, 7], [23, 13]];
        for &[down, across] in &counts[..scaled(6, 3)] {
            let size = [down * tile.m - 5, across * tile.n - 8, 40].map(|side| side as usize);
            check(Case::on(kernel, size).scaled(1.0, 1.0));
        }
    }
}

/// 1408 is an odd number of tiles of 128, so a cluster's blocks could get different groups.
#[test]
fn cluster_across_groups() {
    let (size, groups) = scaled(([3 * 1408, 1408], &[1408; 3][..]), ([197, 72], &[130, 3, 64]));
    for kernel in families(takes_groups) {
        for k in scaled([384, 256], [72, 16]) {
            check(Case::on(kernel, [size[0], size[1], k]).grouped(groups).scaled(1.0, 1.0));
        }
    }
}

#[test]
fn fewer_sms() {
    let (limits, [m, n, k_tiles]) =
        scaled(([1, 78, 131], [2056, 1800, 9]), ([1, 2, 3], [136, 24, 4]));
    in_parallel(families(takes_limit), |kernel| {
        let it = kernel.description();
        let k = if is_tiled(it) { k_tiles * it.tile.k as usize } else { 40 };
        let ways = Vec::from_iter(splits(it, 2).into_iter().chain([Split::None]));
        with_operands(Case::on(kernel, [m, n, k]).scaled(1.0, 1.0), |operands| {
            for limit in limits {
                for &split in &ways {
                    operands.case =
                        Case { multiprocessors: Some(limit), ..operands.case.split(split) };
                    operands.d.restore()?;
                    match limit < cluster_blocks(it) {
                        true => operands.require_refusal(|it| it, "needs more multiprocessors")?,
                        false => _ = operands.run()?,
                    }
                }
            }
            Ok(())
        });
    });
}
