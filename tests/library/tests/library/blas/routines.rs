//! Every routine against its definition, on random problems whose sums are exact.

use falchion::numbers::{Stored, c32, c64};
use falchion::{Arch, BlasStrides, Buffer, Handle, Side, Triangle, bf16};
use falchion_test_support::{device, is_gpu_run};

use super::stored::{NAN, Placed, Random};

/// What a test draws beside its matrices.
#[derive(Debug)]
struct Case {
    sizes: [usize; 3],
    triangle: Triangle,
    is_hermitian: bool,
    is_conjugated: bool,
    scalars: [c64; 2],
}

fn for_random_cases<T: Stored>(seed: u64, test: impl Fn(&Handle, &mut Random, Case)) {
    let (newest, mut random) = (Handle::new(&device()).unwrap(), Random::new(seed));
    let handles = [
        newest.clone(),
        newest.clone(),
        newest.clone().up_to(Arch::Sm80),
        newest.up_to(Arch::Sm75),
    ];
    for number in 0..if is_gpu_run() { 60 } else { 24 } {
        let most = if T::ELEMENT.bits() == 16 { 25 } else { random.pick(&[6, 40, 140]) };
        let mut scalar = || random.small(T::ELEMENT) + random.small(T::ELEMENT);
        let scalars = [scalar(), scalar()];
        let case = Case {
            sizes: [random.pick(&[1, 1, 3]), random.below(most), random.below(most)],
            triangle: random.pick(&[Triangle::Lower, Triangle::Upper]),
            is_hermitian: random.flip(),
            is_conjugated: random.flip(),
            scalars,
        };
        test(&handles[number % 4], &mut random, case);
    }
}

fn conjugated(value: c64, is_conjugated: bool) -> c64 {
    if is_conjugated { value.conj() } else { value }
}

/// `scalar` times what `value` gives, which is not called if that is 0.
fn times(scalar: c64, value: impl Fn() -> c64) -> c64 {
    if scalar == c64::ZERO { scalar } else { scalar * value() }
}

fn rank_updates<T: Stored>() {
    for_random_cases::<T>(1, |handle, random, case| {
        let Case {
            sizes: [batches, n, k],
            triangle,
            is_hermitian,
            is_conjugated,
            scalars: [mut alpha, mut beta],
        } = case;
        let (stream, has_b, is_mirrored) =
            (&handle.device().new_stream().unwrap(), random.flip(), random.below(4) == 0);
        let has_real_diagonal = is_hermitian && T::ELEMENT.is_complex();
        if is_hermitian {
            (alpha.im, beta.im) = (if has_b { alpha.im } else { 0.0 }, 0.0);
        }
        let [a, b] = [0; 2].map(|_| {
            Placed::new(T::ELEMENT, [batches, n, k], (random, stream), |it, _| {
                if alpha == c64::ZERO { NAN } else { it.small(T::ELEMENT) }
            })
        });
        let c = Placed::new(T::ELEMENT, [batches, n, n], (random, stream), |random, [_, i, j]| {
            match random.small(T::ELEMENT) {
                _ if beta == c64::ZERO || !triangle.contains(i, j) => NAN,
                value if i == j && has_real_diagonal => c64::new(value.re, f64::NAN),
                value => value,
            }
        });
        let call = match (has_b, is_hermitian) {
            (false, false) => handle.syrk::<T, T>(triangle, a.view(), c.view_mut()),
            (false, true) => handle.herk(triangle, a.view(), c.view_mut()),
            (true, false) => handle.syr2k(triangle, a.view(), b.view(), c.view_mut()),
            (true, true) => handle.her2k(triangle, a.view(), b.view(), c.view_mut()),
        };
        let call = call
            .alpha(alpha)
            .beta(beta)
            .conjugate(is_conjugated)
            .batched(batches, BlasStrides { a: a.stride, b: b.stride, c: c.stride });
        let mut call = if is_mirrored { call.mirrored() } else { call };
        let mut workspace =
            Buffer::from_slice(stream, &vec![0xFF; call.workspace_bytes().unwrap()]).unwrap();
        call.workspace(workspace.as_mut_slice()).run(stream).unwrap();

        let element = |batch, i, j| {
            let dot = |x: &Placed, y: &Placed| {
                let term = |l| {
                    conjugated(x.get([batch, i, l]), is_conjugated)
                        * conjugated(y.get([batch, j, l]), is_conjugated != is_hermitian)
                };
                (0..k).map(term).sum::<c64>()
            };
            let real =
                |value: c64| if i == j && has_real_diagonal { value.re.into() } else { value };
            let product = || {
                if has_b {
                    alpha * dot(&a, &b) + conjugated(alpha, is_hermitian) * dot(&b, &a)
                } else {
                    alpha * dot(&a, &a)
                }
            };
            real(
                if alpha == c64::ZERO { alpha } else { product() }
                    + times(beta, || real(c.get([batch, i, j]))),
            )
        };
        let is_idle = beta == c64::ONE && (alpha == c64::ZERO || k == 0) && !is_mirrored;
        c.check(stream, &format!("{case:?}, with B: {has_b}"), |[batch, i, j]| {
            match triangle.contains(i, j) {
                _ if is_idle => None,
                true => Some(element(batch, i, j)),
                false => is_mirrored.then(|| conjugated(element(batch, j, i), is_hermitian)),
            }
        });
    });
}

fn structured_factors<T: Stored>() {
    for_random_cases::<T>(2, |handle, random, case| {
        let Case {
            sizes: [batches, m, n],
            triangle,
            is_hermitian,
            is_conjugated,
            scalars: [alpha, beta],
        } = case;
        let (stream, side, is_triangular) = (
            &handle.device().new_stream().unwrap(),
            random.pick(&[Side::Left, Side::Right]),
            random.flip(),
        );
        let (is_unit, is_in_place, shared) =
            (is_triangular && random.flip(), is_triangular && random.flip(), random.below(2));
        let (order, beta) =
            (if side == Side::Left { m } else { n }, if is_triangular { c64::ZERO } else { beta });
        let a = Placed::new(
            T::ELEMENT,
            [batches, order, order],
            (random, stream),
            |random, [_, i, j]| match random.small(T::ELEMENT) {
                _ if alpha == c64::ZERO || !triangle.contains(i, j) || i == j && is_unit => NAN,
                value if i == j && is_hermitian && !is_triangular => c64::new(value.re, f64::NAN),
                value => value,
            },
        );
        let [b, c] = [alpha, beta].map(|scalar| {
            Placed::new(T::ELEMENT, [batches, m, n], (random, stream), |it, _| {
                if scalar == c64::ZERO { NAN } else { it.small(T::ELEMENT) }
            })
        });
        let call = match (is_triangular, is_hermitian) {
            _ if is_in_place => handle.trmm::<T>(side, triangle, a.view(), b.view_mut()),
            (true, _) => handle.trmm_into(side, triangle, a.view(), b.view(), c.view_mut()),
            (false, false) => handle.symm(side, triangle, a.view(), b.view(), c.view_mut()),
            (false, true) => handle.hemm(side, triangle, a.view(), b.view(), c.view_mut()),
        };
        let call = call.alpha(alpha).beta(beta).conjugate(is_conjugated).unit_diagonal(is_unit);
        call.batched(batches, BlasStrides { a: a.stride * shared, b: b.stride, c: c.stride })
            .run(stream)
            .unwrap();

        let whole = |batch: usize, i, j| {
            let stored = |i, j| conjugated(a.get([batch * shared, i, j]), is_conjugated);
            match (i == j, triangle.contains(i, j)) {
                (true, _) if is_unit => c64::ONE,
                (true, _) if is_hermitian && !is_triangular => stored(i, j).re.into(),
                (_, true) => stored(i, j),
                _ if is_triangular => c64::ZERO,
                _ => conjugated(stored(j, i), is_hermitian),
            }
        };
        let case = format!(
            "{case:?} {side:?}, triangular: {is_triangular}, unit: {is_unit}, in place: {is_in_place}"
        );
        if is_in_place { &b } else { &c }.check(stream, &case, |at @ [batch, i, j]| {
            let term = |l| {
                if side == Side::Left {
                    whole(batch, i, l) * b.get([batch, l, j])
                } else {
                    b.get([batch, i, l]) * whole(batch, l, j)
                }
            };
            Some(times(alpha, || (0..order).map(term).sum()) + times(beta, || c.get(at)))
        });
    });
}

fn biases<T: Stored + falchion::numbers::Element>() {
    for_random_cases::<T>(3, |handle, random, case| {
        let (Case { sizes: [_, m, n], scalars: [alpha, beta], is_conjugated, .. }, k) =
            (&case, random.below(40));
        let stream = &handle.device().new_stream().unwrap();
        let [a, b, d] = [[1, *m, k], [1, k, *n], [1, *m, *n]].map(|shape| {
            Placed::new(T::ELEMENT, shape, (random, stream), |it, _| it.small(T::ELEMENT))
        });
        let values = Vec::from_iter((0..*n).map(|_| random.small(T::ELEMENT) * 1025.0));
        let mut bias = vec![T::zeroed(); *n];
        let bytes = bytemuck::cast_slice_mut(&mut bias);
        for (value, bytes) in values.iter().zip(bytes.chunks_mut(size_of::<T>())) {
            T::ELEMENT.encode(*value, falchion::numbers::Saturation::Overflow, bytes);
        }
        let bias = Buffer::from_slice(stream, &bias).unwrap();
        let call = handle
            .gemm::<T, T, T>(a.view(), b.view(), d.view_mut())
            .conjugate(*is_conjugated, false);
        call.alpha(*alpha).beta(*beta).bias(&bias).run(stream).unwrap();
        d.check(stream, &format!("{case:?}"), |at @ [_, i, j]| {
            let sum: c64 = (0..k)
                .map(|l| conjugated(a.get([0, i, l]), *is_conjugated) * b.get([0, l, j]))
                .sum();
            Some(alpha * sum + beta * d.get(at) + values[j])
        });
    });
}

macro_rules! for_types {
    ($($module:ident: $type:ident [$($test:ident),*];)*) => {$(
        mod $module {$(
            #[test]
            fn $test() {
                #[allow(unused_imports)]
                use super::{bf16, c32, c64};
                super::$test::<$type>();
            }
        )*}
    )*};
}

for_types! {
    single: f32 [rank_updates, structured_factors];
    double: f64 [rank_updates, structured_factors, biases];
    complex: c32 [rank_updates, structured_factors, biases];
    double_complex: c64 [rank_updates, structured_factors, biases];
    brain_float: bf16 [rank_updates, structured_factors];
}
