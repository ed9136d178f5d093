//! An atom repeated over a tile of registers.

use crate::ThreadAtom;

/// Adds the product of a column of A and a row of B to `accumulators`.
#[inline(always)]
pub fn add_outer_product<Atom: ThreadAtom, const ROWS: usize, const COLUMNS: usize>(
    a: &[Atom::A; ROWS],
    b: &[Atom::B; COLUMNS],
    accumulators: &mut [[Atom::Sums; COLUMNS]; ROWS],
) {
    for index in 0..ROWS * COLUMNS {
        let (row, column) = serpentine(index, COLUMNS);
        accumulators[row][column] =
            Atom::multiply_add(a[row], b[column], accumulators[row][column]);
    }
}

/// Place number `index` on a walk that takes every second row of a tile backwards.
///
/// Each multiply-add keeps its row or its column, so an instruction can reuse one operand of the one before
/// instead of reading the register file.
///
/// ```
/// let walk = [0, 1, 2, 3].map(|index| falchion_thread::serpentine(index, 2));
/// assert_eq!(walk, [(0, 0), (0, 1), (1, 1), (1, 0)]);
/// ```
#[inline(always)]
pub const fn serpentine(index: usize, columns: usize) -> (usize, usize) {
    let (row, step) = (index / columns, index % columns);
    (row, if row % 2 == 0 { step } else { columns - 1 - step })
}
