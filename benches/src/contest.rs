//! One row of the suite, set up for Falchion and cuBLASLt to take turns on.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytemuck::Pod;
use cudarc::driver::result::memcpy_dtod_async;
use falchion::layout::Matrix;
use falchion::numbers::{Element, ElementType};
use falchion::{Buffer, MatrixView, MatrixViewMut, Stream};
use falchion_reference::fill::Pattern;
use falchion_reference::{Accumulator, Ties};

use crate::cublas::Peer;
use crate::graph::Graph;
use crate::suite::{Epilogue, Row};
use crate::vectors::Vectors;

/// Calls rotate through at least this much input, so that L2 does not hold it.
const ROTATION_BYTES: usize = 200_000_000;
/// A graph has at least this many calls, so that its own launch counts for little.
const LEAST_CALLS: usize = 8;
/// How long cuBLASLt's choices take turns to find the best. The card's clock swings with its power
/// draw, and a short trial picks whichever ran while it was high.
const TRIAL: Duration = Duration::from_secs(3);

/// cuBLASLt's GELU uses the approximate tanh, and its residual and SwiGLU start from a rounded A·B.
const PEER_TOLERANCES: [(Epilogue, f64); 3] = [
    (Epilogue::BiasGelu, 1.0 / 2048.0),
    (Epilogue::Residual, 1.0 / 128.0),
    (Epilogue::SwiGlu, 1.0 / 64.0),
];

/// A, B and D of one call.
pub type Operands<'a, T, D> = (MatrixView<'a, T>, MatrixView<'a, T>, MatrixViewMut<'a, D>);

type Set<T, D> = (Buffer<T>, Buffer<T>, Buffer<D>);

/// The verified graphs of both sides, and the memory that they share.
pub struct Contest<'a, T, D> {
    stream: &'a Stream,
    row: Row,
    sets: Vec<Set<T, D>>,
    vectors: Vectors<D>,
    peer: Peer,
    /// cuBLASLt's first.
    graphs: Vec<Graph>,
    random: fastrand::Rng,
}

impl<'a, T: Element + Pod, D: Element + Pod> Contest<'a, T, D> {
    /// Makes random normal inputs, and finds the best of cuBLASLt's choices.
    pub fn new(stream: &'a Stream, row: Row) -> Result<Self> {
        let [m, n, k] = row.size;
        let deviation = if T::TYPE == ElementType::S8 { 32.0 } else { 1.0 };
        let normal = Pattern::Gaussian { mean: 0.0, deviation, scale: None };
        let set = |index: u64| {
            let random =
                |len, seed| anyhow::Ok(Buffer::from_slice(stream, &normal.matrix(1, len, seed)?)?);
            Ok((
                random(row.batches * m * k, 2 * index)?,
                random(row.batches * k * n, 2 * index + 1)?,
                Buffer::zeros(stream, row.batches * m * row.columns())?,
            ))
        };
        let count = ROTATION_BYTES.div_ceil(row.batches * (m + n) * k * size_of::<T>());
        let sets = (0..count as u64).map(set).collect::<Result<_>>()?;
        let vectors = Vectors::new(stream, &row)?;
        let mut contest = Self {
            stream,
            row,
            sets,
            peer: Peer::new(stream, &row, &vectors)?,
            vectors,
            graphs: Vec::new(),
            random: fastrand::Rng::with_seed(0),
        };
        contest.enter_peer()?;
        Ok(contest)
    }

    /// Adds a contestant, once its result has passed the reference's bound in every element.
    pub fn enter(
        &mut self,
        mut gemm: impl FnMut(Operands<'_, T, D>, &Vectors<D>) -> Result<()>,
    ) -> Result<()> {
        let mut gemm =
            |_: &mut Peer, operands: Operands<'_, T, D>, vectors: &_| gemm(operands, vectors);
        self.verify(&mut gemm, "Falchion", None)?;
        let graph = self.capture(LEAST_CALLS, gemm)?;
        self.graphs.push(graph);
        Ok(())
    }

    /// The bandwidth of the kernel that follows cuBLASLt in a `swiglu` row, as a share of a copy's.
    pub fn gate_bandwidth(&mut self) -> Result<f64> {
        let (stream, bytes) = (self.stream, 3 * self.sets[0].2.len() * size_of::<D>() / 2);
        let gate = self.capture(LEAST_CALLS, |peer, (_, _, mut d), _| {
            // SAFETY: this is the row's D, which lives as long as the graph.
            unsafe { peer.gate(d.device_ptr_mut(stream)?.cast(), stream) }
        })?;
        let mut halves = Buffer::<u8>::zeros(stream, 2 * bytes)?;
        let (from, raw) = (halves.as_mut_slice().device_ptr_mut(stream)? as u64, stream.as_raw());
        // SAFETY: both halves outlive the graph's replays.
        let copy =
            |_| Ok(unsafe { memcpy_dtod_async(from + bytes as u64, from, bytes, raw.cast()) }?);
        Ok(self.time(&Graph::capture(stream, LEAST_CALLS, copy)?)? / self.time(&gate)?)
    }

    /// Times everyone once, in a new random order. Returns the seconds of one call, cuBLASLt's first.
    pub fn round(&mut self) -> Result<Vec<f64>> {
        let mut order: Vec<usize> = (0..self.graphs.len()).collect();
        self.random.shuffle(&mut order);
        let mut times = vec![0.0; order.len()];
        for index in order {
            times[index] = self.time(&self.graphs[index])?;
        }
        Ok(times)
    }

    fn enter_peer(&mut self) -> Result<()> {
        let stream = self.stream;
        let by = |choice| {
            move |peer: &mut Peer, (a, b, mut d): Operands<'_, T, D>, _: &Vectors<D>| {
                let inputs = [a.device_ptr(stream)?.cast(), b.device_ptr(stream)?.cast()];
                // SAFETY: these are the row's matrices, which live as long as the graph.
                unsafe { peer.run(choice, inputs, d.device_ptr_mut(stream)?.cast(), stream) }
            }
        };
        for choice in 0..self.peer.choices() {
            let graph = self.capture(LEAST_CALLS, by(choice))?;
            self.graphs.push(graph);
        }
        let (start, mut totals) = (Instant::now(), vec![0.0; self.graphs.len()]);
        while start.elapsed() < TRIAL {
            totals.iter_mut().zip(self.round()?).for_each(|(total, time)| *total += time);
        }
        let best = (0..totals.len()).min_by(|&x, &y| totals[x].total_cmp(&totals[y]));
        let best = best.unwrap_or_default();
        self.graphs = vec![self.graphs.swap_remove(best)];
        let tolerance = PEER_TOLERANCES.iter().find(|it| it.0 == self.row.epilogue);
        self.verify(by(best), "cuBLASLt", tolerance.map(|it| it.1))
    }

    /// A graph of at least this many `calls`, which goes through all sets equally often.
    fn capture(
        &mut self,
        calls: usize,
        mut gemm: impl FnMut(&mut Peer, Operands<'_, T, D>, &Vectors<D>) -> Result<()>,
    ) -> Result<Graph> {
        let count = self.sets.len();
        let mut call = |index| {
            let operands = operands(&self.row, &mut self.sets[index % count])?;
            gemm(&mut self.peer, operands, &self.vectors)
        };
        // A kernel is loaded on its first use, which is kept out of the graph.
        call(0)?;
        Graph::capture(self.stream, calls.next_multiple_of(count), call)
    }

    /// Replays a call on each set, over known outputs, and checks every one.
    fn verify(
        &mut self,
        gemm: impl FnMut(&mut Peer, Operands<'_, T, D>, &Vectors<D>) -> Result<()>,
        who: &str,
        tolerance: Option<f64>,
    ) -> Result<()> {
        let (graph, len) = (self.capture(1, gemm)?, self.sets[0].2.len());
        let is_residual = self.row.epilogue == Epilogue::Residual;
        let before = match is_residual {
            true => {
                Pattern::Gaussian { mean: 0.0, deviation: 8.0, scale: None }.matrix(1, len, 0)?
            }
            false => vec![D::default(); len],
        };
        for (_, _, d) in &mut self.sets {
            d.as_mut_slice().copy_from(self.stream, &before)?;
        }
        // SAFETY: the graph uses only memory that `self` holds, and each check waits for it.
        unsafe { graph.launch(self.stream) }?;
        let (by, c) = (self.row.strides(), Buffer::from_slice(self.stream, &before)?);
        for set in &mut self.sets {
            let (a, b, d) = operands(&self.row, set)?;
            let (m, n) = (a.rows(), self.row.columns());
            let mut reference = (self.vectors.expect(falchion_reference::Gemm::new(a, b)))
                .batches(self.row.batches, [by.a, by.b, by.c, by.d]);
            if let Some(tolerance) = tolerance {
                reference = reference.activation_tolerance(tolerance);
            }
            if is_residual {
                let c = MatrixView::row_major(c.as_slice(), m, n, n)?;
                reference = reference.add(1.0, c);
            }
            let reference = match self.row.element {
                ElementType::Tf32 => reference.round_to_tf32(Ties::ToEven),
                ElementType::E4m3 => reference.accumulator(Accumulator::PromotedFp8),
                _ => reference,
            };
            let verdict = reference.check(self.stream, d.view())?;
            ensure!(verdict.passed(), "{who} is wrong on {}: {verdict}", self.row);
        }
        Ok(())
    }

    fn time(&self, graph: &Graph) -> Result<f64> {
        // SAFETY: graphs use only the sets and the peer's workspace, which `self` holds.
        unsafe { graph.time(self.stream) }
    }
}

fn operands<'a, T: Pod, D: Pod>(
    row: &Row,
    (a, b, d): &'a mut Set<T, D>,
) -> Result<Operands<'a, T, D>> {
    let ([m, n, k], [order_a, order_b]) = (row.size, row.orders());
    let packed = |buffer: &'a Buffer<T>, order, rows, columns| match order {
        Matrix::RowMajor => MatrixView::row_major(buffer.as_slice(), rows, columns, columns),
        Matrix::ColumnMajor => MatrixView::column_major(buffer.as_slice(), rows, columns, rows),
    };
    let d = MatrixViewMut::row_major(d.as_mut_slice(), m, row.columns(), row.columns())?;
    Ok((packed(a, order_a, m, k)?, packed(b, order_b, k, n)?, d))
}
