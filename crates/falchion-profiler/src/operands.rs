//! The matrices of a contest.

use std::ffi::c_void;

use falchion::Stream;
use falchion::runtime::SliceMut;
use falchion_reference::fill::Pattern;
use falchion_reference::{Gemm as Reference, Verdict};

use crate::contestant::Contestant;
use crate::error::Result;
use crate::fill::{self, Fill};
use crate::options::{Options, Verification};
use crate::problem::Problem;
use crate::profiler::Profiler;
use crate::sets::Sets;
use crate::vectors::Vectors;

/// What fits the reference to a contestant.
pub type Arithmetic<'f> = &'f dyn for<'a> Fn(Reference<'a>) -> Reference<'a>;

/// Where one set's A and B start, and its D.
pub type Pointers = ([*const c_void; 2], *mut c_void);

/// Several sets of A, B and D, each with all batches.
pub struct Operands {
    problem: Problem,
    options: Options,
    count: usize,
    a: Sets,
    b: Sets,
    d: Sets,
    /// What D holds before a call if that is read: the way to write it, and a copy.
    addend: Option<(Fill, Sets)>,
    pub vectors: Vectors,
}

impl Operands {
    /// Allocates and fills `count` sets for a checked `problem`.
    pub fn new(stream: &Stream, problem: Problem, options: Options, count: usize) -> Result<Self> {
        let (mut a, mut b) =
            (Sets::zeros(stream, &problem, 0, count)?, Sets::zeros(stream, &problem, 1, count)?);
        let (d, mut addend) = (Sets::zeros(stream, &problem, 2, count)?, None);
        let [for_a, for_b] = problem.inputs.map(|it| options.pattern.unwrap_or(fill::normal(it)));
        let wide = Pattern::Gaussian { mean: 0.0, deviation: 8.0, scale: None };
        let seed = |operand| options.seed.wrapping_mul(3).wrapping_add(operand);
        a.fill(for_a, seed(0), stream)?;
        b.fill(for_b, seed(1), stream)?;
        if problem.addend_factor().is_some() {
            let mut c = Sets::zeros(stream, &problem, 2, count)?;
            addend = Some((c.fill(options.pattern.unwrap_or(wide), seed(2), stream)?, c));
        }
        let vectors = Vectors::new(stream, &problem)?;
        Ok(Self { problem, options, count, a, b, d, addend, vectors })
    }

    /// Queues a contestant's call on one set.
    pub fn run(
        &mut self,
        set: usize,
        contestant: Contestant,
        mut workspace: SliceMut<'_, u8>,
        profiler: &Profiler,
    ) -> Result<()> {
        let stream = profiler.stream();
        let ([a, b], d) = self.pointers(set, stream)?;
        // SAFETY: each is a set with all the problem's batches, in a buffer of its own that was just
        // claimed for the stream.
        let call = unsafe { contestant.call_at(&self.problem, [a, b, d]) };
        let call = self.vectors.give_to(call, stream)?.workspace(workspace.reborrow());
        contestant.run(call, profiler)
    }

    /// Claims one set for work on `stream`, and returns its addresses.
    pub fn pointers(&mut self, set: usize, stream: &Stream) -> Result<Pointers> {
        let (a, b) = (self.a.device_ptr(set, stream)?, self.b.device_ptr(set, stream)?);
        Ok(([a.cast(), b.cast()], self.d.device_ptr_mut(set, stream)?.cast()))
    }

    /// Gives every D known values, which are zeros unless it is read.
    pub fn reset(&mut self, stream: &Stream) -> Result<()> {
        let d = &mut self.d.buffer;
        if let Some((fill, _)) = &self.addend {
            return fill.write(d, stream);
        }
        let (bytes, start) = (d.len(), d.as_mut_slice().device_ptr_mut(stream)?);
        // SAFETY: these are the buffer's bytes, which were just claimed for the stream.
        Ok(unsafe { stream.write_zeros(start.cast(), bytes) }?)
    }

    /// Checks every set, after a reset and one call on each. Returns the first verdict that fails.
    pub fn find_fault(
        &self,
        arithmetic: Arithmetic<'_>,
        stream: &Stream,
    ) -> Result<Option<Verdict>> {
        let Self { problem, a, b, d, .. } = self;
        let by = problem.strides();
        // Sets of one product each pass for batches, so that one check serves thousands.
        let (checks, batches, strides) = match problem.batches {
            1 => (1, self.count, [a.stride, b.stride, d.stride, d.stride]),
            batches => (self.count, batches, [by.a, by.b, by.c, by.d]),
        };
        for set in 0..checks {
            let product = Reference::untyped(a.view(set)?, b.view(set)?)?.wide_alpha(problem.alpha);
            let mut reference = arithmetic(self.vectors.expect(product)?.batched(batches, strides));
            if let (Some(beta), Some((_, c))) = (problem.addend_factor(), &self.addend) {
                reference = reference.wide_add(beta, c.view(set)?);
            }
            if self.options.is_exact {
                reference = reference.exact();
            }
            let verdict = match self.options.verification {
                Verification::Fastest => reference.check(stream, d.view(set)?),
                Verification::OnHost => reference.check_on_host(stream, d.view(set)?),
                Verification::OnDevice => reference.check_on_device(stream, d.view(set)?),
                Verification::Off => break,
            }?;
            if !verdict.passed() {
                return Ok(Some(verdict));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use falchion::Buffer;
    use falchion::numbers::ElementType;

    use super::*;
    use crate::problem::Epilogue;

    /// Only a GPU's contests have more than one set.
    #[test]
    fn a_fault_is_found_until_every_set_has_had_its_call() -> Result<()> {
        let profiler = Profiler::emulator()?;
        let (stream, plain) = (profiler.stream(), Problem::new(ElementType::Bf16, [5, 24, 16]));
        let mut workspace = Buffer::zeros(stream, 1 << 20)?;
        let options = Options::default().verification(Verification::OnDevice);
        for (batches, epilogue) in [1, 2].into_iter().flat_map(|batches| {
            [Epilogue::BiasGelu, Epilogue::Residual, Epilogue::SwiGlu].map(|it| (batches, it))
        }) {
            let problem = Problem { batches, epilogue, ..plain };
            let mut operands = Operands::new(stream, problem, options, 3)?;
            for sets in [3, 2] {
                operands.reset(stream)?;
                for set in 0..sets {
                    operands.run(
                        set,
                        Contestant::default(),
                        workspace.as_mut_slice(),
                        &profiler,
                    )?;
                }
                let fault = operands.find_fault(&|reference| reference, stream)?;
                assert_eq!(fault.is_some(), sets < 3, "{problem}");
            }
        }
        Ok(())
    }
}
