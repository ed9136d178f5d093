//! The meaning of a sparse product's metadata, which `mma.sp` and `wgmma.mma_async.sp` share.

/// The dense position along K of each value that a `row` of 16 keeps, or `None` if two of a group coincide.
///
/// `words` has the metadata of a warp's lanes, and the elements have so many `bits`.
pub fn positions(words: &[u32], row: usize, bits: u32) -> Option<Vec<usize>> {
    let (quad, is_lower) = (&words[row % 8 * 4..][..4], row / 8);
    let nibbles = match bits {
        16 => (0..8).map(|group| quad[group / 4] >> (16 * is_lower + group % 4 * 4)).collect(),
        _ => Vec::from_iter((0..16).map(|group| quad[group / 8 * 2 + is_lower] >> (group % 8 * 4))),
    };
    let pairs = (0..).step_by(4).zip(nibbles).map(|(start, nibble)| {
        let [first, second] = [nibble & 3, nibble >> 2 & 3].map(|it| start + it as usize);
        (first != second).then_some([first, second])
    });
    Some(pairs.collect::<Option<Vec<_>>>()?.into_flattened())
}

/// The row and the column, among the values that A keeps, of element `index` of this `lane`, which has `len`.
pub fn place(lane: usize, index: usize, len: usize) -> (usize, usize) {
    let (packed, register) = (len / 4, index / (len / 4));
    (lane / 4 + register % 2 * 8, (register / 2 * 4 + lane % 4) * packed + index % packed)
}
