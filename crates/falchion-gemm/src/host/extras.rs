//! Checking and claiming the vectors and matrices that a kernel uses beside A, B, C and D.

use falchion_core::{ElementType, GemmCoord};
use falchion_epilogue::Projection;
use falchion_epilogue::fusion::Fusion;
use falchion_epilogue::internal::{self, Access, Fused, Use};
use falchion_runtime::Stream;

use super::checks::RawProblem;
use super::matrix::Batching;
use super::{Error, Operand, RawMatrix};
use crate::{Arguments, Extents};

/// Checks one operand against a product with this many `batches` or groups, and this many matrices D.
pub(super) fn check(
    operand: Operand,
    used: Use<'_>,
    size: GemmCoord,
    [batches, outputs]: [u32; 2],
) -> Result<(), Error> {
    let (given, wanted) = (used.operand, used.at.extent(size.mn()));
    let [has, needs] = [given.extent, wanted].map(|it| [it.row as usize, it.column as usize]);
    if used.at.paired(false) != Projection::PER_ELEMENT {
        let (has, needs) = (has[1], needs[0] * needs[1]);
        if has != needs {
            return Err(Error::Mismatch { operand, property: "length", has, needs });
        }
    } else if has != needs {
        return Err(Error::Shape { operand, has, needs });
    }
    if has.contains(&0) {
        return Ok(());
    }
    if given.batches < batches {
        let (has, needs) = (given.batches as usize, batches as usize);
        return Err(Error::Mismatch { operand, property: "number of batches", has, needs });
    }
    if !given.address.is_multiple_of(used.bytes) {
        return Err(Error::Misaligned { operand, bytes: used.bytes });
    }
    let elements = RawMatrix {
        element: ElementType::U8,
        address: 0,
        extent: has,
        strides: given.strides,
        batching: Batching::Stride(given.batch_stride),
        is_conjugated: false,
        is_stacked: false,
    };
    // Groups may share one matrix, of which each has its own rows.
    let matrices = if given.batch_stride == 0 { outputs } else { batches };
    match used.access == Access::Write && !elements.is_nested(matrices as usize) {
        true => Err(Error::Overlap(operand)),
        false => Ok(()),
    }
}

/// Checks the operands of `fusion` against `problem`.
pub(super) fn check_fusion<F: Fusion>(fusion: F, problem: &RawProblem) -> Result<(), Error> {
    let counts = [problem.batches, problem.outputs()];
    let (mut number, mut outcome) = (0, Ok(()));
    let operands = Fused::<F, ()>::new(fusion);
    operands.operands(|used| {
        number += 1;
        if outcome.is_ok() {
            outcome = check(Operand::Fused(number), used, problem.size, counts);
        }
    });
    outcome?;
    // The compiler has counted the outputs, which misses one that is dropped while another is doubled.
    let mut is_each_written = true;
    fusion.fields(&mut |field, access| {
        let mut is_used = access == Access::Read;
        operands.operands(|used| {
            is_used |= (used.operand.address, used.access) == (field.address, access);
        });
        is_each_written &= is_used;
    });
    match is_each_written {
        true => Ok(()),
        false => Err(Error::InvalidOption("the fusion never writes one of its outputs")),
    }
}

/// Checks `arguments` against a product of this `size`, and claims their memory for `stream`.
pub(super) fn check_and_claim_arguments(
    arguments: impl Arguments,
    size: GemmCoord,
    batches: u32,
    stream: &Stream,
) -> Result<(), Error> {
    let mut outcome = Ok(());
    arguments.extents(
        size,
        &mut Extents(&mut |name, used, extent| {
            if outcome.is_ok() {
                outcome = check(Operand::Argument(name), used, extent, [batches; 2]);
            }
        }),
    );
    arguments.fields(&mut |operand, access| {
        if outcome.is_ok() {
            outcome = claim(operand, access, stream);
        }
    });
    outcome
}

/// Makes `stream` wait for other streams' conflicting uses of all the memory that `fusion` holds.
pub(super) fn claim_fusion<F: Fusion>(fusion: F, stream: &Stream) -> Result<(), Error> {
    let mut outcome = Ok(());
    let mut visit = |operand: internal::Operand<'_>, access| {
        if outcome.is_ok() {
            outcome = claim(operand, access, stream);
        }
    };
    fusion.fields(&mut visit);
    // A struct that implements `Parameter` by hand does not name its fields.
    if F::OUTPUTS.is_none() {
        Fused::<F, ()>::new(fusion).operands(|used| visit(used.operand, used.access));
    }
    outcome
}

/// Makes `stream` wait for other streams' conflicting uses of the operand's memory.
pub(super) fn claim(
    operand: internal::Operand<'_>,
    access: Access,
    stream: &Stream,
) -> Result<(), Error> {
    match access {
        Access::Read => _ = operand.memory.device_ptr(stream)?,
        // SAFETY: these operands come from exclusive borrows, and their copies stay on one thread.
        Access::Write | Access::Update => unsafe { operand.memory.order_write(stream) }?,
    }
    Ok(())
}
