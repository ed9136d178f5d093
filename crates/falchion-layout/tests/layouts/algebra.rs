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

/// An injective layout that has a complement, and the range that the two then fill.
fn tile() -> impl Strategy<Value = (Layout, u64)> {
    prop::collection::vec((1..=4u64, 1..=3u64), 1..=3).prop_flat_map(|sizes_and_gaps| {
        let mut span = 1;
        let mut leaves = Vec::new();
        for (size, gap) in sizes_and_gaps {
            leaves.push(Layout::leaf(size, span * gap));
            span *= gap * size;
        }
        Just(leaves).prop_shuffle().prop_map(move |leaves| (expect(Layout::tuple(&leaves)), span))
    })
}

/// The preconditions of composition, by their definition, for `inner` inside `outer`'s size.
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
            prop_assert_eq!(result.is_ok(), may_compose(&outer, &inner));
        }
        if let Ok(result) = result {
            let expected: Vec<_> = values(&inner).into_iter().map(|x| outer.at(x)).collect();
            prop_assert_eq!(values(&result), expected);
            for i in (0..inner.rank()).filter(|_| inner.rank() > 1) {
                prop_assert_eq!(Ok(result.mode(i)), outer.composition(&inner.mode(i)));
            }
        }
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
    fn a_product_makes_disjoint_copies((block, _) in tile(), (arrangement, _) in tile()) {
        let rest = block.complement(block.size() * arrangement.cosize())?;
        let product = block.logical_product(&arrangement);
        prop_assert_eq!(product.is_ok(), may_compose(&rest, &arrangement));
        if let Ok(product) = product {
            prop_assert_eq!(product.mode(0), block);
            prop_assert_eq!(product.mode(1).size(), arrangement.size());
            prop_assert!(is_injective(&product));
        }
    }

    #[test]
    fn the_right_inverse_is_the_largest(layout in prop_oneof![any_layout(), nested((1..6u64, 1..60u64))]) {
        if is_injective(&layout) {
            let inverse = layout.right_inverse()?;
            prop_assert!(values(&inverse).into_iter().map(|x| layout.at(x)).eq(0..inverse.size()));
            prop_assert!(!values(&layout).contains(&inverse.size()));
        } else {
            prop_assert_eq!(layout.right_inverse(), Err(LayoutError::NotInjective));
            prop_assert_eq!(layout.left_inverse(), Err(LayoutError::NotInjective));
        }
    }

    #[test]
    fn the_left_inverse_undoes_the_layout((layout, _) in tile()) {
        let inverse = layout.left_inverse()?;
        prop_assert!(values(&layout).into_iter().map(|x| inverse.at(x)).eq(0..layout.size()));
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
                prop_assert_eq!(inverse.at(a.at(index % a.size())), index % a.size());
            }
            for result in [a.complement(index), a.logical_divide(&b), a.logical_product(&b)] {
                prop_assert!(result.is_err() || result?.cosize() > 0);
            }
        }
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
        matrix.zipped_divide(&[layout!(2 : 1)]),
        layout!((4, 4) : (2, 3)).right_inverse(),
        layout!((1_000_000, 1_000_000) : (1_000_001, 1_000_003)).right_inverse(),
        layout!({ 1u64 << 40 } : 1).logical_product(&layout!({ 1u64 << 40 } : 1)),
        Layout::tuple(&[]),
    ];
    insta::assert_snapshot!(errors.map(|result| result.unwrap_err().to_string()).join("\n"));
}
