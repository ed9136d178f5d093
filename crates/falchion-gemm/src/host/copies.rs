//! Bringing the inputs into the form that a kernel reads.

use falchion_core::ElementType;
use falchion_layout::Matrix::RowMajor;
use falchion_packed::Format;
use falchion_repack::{GatherColumns, PlacedSplit, RawQuantize, Repack, SplitOperands};
use falchion_runtime::{Device, Stream};

use super::checks::RawProblem;
use super::layer::LayerOptions;
use super::matrix::Batching;
use super::stacked::VectorCopies;
use super::{Alignment, Description, Error, Features, MAX_EXTENT, Math, RawMatrix};

/// Each part of the workspace starts at a multiple of this from its start.
const PART_ALIGNMENT: usize = 256;

/// The copies of A and Bᵀ that a kernel needs, and its stand-in for a quantised D.
#[derive(Clone, Copy, Debug)]
pub(super) struct Copies {
    pub inputs: [Option<Repacked>; 2],
    pub is_widened: bool,
    /// The copy of A for a weight whose columns were reordered, in place of any other.
    gather: Option<GatherColumns>,
    /// The copies of both for [`Math::SplitF32`], in place of all others.
    split: Option<SplitOperands>,
    vectors: Option<VectorCopies>,
    /// The bytes of the result in `f32`, if D is quantised from that.
    result: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Repacked {
    repack: Repack,
    element: ElementType,
    is_k_major: bool,
}

/// The workspace that a part of this size takes.
pub(super) fn padded(bytes: usize) -> usize {
    bytes.checked_next_multiple_of(PART_ALIGNMENT).unwrap_or(usize::MAX)
}

impl Copies {
    /// The copies that `kernel` needs, or `None` if no copy can give it its types.
    pub fn new(kernel: &Description, problem: &RawProblem) -> Option<Self> {
        let vectors = VectorCopies::new(problem);
        let result = problem
            .is_quantized
            .then(|| (problem.d.span(1) as usize).saturating_mul(size_of::<f32>()));
        let mut copies = Self {
            inputs: [None; 2],
            is_widened: false,
            gather: None,
            split: None,
            vectors,
            result,
        };
        let is_read = !problem.is_empty() && problem.size.k > 0;
        if kernel.math == Math::SplitF32 {
            let (inputs, size) = (problem.inputs, problem.size);
            let suits = |input: &RawMatrix| {
                input.element == ElementType::F32 && input.has_aligned_elements()
            };
            (inputs.iter().all(suits) && problem.weight.is_none()).then_some(())?;
            let batches = inputs.map(|input| problem.count_of(&input));
            copies.split = is_read.then_some(SplitOperands {
                lines: [size.m, size.n],
                terms: size.k,
                batches,
            });
            return Some(copies);
        }
        for (index, mut input) in problem.inputs.into_iter().enumerate() {
            let element = kernel.inputs[index];
            if (input.element, element) == (ElementType::F32, ElementType::Tf32) {
                input.element = element;
            }
            let is_same = input.element == element;
            if let Some(weight) = problem.weight {
                let is_held = !matches!(weight.format(), Format::Sparse(held) if held != element);
                (if index == 0 { is_same } else { is_held }).then_some(())?;
                if index == 1 {
                    continue;
                }
                if weight.order().is_some() {
                    input.has_aligned_elements().then_some(())?;
                    copies.gather = is_read.then(|| gather(&input, problem));
                    continue;
                }
            }
            let Some(is_k_major) = kernel.is_k_major().map(|both| both[index]) else {
                (is_same && input.has_aligned_elements()).then_some(())?;
                continue;
            };
            // Widening unpacks bytes along their line, which must then be K.
            (is_k_major || input.element.unit_elements() == 1).then_some(())?;
            let lines = if is_k_major { input } else { input.t() };
            let repack =
                Repack::new(lines.element, lines.extent.map(|side| side.max(1)), lines.strides)
                    .interleave_halves(input.is_stacked)
                    .widen(element)?;
            copies.is_widened |= !is_same;
            let is_in_place = is_same && is_native(kernel, &lines, problem.batches);
            // A gathered operand may have no rows at all.
            if is_read && input.extent[0] > 0 && !is_in_place {
                let repack = match input.batching {
                    Batching::Stride(0) => repack,
                    Batching::Stride(stride) => repack.batched(problem.batches as usize, stride),
                    Batching::Pointers { .. } => repack.pointer_array(problem.batches as usize),
                };
                copies.inputs[index] = Some(Repacked { repack, element, is_k_major });
            }
        }
        Some(copies)
    }

    pub fn bytes(&self) -> usize {
        self.inputs
            .iter()
            .flatten()
            .map(|copy| padded(copy.repack.bytes()))
            .chain(self.gather.map(|gather| padded(gather.bytes())))
            .chain(self.split.map(|split| split.bytes()))
            .chain(self.vectors.map(|vectors| vectors.bytes()))
            .chain(self.result.map(padded))
            .fold(0, usize::saturating_add)
    }

    /// The bytes of the copies of A and of B.
    pub fn input_bytes(&self) -> [usize; 2] {
        [0, 1].map(|index| match self.split {
            Some(split) => (split.lines[index] as usize * split.batches[index] as usize)
                .saturating_mul(2 * split.ld()),
            None => self.inputs[index].map_or(0, |copy| copy.repack.bytes()),
        })
    }

    /// Where split operands lie in the copies' `workspace`.
    pub fn placed_split(&self, workspace: *mut u8) -> Option<PlacedSplit> {
        self.split.map(|split| split.placed(workspace))
    }

    /// The bytes from one line to the next in A and B, as a `kernel` with tiles will read them.
    pub fn pitches(&self, kernel: &Description, problem: &RawProblem) -> [usize; 2] {
        [0, 1].map(|index| {
            let ld = match self.inputs[index] {
                Some(copy) => copy.repack.ld(),
                None if self.split.is_some() => 0,
                None if problem.weight.is_some() && (index == 1 || self.gather.is_some()) => 0,
                None => problem.lines(kernel)[index].ld().unwrap_or_default(),
            };
            ld.wrapping_mul(kernel.inputs[index].unit_bytes())
        })
    }

    pub fn load(&self, device: &Device) -> Result<(), Error> {
        self.inputs.iter().flatten().try_for_each(|copy| copy.repack.load(device))?;
        self.gather.map_or(Ok(()), |_| GatherColumns::load(device))?;
        self.split.map_or(Ok(()), |_| SplitOperands::load(device))?;
        self.result.map_or(Ok(()), |_| RawQuantize::load(ElementType::F32, device))?;
        self.vectors.map_or(Ok(()), |vectors| vectors.load(device))
    }

    /// Queues the copies, and makes them the inputs and the D of `problem`, and the vectors of its `layer`.
    ///
    /// # Safety
    /// `problem` must be the one that they were made for, and be readable on `stream`. `workspace` must
    /// be [`bytes`](Self::bytes) of its memory, aligned to 16.
    pub unsafe fn run(
        &self,
        problem: &mut RawProblem,
        layer: Option<&mut LayerOptions<'_>>,
        mut workspace: *mut u8,
        stream: &Stream,
    ) -> Result<(), Error> {
        if let Some(split) = self.split {
            // SAFETY: the caller vouches for both inputs, and the first part of the workspace is the split's.
            unsafe { split.run(problem.inputs.map(|input| input.matrices()), workspace, stream) }?;
            for (input, start) in problem.inputs.iter_mut().zip(split.placed(workspace).operands) {
                let extent @ [lines, ld] = [input.extent[0], split.ld()];
                let stride = if input.batching.is_shared() { 0 } else { lines * ld };
                *input = RawMatrix::new(ElementType::F16, start.cast(), extent, RowMajor, ld)
                    .batch_stride(stride);
            }
            workspace = workspace.wrapping_add(split.bytes());
        }
        if let Some(bytes) = self.result {
            problem.d.address = workspace as u64;
            workspace = workspace.wrapping_add(padded(bytes));
        }
        if let Some((gather, order)) = self.gather.zip(problem.weight.and_then(|it| it.order())) {
            let [a, b] = &mut problem.inputs;
            // SAFETY: the caller vouches for both inputs, and this part of the workspace is the copy's.
            unsafe {
                gather.run(a.start(), b.start::<u8>().add(order).cast(), workspace.cast(), stream)
            }?;
            let stride = if a.batching.is_shared() { 0 } else { gather.batch_stride() };
            let extent = [a.extent[0], problem.size.k as usize];
            *a = RawMatrix::new(a.element, workspace.cast(), extent, RowMajor, gather.ld())
                .batch_stride(stride);
            workspace = workspace.wrapping_add(padded(gather.bytes()));
        }
        let mut placed = [None; 2];
        for ((input, copy), placed) in problem.inputs.iter_mut().zip(&self.inputs).zip(&mut placed)
        {
            let &Some(Repacked { ref repack, element, is_k_major }) = copy else { continue };
            *placed = Some((repack, input.start::<u8>().cast_const(), workspace));
            let is_shared = input.batching.is_shared();
            *input = RawMatrix {
                element,
                address: workspace as u64,
                strides: if is_k_major { [repack.ld(), 1] } else { [1, repack.ld()] },
                batching: Batching::Stride(if is_shared { 0 } else { repack.batch_stride() }),
                is_stacked: false,
                ..*input
            };
            input.extent[1] = problem.size.k as usize / input.element.unit_elements();
            workspace = workspace.wrapping_add(padded(repack.bytes()));
        }
        if let Some((vectors, layer)) = self.vectors.zip(layer) {
            // SAFETY: the caller vouches for the vectors, and the rest of the workspace is theirs.
            unsafe { vectors.run(layer, workspace, stream) }?;
        }
        // SAFETY: the caller vouches for the inputs, and each copy has its own part of the workspace.
        Ok(unsafe {
            match placed {
                [Some(a), Some(b)] => Repack::run_both([a, b], stream),
                [Some((repack, from, to)), None] | [None, Some((repack, from, to))] => {
                    repack.run(from, to, stream)
                }
                [None, None] => Ok(()),
            }
        }?)
    }
}

/// The copy that brings the columns of `a` into the order of the problem's weight.
fn gather(a: &RawMatrix, problem: &RawProblem) -> GatherColumns {
    let (batches, stride) = match a.batching {
        Batching::Stride(stride @ 1..) => (problem.batches, stride),
        _ => (1, 0),
    };
    let ([rows, columns], [down, across]) = (a.extent.map(|side| side as u32), a.strides);
    GatherColumns::new([rows, columns, batches], [down, across, stride], problem.size.k)
}

/// Whether `kernel` can read the rows of these `batches` of `lines` where they lie.
fn is_native(kernel: &Description, lines: &RawMatrix, batches: u32) -> bool {
    let is_aligned = match kernel.alignment {
        Alignment::WholeVectors => lines.has_whole_vectors(),
        Alignment::Starts => lines.has_aligned_rows(),
        Alignment::Elements => lines.ld().is_some() && lines.has_aligned_elements(),
    };
    let is_addressable = !lines.is_indirect() || kernel.supports.contains(Features::INPUT_ARRAYS);
    // The tensor map of a stacked gate numbers the lines of all batches together.
    let is_numbered = matches!((lines.batching, lines.ld()), (Batching::Stride(stride), Some(ld @ 1..))
        if stride.is_multiple_of(ld) && (stride / ld).saturating_mul(batches as usize) <= MAX_EXTENT);
    let is_in_order = !lines.is_stacked || kernel.reads_halves && is_numbered;
    is_aligned && is_addressable && is_in_order
}
