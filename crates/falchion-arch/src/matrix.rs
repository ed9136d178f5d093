//! Moving 8×8 matrices of 16-bit elements between a warp's registers and shared memory.

use crate::shared::SharedPtr;

#[cfg(target_arch = "nvptx64")]
macro_rules! ldmatrix {
    ($count:ident, $qualifier:literal, $row:ident) => {{
        let (mut w, row) = ([0u32; 4], $row.address());
        match const { matrix_count($count) } {
            1 => asm!(concat!("ldmatrix.sync.aligned.m8n8.x1", $qualifier, ".shared.b16 {{{}}}, [{}];"),
                      out(reg32) w[0], in(reg32) row),
            2 => asm!(concat!("ldmatrix.sync.aligned.m8n8.x2", $qualifier, ".shared.b16 {{{}, {}}}, [{}];"),
                      out(reg32) w[0], out(reg32) w[1], in(reg32) row),
            _ => asm!(concat!("ldmatrix.sync.aligned.m8n8.x4", $qualifier, ".shared.b16 {{{}, {}, {}, {}}}, [{}];"),
                      out(reg32) w[0], out(reg32) w[1], out(reg32) w[2], out(reg32) w[3], in(reg32) row),
        }
        core::mem::transmute_copy(&w)
    }};
}

/// Loads 1, 2 or 4 matrices (`ldmatrix`).
///
/// Lane `8 * i + r` gives the address of row `r` of matrix `i`. The addresses of the other lanes are
/// not read, but sm_75 needs them to be valid. Word `i` of lane `l` gets two neighbours in row `l / 4`
/// of matrix `i`, from column `2 * (l % 4)`, which is how [`mma`](crate::mma) takes its operands.
#[inline(always)]
#[track_caller]
#[doc(alias = "ldmatrix")]
pub fn load<const COUNT: usize>(row: SharedPtr<[u32; 4]>) -> [u32; COUNT] {
    collective!(
        ptx = ldmatrix!(COUNT, "", row),
        emulated = {
            let words = emulated_load(row, const { matrix_count(COUNT) }, false);
            core::array::from_fn(|matrix| words[matrix])
        },
    )
}

/// A transposing [`load`]: lane `l` gets two neighbours in *column* `l / 4`, from row `2 * (l % 4)`.
#[inline(always)]
#[track_caller]
#[doc(alias = "ldmatrix.trans")]
pub fn load_transposed<const COUNT: usize>(row: SharedPtr<[u32; 4]>) -> [u32; COUNT] {
    collective!(
        ptx = ldmatrix!(COUNT, ".trans", row),
        emulated = {
            let words = emulated_load(row, const { matrix_count(COUNT) }, true);
            core::array::from_fn(|matrix| words[matrix])
        },
    )
}

/// Stores four matrices (`stmatrix`). Needs sm_90.
///
/// Word `i` of lane `l` holds two neighbours in row `l / 4` of matrix `i`, from column `2 * (l % 4)`,
/// which is how tensor cores leave an accumulator. Lane `8 * i + r` gives the address of row `r` of
/// matrix `i`.
#[inline(always)]
#[track_caller]
#[doc(alias = "stmatrix")]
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

const fn matrix_count(count: usize) -> usize {
    assert!(matches!(count, 1 | 2 | 4), "`ldmatrix` loads 1, 2 or 4 matrices");
    count
}

/// Each row counts as read by the lane that gives its address.
#[cfg(not(target_arch = "nvptx64"))]
#[track_caller]
fn emulated_load(row: SharedPtr<[u32; 4]>, count: usize, is_transposed: bool) -> [u32; 4] {
    use falchion_emulator::{collective, shared, thread};

    let words = if (thread::position().lane as usize) < 8 * count {
        row.load()
    } else {
        shared::require_alignment(row.address(), 16);
        shared::require_inside(row.address(), 16);
        [0; 4]
    };
    let name = if is_transposed { "ldmatrix.trans" } else { "ldmatrix" };
    collective::execute(name, 32, words, |lanes| {
        let rows: [[u16; 8]; 32] = core::array::from_fn(|lane| bytemuck::cast(*lanes[lane]));
        let element = |matrix: usize, line: usize, place: usize| match is_transposed {
            false => u32::from(rows[8 * matrix + line][place]),
            true => u32::from(rows[8 * matrix + place][line]),
        };
        for (lane, words) in lanes.iter_mut().enumerate() {
            let (line, place) = (lane / 4, 2 * (lane % 4));
            **words = core::array::from_fn(|matrix| {
                element(matrix, line, place) | element(matrix, line, place + 1) << 16
            });
        }
    })
}
