//! Loading the fragments of a sparse weight.

use falchion_arch::shared::SharedPtr;
use falchion_arch::{bits, warp};

use super::StagedRow;

/// The lane's values and metadata for the two sparse products of one `half` of a block, whose elements have so
/// many `bits`.
///
/// `upper` is row `lane / 4` of the warp's 16.
#[inline(always)]
#[track_caller]
pub fn sparse_fragments(
    stage: SharedPtr<u8>,
    upper: StagedRow,
    bits: u32,
    half: u32,
) -> [([u32; 4], u32); 2] {
    let (lower, lane) = (upper.after(8), warp::lane_id());
    let pair = |row: StagedRow, at: u32| row.side(stage).cast::<[u32; 2]>().offset(at).load();
    let metadata = if bits == 16 {
        let ([a, b], [c, d], halves) =
            (pair(upper, half), pair(lower, half), 0x5410 + lane % 2 * 0x2222);
        [bits::permute([a, c], halves), bits::permute([b, d], halves)]
    } else {
        pair(if lane % 2 == 0 { upper } else { lower }, lane % 4 / 2 * 2 + half)
    };
    let (upper, lower) = (upper.plane(stage, half), lower.plane(stage, half));
    [
        ([upper[0], lower[0], upper[1], lower[1]], metadata[0]),
        ([upper[2], lower[2], upper[3], lower[3]], metadata[1]),
    ]
}
