//! Moving 8×8 matrices of 16-bit elements between a warp's registers and shared memory.

use crate::shared::SharedPtr;

/// Stores four matrices (`stmatrix`). Needs sm_90.
///
/// Word `i` of lane `l` holds two neighbours in row `l / 4` of matrix `i`, from column `2 * (l % 4)`,
/// which is how tensor cores leave an accumulator. Lane `8 * i + r` gives the address of row `r` of
/// matrix `i`.
#[inline(always)]
#[track_caller]
pub fn store_four(row: SharedPtr<[u32; 4]>, words: [u32; 4]) {
    collective!(
        ptx = asm!(
            "stmatrix.sync.aligned.m8n8.x4.shared.b16 [{}], {{{}, {}, {}, {}}};",
            in(reg32) row.address(),
            in(reg32) words[0],
            in(reg32) words[1],
            in(reg32) words[2],
            in(reg32) words[3],
        ),
        emulated = row.store(emulator::collective::execute("stmatrix", 32, words, |lanes| {
            let held: [[u32; 4]; 32] = core::array::from_fn(|lane| *lanes[lane]);
            for (lane, row) in lanes.iter_mut().enumerate() {
                **row = core::array::from_fn(|word| held[lane % 8 * 4 + word][lane / 8]);
            }
        })),
    )
}
