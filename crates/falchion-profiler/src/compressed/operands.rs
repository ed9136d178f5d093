//! A problem's seeded operands on the device. Those of its batches or groups lie below each other.

use std::ops::Range;

use falchion::Buffer;
use falchion::Stream;
use falchion::numbers::ElementType::{E4m3, F32};
use falchion::packed::{PackedWeight, WeightLayout};
use fastrand::Rng;

use super::matrix::{Matrix, Placing};
use super::{Gate, Members, Problem, Weights};
use crate::error::Result;
use crate::values::{encode, random_values};

/// The side of a block that has one scale.
pub(super) const BLOCK: usize = 128;

#[derive(Debug)]
pub(super) struct Operands {
    /// Each member's rows of X, C and D.
    pub rows: Vec<Range<usize>>,
    /// The lengths of those.
    pub sizes: Buffer<u32>,
    pub x: Matrix,
    pub weight: Weight,
    /// The bytes of W, packed or with K contiguous.
    pub bytes: Vec<u8>,
    /// The scales of X, and those of W.
    pub block_scales: Option<[Matrix; 2]>,
    /// The bias, and the same in the order of the product's columns.
    pub bias: Option<[Matrix; 2]>,
    pub c: Option<Matrix>,
    pub d: Matrix,
    /// The values of X, and those of W in the order of the product's columns.
    pub values: [Matrix; 2],
}

#[derive(Debug)]
pub(super) enum Weight {
    Packed { layout: WeightLayout, bytes: Buffer<u8>, stride: usize },
    Dense(Matrix),
}

impl Operands {
    pub fn new(problem: &Problem, seed: u64, stream: &Stream) -> Result<Self> {
        let Problem { weights, size: [_, n, k], input, output, .. } = *problem;
        let (m, count) = (problem.rows(), problem.members.count());
        let (random, places) = (&mut Rng::with_seed(seed), &mut Rng::with_seed(!seed));
        let mut place =
            || if problem.is_irregular { Placing::draw(places) } else { Placing::default() };
        let plain = |element, extent, values: &[f32]| {
            Matrix::new((element, extent), Placing::default(), values, stream)
        };

        let mut of_x = random_values(input, m * k, random);
        let x = Matrix::new((input, [m, k]), place(), &of_x, stream)?;
        let packed = packed_weights(problem, random)?;
        let (weight, bytes, mut of_w) = match packed.first().map(PackedWeight::layout) {
            Some(layout) => {
                let all = Vec::from_iter(packed.iter().map(PackedWeight::as_bytes)).concat();
                let values = packed.iter().cycle().take(count).flat_map(PackedWeight::unpack);
                let stride = if packed.len() > 1 { layout.bytes() } else { 0 };
                let bytes = Buffer::from_slice(stream, &all)?;
                (Weight::Packed { layout, bytes, stride }, all, values.collect())
            }
            None => {
                let element = weights.dense_element();
                let values = random_values(element, count * n * k, random);
                let matrix = Matrix::new((element, [count * n, k]), place(), &values, stream)?;
                (Weight::Dense(matrix), encode(element, &values), values)
            }
        };
        let mut block_scales = None;
        if weights == (Weights::DenseFp8 { has_block_scales: true }) {
            let [depth, across] = [k, n].map(|side| side.div_ceil(BLOCK));
            let mut scales = |values: &mut [f32], lines, line_of: &dyn Fn(usize) -> usize| {
                let scales = Vec::from_iter((0..lines * depth).map(|_| 0.25 + random.f32()));
                for (at, value) in values.iter_mut().enumerate() {
                    *value *= scales[line_of(at / k) * depth + at % k / BLOCK];
                }
                Matrix::new((F32, [lines, depth]), place(), &scales, stream)
            };
            block_scales = Some([
                scales(&mut of_x, m, &|row| row)?,
                scales(&mut of_w, count * across, &|row| row / n * across + row % n / BLOCK)?,
            ]);
        }

        let in_columns = |values: &[f32], len: usize| match problem.gate {
            Some(Gate::Stacked) => {
                let stored = |row: usize| row / n * n + row % 2 * n / 2 + row % n / 2;
                Vec::from_iter((0..count * n).map(|row| &values[stored(row) * len..][..len]))
                    .concat()
            }
            _ => values.to_vec(),
        };
        let bias = problem.has_bias.then(|| -> Result<_> {
            let (values, extent) = (random_values(output, count * n, random), [count, n]);
            Ok([plain(output, extent, &values)?, plain(output, extent, &in_columns(&values, 1))?])
        });
        let (bias, of_d) = (bias.transpose()?, (output, [m, problem.columns()]));
        let of_c = problem.has_residual.then(|| random_values(output, m * n, random));
        let c = of_c.map(|values| Matrix::new(of_d, place(), &values, stream)).transpose()?;
        let d = Matrix::new(of_d, Placing { is_column_major: false, ..place() }, &[], stream)?;
        let exact = match weights {
            Weights::Sparse(element) | Weights::Plain(element) => [input, element],
            Weights::DenseFp8 { has_block_scales: false } => [input, E4m3],
            _ => [F32; 2],
        };
        let values = [
            plain(exact[0], [m, k], &of_x)?,
            plain(exact[1], [count * n, k], &in_columns(&of_w, k))?,
        ];
        let rows = rows_of_members(problem, random);
        let sizes =
            Buffer::from_slice(stream, &Vec::from_iter(rows.iter().map(|it| it.len() as u32)))?;
        Ok(Self { rows, sizes, x, weight, bytes, block_scales, bias, c, d, values })
    }
}

/// A weight for each member, or one for all if they cannot lie in one buffer, or none if W is a plain matrix.
fn packed_weights(problem: &Problem, random: &mut Rng) -> Result<Vec<PackedWeight>> {
    let each = (0..problem.members.count()).map(|_| problem.random_weight(random.u64(..)));
    let mut weights = each.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
    let is_apart =
        |it: &PackedWeight| it.layout().order().is_some() || it.layout() != weights[0].layout();
    if weights.iter().any(is_apart) {
        weights.truncate(1);
    }
    Ok(weights)
}

/// About a third of the groups are empty.
fn rows_of_members(problem: &Problem, random: &mut Rng) -> Vec<Range<usize>> {
    let (m, count) = (problem.size[0], problem.members.count());
    let mut ends = match problem.members {
        Members::Groups(_) => {
            let end = |_| {
                [random.usize(..=m), random.usize(..=m), m * random.usize(..2)][random.usize(..3)]
            };
            Vec::from_iter((1..count).map(end).chain([0, m]))
        }
        _ => Vec::from_iter((0..=count).map(|member| member * m)),
    };
    ends.sort_unstable();
    ends.windows(2).map(|pair| pair[0]..pair[1]).collect()
}
