//! Thread, warp and block reductions on the emulator or a GPU, against plain host code.

use std::fmt::Debug;

use bytemuck::Pod;
use falchion_arch::Kernel;
use falchion_arch::runtime::Buffer;
use falchion_core::typenum::U0;
use falchion_core::{Array, ConvertFrom, Real, bf16, c64, e4m3, e5m2, f16, s4};
use falchion_reduction::warp::Lanes;
use falchion_reduction::{Max, Min, Operation, fragment};
use falchion_test_layers::reductions::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const BLOCK: [u32; 2] = [0, 0];

fn run<T: Pod>(kernel: &Kernel<Params<T>>, values: &[T], lanes: [u32; 2]) -> Vec<T> {
    assert_eq!(values.len(), THREADS);
    let stream = falchion_test_support::device().new_stream().unwrap();
    let mut buffer = Buffer::from_slice(&stream, values).unwrap();
    let params = Params { values: buffer.as_mut_slice().device_ptr_mut(&stream).unwrap(), lanes };
    // SAFETY: there is a value for each thread.
    unsafe { kernel.launch(&stream, [1, 1, 1], &params) }.unwrap();
    buffer.to_vec(&stream).unwrap()
}

fn tree<T: Copy>(values: &[T], combine: fn(T, T) -> T) -> T {
    let (earlier, later) = values.split_at(values.len() / 2);
    if earlier.is_empty() {
        later[0]
    } else {
        combine(tree(earlier, combine), tree(later, combine))
    }
}

/// Compares the block, and every division of the warp, with the documented order.
fn check<T: Pod + PartialEq + Debug>(
    kernel: &Kernel<Params<T>>,
    values: impl Iterator<Item = T>,
    combine: fn(T, T) -> T,
) {
    let values: Vec<T> = values.collect();
    let total = values.chunks(32).map(|warp| tree(warp, combine)).reduce(combine).unwrap();
    assert_eq!(run(kernel, &values, BLOCK), [total; THREADS], "{}", kernel.name());

    let divisions = (0..=5).flat_map(|a| (0..=5 - a).map(move |b| [1usize << a, 1 << b]));
    for [count, stride] in divisions {
        let result_of = |thread: usize| {
            let first = thread - thread % (count * stride) + thread % stride;
            let group: Vec<T> = (0..count).map(|member| values[first + member * stride]).collect();
            tree(&group, combine)
        };
        let expected: Vec<T> = (0..THREADS).map(result_of).collect();
        let results = run(kernel, &values, [count as u32, stride as u32]);
        assert_eq!(results, expected, "{}: {count} lanes, {stride} apart", kernel.name());
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 6,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn sums_round_in_the_documented_order(values in vec(-100.0..100.0f64, THREADS)) {
        check(&SUM_F16, values.iter().map(|&x| f16::from_f64(x)), |a, b| a + b);
        check(&SUM_F32, values.iter().map(|&x| x as f32), |a, b| a + b);
        check(&SUM_C64, values.iter().map(|&x| c64::new(x, 1.0 / x)), |a, b| a + b);
    }

    #[test]
    fn extremes_match_the_hosts(values in vec(-100.0..100.0f64, THREADS)) {
        check(&MIN_S8, values.iter().map(|&x| x as i8), i8::min);
        check(&MAX_F16, values.iter().map(|&x| f16::from_f64(x)), f16::max);
        check(&MIN_F64, values.iter().copied(), f64::min);
    }

    #[test]
    fn an_operation_need_not_commute(maps in vec(any::<[u32; 2]>(), THREADS)) {
        let maps = maps.iter().map(|&[scale, shift]| [scale | 1, shift, 1]);
        check(&COMPOSE, maps, |earlier, later| Compose.combine(earlier, later));
    }

    #[test]
    fn narrow_elements_are_added_in_the_wide_type(
        fragments in vec([-3e3..3e3f64, -3e3..3e3f64, -3e3..3e3f64], THREADS),
    ) {
        let real: Vec<_> = fragments.iter().map(|parts| parts.map(|x| x as f32).into()).collect();
        for (result, parts) in run(&ACCUMULATE_REAL, &real, BLOCK).iter().zip(&real) {
            let sum = parts.iter().map(|x| x + f16::from_f32(x).to_f32()).sum();
            prop_assert_eq!(*result, Array::splat(sum));
        }

        let to_complex = |parts: &[f64; 3]| parts.map(|x| c64::new(x, 1.0 / x)).into();
        let complex: Vec<_> = fragments.iter().map(to_complex).collect();
        let narrowed = |z: c64| c64::new((z.re as f32).into(), (z.im as f32).into());
        for (result, parts) in run(&ACCUMULATE_COMPLEX, &complex, BLOCK).iter().zip(&complex) {
            prop_assert_eq!(*result, Array::splat(parts.iter().map(|z| z + narrowed(z)).sum()));
        }
    }
}

#[test]
fn a_number_wins_over_nan() {
    let mut values = [f16::NAN; THREADS];
    assert!(run(&MAX_F16, &values, BLOCK).iter().all(|result| result.is_nan()));
    values[41] = f16::MIN;
    assert_eq!(run(&MAX_F16, &values, BLOCK), [f16::MIN; THREADS]);
}

#[test]
fn an_empty_fragment_gives_the_end_of_its_types_range() {
    fn range<T: Real>() -> [f64; 2] {
        let empty = Array::<T, U0>::ZERO;
        [fragment::reduce(Max, empty), fragment::reduce(Min, empty)].map(f64::convert_from)
    }
    for range in [range::<f16>(), range::<bf16>(), range::<e5m2>(), range::<f32>(), range::<f64>()]
    {
        assert_eq!(range, [f64::NEG_INFINITY, f64::INFINITY]);
    }
    assert_eq!(range::<e4m3>(), [-448.0, 448.0]);
    assert_eq!(range::<s4>(), [-8.0, 7.0]);
    assert_eq!(range::<u32>(), [0.0, u32::MAX.into()]);
}

#[test]
#[should_panic = "powers of two whose product is at most 32"]
fn groups_must_fit_in_a_warp() {
    Lanes::strided(8, 8);
}
