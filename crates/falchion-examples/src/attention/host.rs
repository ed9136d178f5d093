//! Checking a problem, and launching the kernel for its head size.

use std::f32::consts::LOG2_E;

use falchion::arch::Kernel;
use falchion::runtime::{Error, Result, Slice, SliceMut};
use falchion::threadblock::specialized::{TileSource, TileTarget};
use falchion::{MatrixView, MatrixViewMut, Stream, bf16};

use super::TILE;
use super::kernel::{ATTENTION_64, ATTENTION_128, Attention};
use super::schedule::Schedule;

/// The most queries in all heads and batches together.
const MAX_QUERIES: usize = 1 << 30;

/// The extents of Q, K, V and O, from the outermost to the contiguous one.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The sequences.
    pub batches: usize,
    /// The heads of each sequence.
    pub heads: usize,
    /// The tokens of each sequence.
    pub length: usize,
    /// The elements of one query, key or value: 64 or 128.
    pub head_size: usize,
}

/// Queues O = softmax(Q·Kᵀ/√`head_size`)·V with a causal mask, for each head of each batch.
///
/// All four tensors are packed, and start at a multiple of 16 bytes. Accumulators are in `f32`, and the weights
/// are rounded to `bf16`. The inputs must be finite, and scores below 10⁸ in magnitude.
pub fn attention(
    stream: &Stream,
    shape: Shape,
    q: Slice<'_, bf16>,
    k: Slice<'_, bf16>,
    v: Slice<'_, bf16>,
    o: SliceMut<'_, bf16>,
) -> Result<()> {
    match shape.head_size {
        64 => launch(&ATTENTION_64, stream, shape, [q, k, v], o),
        128 => launch(&ATTENTION_128, stream, shape, [q, k, v], o),
        size => Err(Error::InvalidView(format!("the head size is {size}, but must be 64 or 128"))),
    }
}

fn launch<const HEAD: usize>(
    kernel: &Kernel<Attention<HEAD>>,
    stream: &Stream,
    shape: Shape,
    [q, k, v]: [Slice<'_, bf16>; 3],
    o: SliceMut<'_, bf16>,
) -> Result<()> {
    let heads = shape.batches.saturating_mul(shape.heads);
    let queries = heads.saturating_mul(shape.length);
    if queries > MAX_QUERIES {
        return Err(Error::InvalidView(format!("{shape:?} has more than {MAX_QUERIES} queries")));
    }
    for (name, tensor) in [("Q", q), ("K", k), ("V", v), ("O", o.as_slice())] {
        let (has, needs) = (tensor.len(), queries * HEAD);
        if has != needs {
            let flaw = format!("{name} has {has} elements, but {shape:?} needs {needs}");
            return Err(Error::InvalidView(flaw));
        }
    }
    let resident_blocks = kernel.resident_clusters(stream.device())?;
    if queries == 0 {
        return Ok(());
    }

    let rows = |tensor| MatrixView::row_major(tensor, queries, HEAD, HEAD);
    let schedule = Schedule { heads: heads as u32, tiles: shape.length.div_ceil(TILE) as u32 };
    let params = Attention {
        q: TileSource::new(stream, "Q", rows(q)?, heads)?,
        k: TileSource::new(stream, "K", rows(k)?, heads)?,
        v: TileSource::new(stream, "V", rows(v)?, heads)?,
        o: TileTarget::new(stream, "O", MatrixViewMut::row_major(o, queries, HEAD, HEAD)?, heads)?,
        schedule,
        scale: LOG2_E / (HEAD as f32).sqrt(),
    };
    // SAFETY: the kernel reaches global memory only through maps that were just made for this stream.
    unsafe { kernel.launch(stream, [schedule.pairs().min(resident_blocks), 1, 1], &params) }
}
