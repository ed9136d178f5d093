//! Triangles on each entry of the catalogue, with each way to cut K.

use falchion::gemm::{Features, GemmKernel, Problem, Structure};
use falchion::numbers::c64;
use falchion::{Error, Side, Split, Triangle, kernels};
use falchion_test_support::{device, one_variant_each};

use super::stored::{NAN, Placed, Random};

/// Calls `test` with each kernel of this `half` of the entries, a side of more than one of its patches, and a split.
fn for_each_kernel(
    half: usize,
    test: impl Fn(&GemmKernel, usize, Split, &mut Random) -> Result<(), Error>,
) {
    let takes = |kernel: &&GemmKernel| {
        let it = kernel.description();
        it.supports.contains(Features::TRIANGLES)
            && it.layouts.is_some()
            && it.inputs[0] == it.inputs[1]
    };
    let all = one_variant_each(kernels::catalogue().filter(takes), |it| it.description().entry);
    let (mut random, mut with_split) = (Random::new(half as u64), 0);
    for kernel in all.into_iter().skip(half).step_by(2).filter(|it| it.check(&device()).is_ok()) {
        let patch = kernel.description().tile.mn() * kernel.description().cluster;
        let side = patch.row.max(patch.column).min(256) as usize + 1 + random.below(70);
        let splits = [
            Split::None,
            Split::Serial(2),
            Split::Parallel(3),
            Split::Stream,
            Split::Cluster(2),
            Split::Cluster(3),
        ];
        let split = random.pick(&splits);
        match test(kernel, side, split, &mut random) {
            Err(Error::Unsuited { .. }) => test(kernel, side, Split::None, &mut random).unwrap(),
            outcome => with_split += outcome.map(|()| usize::from(split != Split::None)).unwrap(),
        }
    }
    assert!(with_split > 5);
}

#[test]
fn a_triangle_of_d() {
    for_each_kernel(0, triangle_of_d);
}

#[test]
fn a_triangle_of_d_on_the_other_kernels() {
    for_each_kernel(1, triangle_of_d);
}

/// Only every eighth term is not 0, which keeps the sums exact in any type and the check quick.
fn triangle_of_d(
    kernel: &GemmKernel,
    n: usize,
    split: Split,
    random: &mut Random,
) -> Result<(), Error> {
    let (it, stream) = (kernel.description(), &device().new_stream()?);
    let (triangle, beta, k) = (
        random.pick(&[Triangle::Lower, Triangle::Upper]),
        random.below(2) as f64,
        it.tile.k as usize + 8,
    );
    let term = |random: &mut Random, at: usize| {
        if at % 8 == 7 { random.small(it.inputs[0]) } else { c64::ZERO }
    };
    let a =
        Placed::new(it.inputs[0], [1, n, k], (random, stream), |random, [.., l]| term(random, l));
    let b =
        Placed::new(it.inputs[1], [1, k, n], (random, stream), |random, [_, l, _]| term(random, l));
    let c = Placed::new(it.output, [1, n, n], (random, stream), |random, [_, i, j]| {
        if triangle.contains(i, j) { random.small(it.output) } else { NAN }
    });
    // SAFETY: each matrix has a buffer of its own, which only this stream uses.
    let problem = unsafe { Problem::from_raw([a.raw(), b.raw()], None, c.raw(), 1) };
    kernel.run(
        problem.triangle(triangle).beta(beta).conjugate(false, true).math(it.math).split(split),
        stream,
    )?;
    c.check(stream, &format!("{} {triangle:?} {n} {split:?}", it.name), |at @ [_, i, j]| {
        let sum =
            || (7..k).step_by(8).map(|l| a.get([0, i, l]) * b.get([0, l, j]).conj()).sum::<c64>();
        triangle.contains(i, j).then(|| sum() + beta * c.get(at))
    });
    Ok(())
}

#[test]
fn a_triangular_factor() {
    for_each_kernel(0, |kernel, order, split, random| {
        let (it, stream) = (kernel.description(), &device().new_stream()?);
        if it.inputs[0].bits() < 16 {
            return Ok(());
        }
        let (triangle, side) = (
            random.pick(&[Triangle::Lower, Triangle::Upper]),
            random.pick(&[Side::Left, Side::Right]),
        );
        let shape = if side == Side::Left { [1, order, 9] } else { [1, 9, order] };
        let square =
            Placed::new(it.inputs[0], [1, order, order], (random, stream), |random, [_, i, j]| {
                if triangle.contains(i, j) { random.small(it.inputs[0]) } else { NAN }
            });
        let [other, d] = [it.inputs[0], it.output].map(|element| {
            Placed::new(element, shape, (random, stream), |random, _| random.small(element))
        });
        let inputs = if side == Side::Left {
            [square.raw(), other.raw()]
        } else {
            [other.raw(), square.raw()]
        };
        // SAFETY: each matrix has a buffer of its own, which only this stream uses.
        let problem = unsafe { Problem::from_raw(inputs, None, d.raw(), 1) };
        kernel.run(
            problem.structured(side, Structure::Triangular(triangle)).math(it.math).split(split),
            stream,
        )?;
        let whole = |i, j| if triangle.contains(i, j) { square.get([0, i, j]) } else { c64::ZERO };
        d.check(
            stream,
            &format!("{} {side:?} {triangle:?} {order} {split:?}", it.name),
            |[_, i, j]| {
                let term = |l| {
                    if side == Side::Left {
                        whole(i, l) * other.get([0, l, j])
                    } else {
                        other.get([0, i, l]) * whole(l, j)
                    }
                };
                Some((0..order).map(term).sum())
            },
        );
        Ok(())
    });
}
