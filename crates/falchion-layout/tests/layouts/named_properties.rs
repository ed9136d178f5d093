//! Properties of every named layout, over its parameters, extents and strides.

use std::collections::BTreeMap;

use falchion_layout::{DynamicLayout, LayoutFamily};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use crate::seeded;

/// Parameters, an extent and strides of the right lengths for `family`; often not valid.
fn arguments(
    family: &LayoutFamily,
    side: BoxedStrategy<u32>,
    stride: BoxedStrategy<u64>,
) -> impl Strategy<Value = (Vec<u32>, Vec<u32>, Option<Vec<u64>>)> {
    let parameter = |&name| match name {
        "ORDER" => (0..2u32).boxed(),
        "ELEMENT_BITS" | "CROSSWISE" => (0..9u32).prop_map(|power| 1 << power).boxed(),
        _ => prop_oneof![0..6u32, select(&[16, 32, 64, 128, u32::MAX][..])].boxed(),
    };
    (
        family.parameters().iter().map(parameter).collect::<Vec<_>>(),
        vec![side; family.axes().len()],
        prop::option::weighted(0.7, vec![stride; family.stride_count()]),
    )
}

#[test]
fn valid_layouts_are_injective_invertible_and_within_capacity() {
    for family in LayoutFamily::all() {
        let side = match family.axes().len() {
            4 => (0..5u32).boxed(),
            _ => prop_oneof![0..40u32, (1..5u32).prop_map(|n| 16 * n)].boxed(),
        };
        let stride =
            prop_oneof![0..20u64, 0..600u64, 0..20_000u64, (1u64 << 33)..(1 << 34)].boxed();
        let valid = arguments(family, side, stride).prop_filter_map(
            "valid",
            |(parameters, extent, stride)| {
                DynamicLayout::new(family, &parameters, &extent, stride.as_deref()).ok()
            },
        );
        let result = TestRunner::new(seeded(100)).run(&valid, |layout| {
            let mut coordinates = BTreeMap::new();
            for offset in layout.offsets() {
                prop_assert!(offset < layout.capacity());
                let coord: Vec<_> = layout.inverse(offset).expect("no inverse").collect();
                prop_assert_eq!(layout.offset(&coord), Some(offset));
                prop_assert_eq!(coordinates.insert(offset, coord), None);
            }
            prop_assert_eq!(coordinates.len() as u32, layout.extent().iter().product::<u32>());
            for offset in 0..layout.capacity().min(500) {
                prop_assert_eq!(
                    layout.inverse(offset).is_some(),
                    coordinates.contains_key(&offset)
                );
            }
            Ok(())
        });
        result.unwrap_or_else(|error| panic!("{}: {error}", family.name()));
    }
}

#[test]
fn huge_layouts_are_refused_or_exact_at_their_far_corner() {
    for family in LayoutFamily::all() {
        let side =
            (0..32u32, 0..2u32).prop_map(|(shift, more)| (u32::MAX >> shift).saturating_add(more));
        let stride = (0..64u32).prop_map(|shift| u64::MAX >> shift);
        let huge = arguments(family, side.boxed(), stride.boxed());
        let result = TestRunner::new(seeded(500)).run(&huge, |(parameters, extent, stride)| {
            if let Ok(layout) = DynamicLayout::new(family, &parameters, &extent, stride.as_deref())
            {
                let corner: Vec<_> = extent.iter().map(|side| side - 1).collect();
                let offset = layout.offset(&corner).expect("the corner is inside");
                prop_assert!(offset < layout.capacity());
                prop_assert_eq!(layout.inverse(offset).map(Vec::from_iter), Some(corner));
                prop_assert!(layout.inverse(u64::MAX).is_none());
            }
            Ok(())
        });
        result.unwrap_or_else(|error| panic!("{}: {error}", family.name()));
    }
}
