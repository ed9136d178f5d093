//! The algebra's laws, checked against the functions that layouts stand for.

use std::collections::BTreeSet;

use falchion_layout::{Layout, LayoutError, Leaf, Swizzle, SwizzledLayout, expect, layout};
use proptest::prelude::*;
use proptest::sample::select;

use crate::seeded;

fn values(layout: &Layout) -> Vec<u64> {
    (0..layout.size()).map(|index| layout.at(index)).collect()
}

fn sorted(mut values: Vec<u64>) -> Vec<u64> {
    values.sort_unstable();
    values
}

fn is_injective(layout: &Layout) -> bool {
    BTreeSet::from_iter(values(layout)).len() as u64 == layout.size()
}

fn nested(leaf: impl Strategy<Value = (u64, u64)> + 'static) -> impl Strategy<Value = Layout> {
    leaf.prop_map(|(size, stride)| Layout::leaf(size, stride))
        .prop_recursive(2, 5, 3, |part| {
            prop::collection::vec(part, 1..=3).prop_map(|parts| expect(Layout::tuple(&parts)))
        })
        .prop_filter("small enough to enumerate", |layout| layout.size() <= 512)
}

/// Any small layout. Strides are mostly round, so that preconditions are often met.
pub fn any_layout() -> impl Strategy<Value = Layout> {
    let stride = prop_oneof![3 => select(&[0, 1, 2, 4, 8, 12, 16, 24][..]), 1 => 0..40u64];
    nested((select(&[1, 2, 2, 3, 4, 4, 6, 8][..]), stride))
}

/// A layout with its leaves in any order, and the range that it spans. Each `(size, gap)` makes a
/// leaf, whose stride `next` gives from the leaf below it and the gap.
fn stacked(next: fn(Leaf, u64) -> u64) -> impl Strategy<Value = (Layout, u64)> {
    prop::collection::vec((1..=4u64, 1..=3u64), 1..=3).prop_flat_map(move |sizes_and_gaps| {
        let mut below = Leaf { size: 1, stride: 1 };
        let mut leaves = Vec::new();
        for (size, gap) in sizes_and_gaps {
            below = Leaf { size, stride: next(below, gap) };
            leaves.push(Layout::leaf(size, below.stride));
        }
        let span = below.size * below.stride;
        Just(leaves).prop_shuffle().prop_map(move |leaves| (expect(Layout::tuple(&leaves)), span))
    })
}

/// An injective layout that has a complement, and the range that the two then fill.
fn tile() -> impl Strategy<Value = (Layout, u64)> {
    stacked(|below, gap| below.size * below.stride * gap)
}

/// An injective layout with padding after each leaf, as a matrix with a leading dimension has.
fn padded() -> impl Strategy<Value = (Layout, u64)> {
    stacked(|below, gap| (below.size + gap - 1) * below.stride)
}

/// Whether some layout has these values.
fn is_a_layout(values: &[u64]) -> bool {
    let is_first_size = |size: usize| {
        let starts: Vec<_> = values.iter().copied().step_by(size).collect();
        let term = |x: usize| starts[x / size] + (x % size) as u64 * values[1];
        values.len().is_multiple_of(size)
            && (0..values.len()).all(|x| values[x] == term(x))
            && is_a_layout(&starts)
    };
    values.len() == 1 || (2..=values.len()).any(is_first_size)
}

/// CuTe's divisibility conditions, without a carry, for `inner` inside `outer`'s size.
fn may_compose(outer: &Layout, inner: &Layout) -> bool {
    let flat = expect(outer.coalesce());
    let sizes: Vec<_> = flat.leaves().iter().map(|leaf| leaf.size).collect();
    (1..sizes.len()).map(|count| sizes[..count].iter().product::<u64>()).all(|cut| {
        let moving = inner.leaves().iter().filter(|leaf| leaf.size > 1 && leaf.stride > 0);
        let divides = moving.clone().all(|&Leaf { size, stride }| {
            let end = size * stride;
            stride % cut == 0 || (cut % stride == 0 && (cut >= end || end % cut == 0))
        });
        let remainders =
            moving.filter_map(|leaf| (0..leaf.size).map(|i| i * leaf.stride % cut).max());
        divides && remainders.sum::<u64>() < cut
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn modes_rebuild_the_layout(layout in any_layout()) {
        let modes: Vec<_> = (0..layout.rank()).map(|i| layout.mode(i)).collect();
        prop_assert!(modes == [layout] || Layout::tuple(&modes) == Ok(layout));
        prop_assert_eq!(Some(layout.cosize() - 1), values(&layout).into_iter().max());
    }

    #[test]
    fn at32_is_the_low_half_of_at(layout in any_layout(), index: u32) {
        for index in [index, index % layout.size() as u32] {
            prop_assert_eq!(layout.at32(index), layout.at(index.into()) as u32);
        }
    }

    #[test]
    fn coalesce_keeps_the_function_and_leaves_nothing_to_join(layout in any_layout()) {
        let flat = layout.coalesce()?;
        prop_assert_eq!(values(&flat), values(&layout));
        prop_assert!(flat == layout!(1 : 0) || flat.leaves().iter().all(|leaf| leaf.size > 1));
        for pair in flat.leaves().windows(2) {
            prop_assert_ne!(pair[0].size * pair[0].stride, pair[1].stride);
        }
    }

    #[test]
    fn composition_is_right_or_refused(outer in any_layout(), inner in any_layout()) {
        let result = outer.composition(&inner);
        if inner.cosize() <= outer.size() {
            prop_assert!(result.is_ok() || !may_compose(&outer, &inner));
        }
        if let Ok(result) = result {
            let expected: Vec<_> = values(&inner).into_iter().map(|x| outer.at(x)).collect();
            prop_assert_eq!(values(&result), expected);
            for i in (0..inner.rank()).filter(|_| inner.rank() > 1) {
                prop_assert_eq!(Ok(result.mode(i)), outer.composition(&inner.mode(i)));
            }
        }
    }

    /// The strides are so far apart that no two carries cancel.
    #[test]
    fn a_leaf_composes_whenever_the_result_is_a_layout(
        (a, b) in (2..12u64, 2..12u64), size in 1..13u64, stride in 0..40u64
    ) {
        let (outer, inner) = (layout!((a, b, 200) : (1_000_000, 1000, 1)), layout!(size : stride));
        let expected: Vec<_> = values(&inner).into_iter().map(|x| outer.at(x)).collect();
        let result = outer.composition(&inner).ok().map(|result| values(&result));
        prop_assert_eq!(result, is_a_layout(&expected).then_some(expected));
    }

    #[test]
    fn a_complement_fills_the_gaps_once((tile, _) in tile(), cover in 1..300u64) {
        let rest = tile.complement(cover)?;
        prop_assert!(values(&rest).is_sorted());
        let both = Layout::tuple(&[tile, rest])?;
        prop_assert!(both.size() >= cover);
        prop_assert!(sorted(values(&both)).into_iter().eq(0..both.size()));
    }

    #[test]
    fn any_complement_is_right_or_refused(layout in any_layout(), cover in 1..300u64) {
        if let Ok(rest) = layout.complement(cover) {
            let distinct = BTreeSet::from_iter(values(&layout));
            let sums = values(&rest).into_iter().flat_map(|x| distinct.iter().map(move |y| x + y));
            let sums = sorted(sums.collect());
            prop_assert!(sums.iter().copied().eq(0..cover.max(sums.len() as u64)));
        }
    }

    #[test]
    fn an_exact_divide_permutes((tile, span) in tile(), tiles in 1..4u64, stride in 1..9u64) {
        let whole = layout!((span, tiles) : (stride, 100_000));
        let divided = whole.logical_divide(&tile)?;
        prop_assert_eq!(Ok(divided.mode(0)), whole.composition(&tile));
        prop_assert_eq!(sorted(values(&divided)), sorted(values(&whole)));
    }

    #[test]
    fn zipped_divide_gathers_tiles_then_rests((down, rows) in tile(), (across, columns) in tile()) {
        let matrix = layout!((rows, {2 * columns}) : ({2 * columns}, 1));
        let zipped = matrix.zipped_divide(&[down, across])?;
        for (axis, tile) in [down, across].iter().enumerate() {
            let divided = matrix.mode(axis).logical_divide(tile)?;
            prop_assert_eq!(zipped.mode(0).mode(axis), divided.mode(0));
            prop_assert_eq!(zipped.mode(1).mode(axis), divided.mode(1));
        }
    }

    #[test]
    fn parts_without_a_tile_join_the_rests((tile, rows) in tile(), other in any_layout()) {
        let whole = Layout::tuple(&[layout!({2 * rows} : 3), other, layout!(5 : 7)])?;
        let divided = whole.mode(0).logical_divide(&tile)?;
        let rests = Layout::tuple(&[divided.mode(1), other, whole.mode(2)])?;
        let expected = Layout::tuple(&[Layout::tuple(&[divided.mode(0)])?, rests]);
        prop_assert_eq!(whole.zipped_divide(&[tile]), expected);
    }

    #[test]
    fn copies_of_a_padded_block_are_disjoint(
        (block, _) in stacked(|below, gap| below.size * below.stride + gap * gap), count in 1..30u64
    ) {
        match block.logical_product(&layout!(count : 1)) {
            Ok(product) => prop_assert!(is_injective(&product) && product.mode(1).size() == count),
            Err(error) => prop_assert!(matches!(error, LayoutError::ShapeDivisibility { .. }), "{error}"),
        }
    }

    #[test]
    fn a_product_makes_disjoint_copies((block, _) in tile(), (arrangement, _) in tile()) {
        let rest = block.complement(block.size() * arrangement.cosize())?;
        let product = block.logical_product(&arrangement);
        prop_assert_eq!(product.map(|product| product.mode(1)), rest.composition(&arrangement));
        if let Ok(product) = product {
            prop_assert_eq!(product.mode(0), block);
            prop_assert_eq!(product.mode(1).size(), arrangement.size());
            prop_assert!(is_injective(&product));
        }
    }

    #[test]
    fn every_layout_has_a_right_inverse(layout in prop_oneof![any_layout(), nested((1..6u64, 1..60u64))]) {
        let inverse = layout.right_inverse()?;
        prop_assert!(inverse.cosize() <= layout.size());
        prop_assert!(values(&inverse).into_iter().map(|x| layout.at(x)).eq(0..inverse.size()));
        prop_assert!(!is_injective(&layout) || !values(&layout).contains(&inverse.size()));
    }

    #[test]
    fn the_left_inverse_undoes_the_layout((layout, _) in prop_oneof![tile(), padded()]) {
        let inverse = layout.left_inverse()?;
        prop_assert!(inverse.size() >= layout.cosize());
        prop_assert!(values(&layout).into_iter().map(|x| inverse.at(x)).eq(0..layout.size()));
    }

    #[test]
    fn any_left_inverse_finds_the_first_index_or_is_refused(layout in any_layout()) {
        let values = values(&layout);
        match layout.left_inverse() {
            Ok(inverse) => for value in &values {
                prop_assert_eq!(values.iter().position(|x| x == value), Some(inverse.at(*value) as usize));
            },
            Err(LayoutError::NotInjective) => prop_assert!(!is_injective(&layout)),
            Err(error) => prop_assert!(matches!(error, LayoutError::NoLeftInverse { .. }), "{error}"),
        }
    }

    #[test]
    fn a_swizzle_undoes_itself(bits in 0..6u32, base in 0..30u32, extra in 0..20u32, offset: u64) {
        let swizzle = Swizzle::new(bits, base, bits + extra);
        prop_assert_eq!(swizzle.apply(swizzle.apply(offset)), offset);
        prop_assert_eq!(u64::from(swizzle.apply32(offset as u32)), swizzle.apply(offset % (1 << 32)));
    }

    #[test]
    fn swizzled_values_stay_below_the_capacity(layout in any_layout(), bits in 0..3u32, base in 0..4u32) {
        let swizzled = SwizzledLayout::new(Swizzle::new(bits, base, 2), layout);
        prop_assert!((0..swizzled.size()).all(|index| swizzled.at(index) < swizzled.capacity()));
    }

    /// Tests are built with overflow checks, so a wrapped number would also fail by panicking.
    #[test]
    fn huge_numbers_give_a_right_result_or_an_error(
        shifts in prop::array::uniform8(0..64u32), less in prop::array::uniform8(0..2u64), index: u64
    ) {
        let n: [u64; 8] = std::array::from_fn(|i| (1 << (shifts[i] / [2, 1][i % 2])) - less[i]);
        let parse = |n: &[u64]| format!("({},{}):({},{})", n[0], n[2], n[1], n[3]).parse::<Layout>();
        if let (Ok(a), Ok(b)) = (parse(&n[..4]), parse(&n[4..])) {
            if let Ok(composed) = a.composition(&b) {
                prop_assert_eq!(composed.at(index % b.size()), a.at(b.at(index % b.size())));
            }
            if let Ok(inverse) = a.left_inverse() {
                let value = a.at(index % a.size());
                prop_assert_eq!(a.at(inverse.at(value)), value);
            }
            for result in [a.complement(index), a.logical_divide(&b), a.logical_product(&b)] {
                prop_assert!(result.is_err() || result?.cosize() > 0);
            }
        }
    }
}

#[test]
fn padding_broadcasts_and_odd_strides_have_cutes_answers() {
    let (padded, matrix) = (layout!((8, 8) : (1, 9)), layout!((32, 128) : (128, 1)));
    let tensor = layout!((64, 50, 80) : (16000, 160, 1));
    for (result, expected) in [
        (padded.left_inverse(), "(9,8):(1,8)"),
        (layout!((2, 4, 4, 6) : (4, 1, 0, 8)).left_inverse(), "(4,2,6):(2,1,32)"),
        (layout!((4, 2) : (1, 0)).right_inverse(), "4:1"),
        (layout!((4, 4) : (1, 2)).right_inverse(), "4:1"),
        (matrix.composition(&layout!(8 : 3)), "8:384"),
        (padded.logical_product(&layout!(4 : 1)), "((8,8),4):((1,9),72)"),
        (tensor.zipped_divide(&[layout!(32 : 1)]), "((32),(2,50,80)):((16000),(512000,160,1))"),
    ] {
        assert_eq!(result, expected.parse());
    }
}

#[test]
fn past_its_size_a_layout_composes_by_its_last_leaf() {
    let composed = layout!((4, 1) : (1, 100)).composition(&layout!(8 : 1));
    assert_eq!(composed, Ok(layout!((4, 2) : (1, 100))));
}

#[test]
fn at32_takes_sizes_past_32_bits() {
    assert_eq!(layout!(({1u64 << 32}, 2) : (3, 1)).at32(1000), 3000);
}

#[test]
fn unmet_preconditions_are_named() {
    let matrix = layout!((4, 6) : (6, 1));
    let errors = [
        matrix.composition(&layout!(4 : 3)),
        matrix.composition(&layout!(6 : 1)),
        matrix.composition(&layout!((4, 2) : (1, 2))),
        layout!((2, 2) : (2, 3)).complement(12),
        matrix.complement(0),
        matrix.zipped_divide(&[layout!(2 : 1); 3]),
        matrix.zipped_divide(&[]),
        layout!((4, 4) : (1, 2)).left_inverse(),
        layout!((8, 8, 8) : (1, 9, 80)).left_inverse(),
        layout!((4, 4) : (1, 2)).logical_product(&layout!(2 : 1)),
        layout!({ 1u64 << 40 } : 1).logical_product(&layout!({ 1u64 << 40 } : 1)),
        Layout::tuple(&[]),
    ];
    insta::assert_snapshot!(errors.map(|result| result.unwrap_err().to_string()).join("\n"));
}
