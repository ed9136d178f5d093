//! Checking and launching a sort, and the sum that undoes it.

use falchion_arch::short::THREADS;
use falchion_core::Stored;
use falchion_runtime::{Error, MatrixView, MatrixViewMut, Result, Slice, SliceMut, Stream};

use crate::choices::Choices;
use crate::combine::{self, COMBINE};
use crate::routing::{Routing, float_type};
use crate::sort::{self, COUNTERS, SORT};
use crate::walk::Walk;

/// The limit on the experts of a [`Sort`].
pub const MAX_EXPERTS: usize = COUNTERS as usize - 1;

/// The limit on the tokens, on each one's choices, and on those of all together.
pub const MAX_CHOICES: usize = 1 << 30;

/// The most blocks of a sort. Each reads the counts of all.
const MOST_BLOCKS: u32 = 128;

const VECTOR_BYTES: usize = 16;

/// A stable sort of a router's choices by their experts, which gives each choice a *row*.
#[doc(alias = "moe_align_block_size")]
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing is sorted until `run`"]
pub struct Sort<'a> {
    routing: Routing<'a>,
    choices: Choices,
    experts: u32,
    len: u32,
    /// The choices that each block takes.
    run: u32,
}

/// What a [`Sort`] has left in device memory.
#[derive(Clone, Copy, Debug)]
pub struct Sorted<'a> {
    sort: Sort<'a>,
    memory: Slice<'a, u32>,
}

/// The arrays in a sort's memory, in their order.
#[derive(Clone, Copy)]
enum Part {
    Weights,
    Tokens,
    Places,
    Sizes,
    Counts,
}

impl<'a> Sort<'a> {
    /// The sort of the choices of `routing` among so many `experts`.
    pub fn new(routing: Routing<'a>, experts: usize) -> Result<Self> {
        let shape @ [tokens, top_k] = routing.shape();
        let len = tokens.saturating_mul(top_k);
        if experts > MAX_EXPERTS {
            return Err(Error::InvalidView(format!(
                "{experts} experts are too many: the limit is {MAX_EXPERTS}"
            )));
        }
        if len.max(tokens).max(top_k) > MAX_CHOICES {
            return Err(Error::InvalidView(format!(
                "ids of shape {shape:?} are too many: the limit is {MAX_CHOICES}"
            )));
        }
        let run = (len as u32).div_ceil(MOST_BLOCKS).max(1).next_multiple_of(THREADS);
        Ok(Self {
            routing,
            choices: routing.checked()?,
            experts: experts as u32,
            len: len as u32,
            run,
        })
    }

    /// The memory that the sort takes, in words.
    pub fn words(&self) -> usize {
        self.range(Part::Counts).end
    }

    /// Queues the sort on `stream`, without waiting. `memory` has at least [`words`](Self::words), and may hold anything.
    pub fn run(self, mut memory: SliceMut<'a, u32>, stream: &Stream) -> Result<Sorted<'a>> {
        let (has, needs) = (memory.len(), self.words());
        if has < needs {
            return Err(Error::InvalidView(format!(
                "the sort needs {needs} words of memory, but has {has}"
            )));
        }
        self.routing.claim(stream)?;
        let (Self { choices, len, run, experts, .. }, start) =
            (self, memory.device_ptr_mut(stream)?);
        let [weights, tokens, places, sizes, counts] =
            [Part::Weights, Part::Tokens, Part::Places, Part::Sizes, Part::Counts]
                .map(|part| start.wrapping_add(self.range(part).start));
        let launches: &[_] =
            if self.blocks() == 1 { &[[true, true]] } else { &[[true, false], [false, true]] };
        for &passes in launches {
            let weights = weights.cast();
            let params = sort::Params {
                choices,
                len,
                run,
                experts,
                passes,
                counts,
                sizes,
                places,
                tokens,
                weights,
            };
            // SAFETY: the choices are borrowed and checked, and all memory was just claimed for the stream.
            unsafe { SORT.launch(stream, [self.blocks(), 1, 1], &params) }?;
        }
        Ok(Sorted { sort: self, memory: memory.into_slice() })
    }

    fn blocks(&self) -> u32 {
        self.len.div_ceil(self.run).max(1)
    }

    fn range(&self, part: Part) -> std::ops::Range<usize> {
        let lens = [self.len, self.len, self.len, self.experts, self.blocks() * (self.experts + 1)]
            .map(|it| it as usize);
        let start = lens[..part as usize].iter().sum();
        start..start + lens[part as usize]
    }
}

impl<'a> Sorted<'a> {
    /// The number of each expert's rows, as a grouped product takes them.
    pub fn sizes(&self) -> Slice<'a, u32> {
        self.part(Part::Sizes)
    }

    /// The token of each row. There is a row for every choice, and those after the last expert's have `u32::MAX`.
    pub fn tokens(&self) -> Slice<'a, u32> {
        self.part(Part::Tokens)
    }

    /// The weight of each row.
    pub fn weights(&self) -> Slice<'a, f32> {
        self.part(Part::Weights).cast()
    }

    /// The row of each choice, token after token. That is `u32::MAX` for a choice of no expert.
    pub fn places(&self) -> Slice<'a, u32> {
        self.part(Part::Places)
    }

    /// Makes each token's row of `result` the sum of its choices' `rows`, times their weights if it `is_weighted`.
    ///
    /// The sum is in `f32`, and is rounded once. `T` is `f16`, `bf16` or `f32`. The rows are padded to multiples of 16
    /// bytes, the last one too, as those of a `DeviceMatrix` are.
    pub fn combine<T: Stored>(
        &self,
        rows: MatrixView<'_, T>,
        is_weighted: bool,
        mut result: MatrixViewMut<'_, T>,
        stream: &Stream,
    ) -> Result<()> {
        let (Sort { routing, choices, len, .. }, element) =
            (self.sort, float_type("the experts' rows", T::ELEMENT)?);
        let (view, [tokens, _], columns) = (result.view(), routing.shape(), rows.columns());
        let (has, needs) =
            ([rows.rows(), view.rows(), view.columns()], [len as usize, tokens, columns]);
        if has != needs || columns > MAX_CHOICES {
            let cause = format!(
                "the rows, the tokens and the result's columns are {has:?}, but must be {needs:?}"
            );
            return Err(Error::InvalidView(cause));
        }
        if tokens == 0 || columns == 0 {
            return Ok(());
        }
        let [per_vector, vectors] =
            [VECTOR_BYTES / size_of::<T>(), (columns * size_of::<T>()).div_ceil(VECTOR_BYTES)];
        let is_aligned = |it: MatrixView<'_, T>| {
            let has_whole_stride = it.row_stride().is_multiple_of(per_vector);
            it.column_stride() == 1
                && has_whole_stride
                && it.address().is_multiple_of(VECTOR_BYTES as u64)
        };
        let is_padded = rows.rest().len() >= rows.bytes().len().next_multiple_of(VECTOR_BYTES);
        if len > 0 && !(is_aligned(rows) && is_padded) {
            return Err(Error::InvalidView(format!(
                "the experts' rows must be padded to {VECTOR_BYTES} bytes"
            )));
        }
        let has_vectors = is_aligned(view) && columns.is_multiple_of(per_vector);
        let (strides, walk) =
            ([view.row_stride(), view.column_stride()], Walk::new(tokens as u32, vectors as u32));
        routing.claim(stream)?;
        let params = combine::Params {
            walk,
            columns: columns as u32,
            element,
            choices,
            is_weighted,
            places: self.places().device_ptr(stream)?,
            rows: rows.device_ptr(stream)?.cast(),
            row_stride: rows.row_stride() / per_vector,
            result: result.device_ptr_mut(stream)?.addr(),
            strides,
            has_vectors,
        };
        // SAFETY: the sort has written the places, and all memory is borrowed, checked and claimed.
        unsafe { COMBINE.launch(stream, walk.grid(), &params) }
    }

    fn part(&self, part: Part) -> Slice<'a, u32> {
        self.memory.range(self.sort.range(part)).expect("the memory has all parts")
    }
}
