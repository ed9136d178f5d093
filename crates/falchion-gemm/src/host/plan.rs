//! What it takes for one kernel to run one problem.

use falchion_core::ElementType;
use falchion_repack::Repack;
use falchion_runtime::Stream;

use super::matrix::RawMatrix;
use super::problem::RawProblem;
use super::{Description, Error, Kind, Math, Operand};

/// Each copy starts at a multiple of this in the scratch memory.
const COPY_ALIGNMENT: usize = 256;

/// How a kernel runs a problem.
///
/// An input that the kernel cannot read where it lies is first *repacked*: copied to scratch memory
/// in the kernel's order and alignment, conjugated if need be, and *widened* if the kernel takes a
/// type that holds all its values.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// Whether the kernel computes Dᵀ, as it must if D is column-major. The rest describes that.
    is_transposed: bool,
    copies: [Option<Repacked>; 2],
    is_widened: bool,
}

#[derive(Clone, Copy, Debug)]
struct Repacked {
    repack: Repack,
    element: ElementType,
    is_k_major: bool,
}

impl Plan {
    /// The cheapest plan, or `None` if the kernel is made for other problems.
    pub(super) fn new(kernel: &Description, problem: &RawProblem) -> Option<Self> {
        if problem.d.element != kernel.output {
            return None;
        }
        let plans = [(false, *problem), (true, problem.transposed())]
            .map(|(is_transposed, problem)| Self::turned(kernel, &problem, is_transposed));
        plans.into_iter().flatten().min_by_key(Self::scratch_bytes)
    }

    /// Whether A or B is copied first.
    pub fn repacks(&self, operand: Operand) -> bool {
        let input = [Operand::A, Operand::B].iter().position(|&input| input == operand);
        input.is_some_and(|input| self.copies[input ^ usize::from(self.is_transposed)].is_some())
    }

    /// Whether the kernel takes a wider type than that of A or B.
    pub fn is_widened(&self) -> bool {
        self.is_widened
    }

    /// The device memory that the copies take while the problem runs.
    pub fn scratch_bytes(&self) -> usize {
        self.copies.iter().flatten().map(Repacked::bytes).fold(0, usize::saturating_add)
    }

    fn turned(kernel: &Description, problem: &RawProblem, is_transposed: bool) -> Option<Self> {
        let is_tf32 = problem.inputs.iter().all(|input| input.element == ElementType::Tf32);
        let math =
            if is_tf32 && problem.math == Math::Standard { Math::Tf32 } else { problem.math };
        let has_shape = kernel.kind != Kind::MatrixVector || problem.size.n == 1;
        if math != kernel.math || !has_shape || problem.d.ld().is_none() {
            return None;
        }
        let mut plan = Self { is_transposed, copies: [None; 2], is_widened: false };
        let is_read = problem.size.m > 0 && problem.size.n > 0 && problem.size.k > 0;
        for (index, mut input) in problem.inputs.into_iter().enumerate() {
            let element = kernel.inputs[index];
            if (input.element, element) == (ElementType::F32, ElementType::Tf32) {
                input.element = element;
            }
            let is_same = input.element == element;
            let Some(is_k_major) = kernel.is_k_major().map(|both| both[index]) else {
                let is_aligned = input.address.is_multiple_of(input.unit_bytes() as u64);
                (is_same && is_aligned).then_some(())?;
                continue;
            };
            let lines = if is_k_major { input } else { input.t() };
            // Widening unpacks bytes along their line, which must then be K.
            (is_k_major || input.unit_elements() == 1).then_some(())?;
            let repack =
                Repack::new(lines.element, lines.extent.map(|side| side.max(1)), lines.strides)
                    .conjugate(input.is_conjugated)
                    .widen(element)?;
            plan.is_widened |= !is_same;
            if is_read && !(is_same && is_native(kernel.kind, &lines)) {
                plan.copies[index] = Some(Repacked { repack, element, is_k_major });
            }
        }
        Some(plan)
    }

    /// Queues the copies, and returns the problem as the kernel takes it.
    ///
    /// # Safety
    /// `problem` must be the one that was planned, and be readable on `stream`. `scratch` must be
    /// [`scratch_bytes`](Self::scratch_bytes) of its memory, aligned to 256 bytes.
    pub(super) unsafe fn make_native(
        &self,
        problem: RawProblem,
        mut scratch: *mut u8,
        stream: &Stream,
    ) -> Result<RawProblem, Error> {
        let mut problem = if self.is_transposed { problem.transposed() } else { problem };
        for (input, copy) in problem.inputs.iter_mut().zip(self.copies) {
            let Some(copy @ Repacked { repack, element, is_k_major }) = copy else { continue };
            // SAFETY: the caller vouches for both, and each copy has its own part of the scratch.
            unsafe { repack.run(input.start(), scratch, stream) }?;
            let strides = if is_k_major { [repack.ld(), 1] } else { [1, repack.ld()] };
            *input = RawMatrix { element, address: scratch as u64, strides, ..*input };
            input.extent[1] = problem.size.k as usize / input.unit_elements();
            input.is_conjugated = false;
            scratch = scratch.wrapping_add(copy.bytes());
        }
        Ok(problem)
    }
}

impl Repacked {
    fn bytes(&self) -> usize {
        self.repack.bytes().checked_next_multiple_of(COPY_ALIGNMENT).unwrap_or(usize::MAX)
    }
}

/// Whether a kernel of this kind can read the rows of `lines` where they lie.
fn is_native(kind: Kind, lines: &RawMatrix) -> bool {
    // The copy engine fills a last, partial vector with zeros.
    let has_vectors =
        lines.has_whole_vectors() || kind == Kind::WarpSpecialized && lines.has_aligned_rows();
    has_vectors && !lines.is_conjugated
}
