//! A seeded router, and the order into which its choices must be sorted.

use std::ops::Range;

use falchion::{Buffer, MatrixView, Routing, Stream};
use fastrand::Rng;

use super::MoeProblem;
use crate::error::Result;

#[derive(Debug)]
pub(super) struct Router {
    shape: [usize; 2],
    /// The weight of each choice, token after token.
    pub weights: Vec<f32>,
    /// The choice in each row that an expert has, and each expert's rows.
    pub sorted: Vec<usize>,
    pub rows: Vec<Range<usize>>,
    on_device: (Buffer<i64>, Buffer<f32>),
}

impl Router {
    pub fn new(problem: &MoeProblem, random: &mut Rng, stream: &Stream) -> Result<Self> {
        let (MoeProblem { size: [tokens, ..], experts, top_k, is_irregular, .. }, all) =
            (*problem, problem.experts as i64);
        let (popular, mut order) = (random.i64(1..=all), Vec::from_iter(0..all));
        let mut ids = Vec::new();
        for _ in 0..tokens {
            random.shuffle(&mut order);
            let irregular = |&id: &i64| match random.u8(..16) {
                _ if !is_irregular => id,
                0 => [-1, all, id + (1 << 32)][random.usize(..3)],
                1..=10 => id % popular,
                _ => id,
            };
            ids.extend(order[..top_k].iter().map(irregular));
        }
        let is_chosen = |id: &i64| (0..all).contains(id);
        let weights = Vec::from_iter(
            ids.iter().map(|id| if is_chosen(id) { random.f32() } else { f32::NAN }),
        );
        let mut sorted = Vec::from_iter((0..ids.len()).filter(|&choice| is_chosen(&ids[choice])));
        sorted.sort_by_key(|&choice| ids[choice]);
        let start = |expert: usize| sorted.partition_point(|&choice| ids[choice] < expert as i64);
        let rows = Vec::from_iter((0..experts).map(|expert| start(expert)..start(expert + 1)));
        let on_device = (Buffer::from_slice(stream, &ids)?, Buffer::from_slice(stream, &weights)?);
        Ok(Self { shape: [tokens, top_k], weights, sorted, rows, on_device })
    }

    pub fn routing(&self) -> Result<Routing<'_>> {
        let ([tokens, top_k], (ids, weights)) = (self.shape, &self.on_device);
        Ok(Routing::new(
            MatrixView::row_major(ids.as_slice(), tokens, top_k, top_k)?,
            MatrixView::row_major(weights.as_slice(), tokens, top_k, top_k)?,
        ))
    }

    /// The row of each choice, or `u32::MAX`.
    pub fn places(&self) -> Vec<u32> {
        let mut places = vec![u32::MAX; self.weights.len()];
        (0..).zip(&self.sorted).for_each(|(row, &choice)| places[choice] = row);
        places
    }
}
