//! Opening bytes that no release wrote.

use falchion_packed::{GgufKind, PackedWeight, WeightLayout};

/// Each format that a header can name, over bytes of any value, is refused or decodes to its shape.
#[test]
fn no_header_makes_decoding_panic() {
    let valid = PackedWeight::from_gguf(&[0; 3 * 5 * 18], GgufKind::Q4_0, [3, 160])
        .unwrap()
        .layout()
        .header();
    let mut opened = 0;
    for number in 0..8 * 6 * 9 * 5 * 3 * 2u32 {
        let (mut bytes, mut rest) = (valid.to_vec(), number);
        // The words from the reordered columns on, each with one value too many.
        for (word, values) in (3..).zip([2, 8, 6, 9, 5, 3]) {
            bytes[16 + 4 * word] = (rest % values * if word == 3 { 200 } else { 1 }) as u8;
            rest /= values;
        }
        let Ok(layout) = WeightLayout::from_header(&bytes) else { continue };
        bytes.extend((bytes.len()..layout.bytes()).map(|at| (at * at / 7) as u8));
        assert_eq!(PackedWeight::from_bytes(bytes).unwrap().unpack().len(), 3 * 160);
        opened += 1;
    }
    assert!(opened > 100, "only {opened} headers were valid");
}
