//! The one harness: a case is data, and running it checks every element and all the memory around.

use falchion::gemm::{Description, GemmKernel, Problem, Scalar};
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion::numbers::{ElementType, Saturation, Stored, c64};
use falchion::runtime::EmulatorOptions;
use falchion::{Arch, Buffer, Device, Handle, Math, Split, Stream};
use falchion_reference::{Accumulator, Gemm as Reference, Ties};

use crate::place::{Fit, Place};
use crate::types::sample;
use crate::vectors::Layer;

/// The bytes of whatever must not be read, or must be overwritten.
pub const POISON: u8 = 0xff;
/// The bytes around D.
const CANARY: u8 = 0xa5;

#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// K counts stored units.
    pub size: [usize; 3],
    /// The orders of A, B, C and D.
    pub orders: [Matrix; 4],
    pub fits: [Fit; 4],
    /// A real problem takes the real parts.
    pub alpha: c64,
    pub beta: c64,
    pub is_in_place: bool,
    pub layer: Option<Layer>,
    pub conjugate: [bool; 2],
    pub math: Math,
    pub batches: usize,
    /// Whether all batches read the same A, B and C.
    pub is_shared: [bool; 3],
    /// Whether batches are found through arrays of pointers.
    pub has_pointers: bool,
    pub has_device_scalars: bool,
    pub split: Option<Split>,
    pub multiprocessors: Option<u32>,
    /// Small integers, which must come out exactly, or else any values within the bound.
    pub is_exact: bool,
    /// The seed of the data and of the emulator's schedule.
    pub seed: u64,
}

/// What runs a case.
#[derive(Clone, Copy, Debug)]
pub enum Runner<'a> {
    /// The kernel that a handle picks, up to this architecture.
    Choice(Arch),
    Kernel(&'static GemmKernel),
    /// A kernel on a device of the caller's.
    KernelOn(&'static GemmKernel, &'a Device),
}

pub const fn real(value: f64) -> c64 {
    c64::new(value, 0.0)
}

impl Case {
    pub const fn new(m: usize, n: usize, k: usize) -> Self {
        Self {
            size: [m, n, k],
            orders: [RowMajor, ColumnMajor, RowMajor, RowMajor],
            fits: [Fit::Padded; 4],
            alpha: real(1.0),
            beta: real(0.0),
            is_in_place: false,
            layer: None,
            conjugate: [false; 2],
            math: Math::Standard,
            batches: 1,
            is_shared: [false; 3],
            has_pointers: false,
            has_device_scalars: false,
            split: None,
            multiprocessors: None,
            is_exact: true,
            seed: 0,
        }
    }

    /// Runs the kernel that the library picks.
    pub fn check<T: Stored, D: Stored>(self) -> &'static Description {
        self.run::<T, T, D>(Runner::Choice(Arch::Sm90a))
    }

    /// Returns the kernel that ran.
    pub fn run<A: Stored, B: Stored, D: Stored>(self, runner: Runner) -> &'static Description {
        self.run_in([A::ELEMENT, B::ELEMENT, D::ELEMENT], runner)
    }

    /// Runs the case in these types of A, B and D, and returns the kernel that ran.
    pub fn run_in(self, types: [ElementType; 3], runner: Runner) -> &'static Description {
        let [.., output] = types;
        let (stream, [m, n, k]) = (self.stream(runner), self.size);
        let [alpha, beta] = [self.alpha, self.beta].map(|scalar| in_type(output, scalar));
        let place = |operand: usize, extent| {
            let batches = if self.is_shared.get(operand) == Some(&true) { 1 } else { self.batches };
            Place::new(
                types[operand.min(2)],
                extent,
                self.orders[operand],
                self.fits[operand],
                batches,
            )
        };
        let result = [m, self.layer.map_or(n, |layer| layer.columns(n))];
        let (at_a, at_b, at_d) = (place(0, [m, k]), place(1, [k, n]), place(3, result));
        let at_c = if self.is_in_place { at_d } else { place(2, result) };
        let strides = [at_a, at_b, at_c, at_d].map(|at| at.stride);

        let (reads_inputs, reads_c) = (alpha != c64::ZERO, beta != c64::ZERO);
        let in_a = at_a.upload(&stream, &self.values(at_a, 1, reads_inputs), POISON);
        let in_b = at_b.upload(&stream, &self.values(at_b, 2, reads_inputs), POISON);
        let in_c = at_c.upload(&stream, &self.values(at_c, 3, reads_c), POISON);
        let d = at_d.upload(&stream, &self.values(at_d, 3, reads_c && self.is_in_place), CANARY);

        let vectors = self
            .layer
            .map(|layer| layer.upload_in(output, &stream, [m, n], self.batches, self.is_exact));
        let mut arrays = Vec::new();
        let mut raw = |at: Place, buffer| match self.has_pointers {
            true => at.pointers(buffer, self.batches, &stream, &mut arrays),
            false => at.raw(buffer).batch_stride(at.stride),
        };
        let inputs = [raw(at_a, &in_a), raw(at_b, &in_b)];
        let (c, raw_d) = ((!self.is_in_place).then(|| raw(at_c, &in_c)), raw(at_d, &d));
        // SAFETY: each matrix lies, with all its batches, in a buffer of its own that only this stream uses.
        let problem = unsafe { Problem::from_raw(inputs, c, raw_d, self.batches) };
        let problem = vectors.iter().fold(problem, |problem, vectors| vectors.give_to(problem));
        let kernel = self.launch(problem, output, runner, &stream);

        // The reference's batches share their vectors, so those with fused options are checked one by one.
        let together = if vectors.is_some() { 1 } else { self.batches };
        for first in 0..if vectors.is_some() { self.batches } else { 1 } {
            let [at_a, at_b, at_c, at_d] = [at_a, at_b, at_c, at_d].map(|at| at.batch(first));
            let mut reference =
                Reference::untyped(at_a.view(&in_a), at_b.view(&in_b)).unwrap().wide_alpha(alpha);
            if reads_c {
                reference = reference.wide_add(beta, at_c.view(&in_c));
            }
            if let Some(vectors) = &vectors {
                reference = vectors.describe(reference, first, 0..m);
            }
            let reference = reference.batched(together, strides);
            let verdict = self.arithmetic(reference, kernel).check(&stream, at_d.view(&d)).unwrap();
            assert!(verdict.passed(), "{}, {self:?}, from batch {first}: {verdict}", kernel.name);
        }

        let mut outside = d.to_vec(&stream).unwrap();
        at_d.units().for_each(|unit| outside[unit].fill(CANARY));
        let touched = outside.iter().position(|&byte| byte != CANARY);
        assert_eq!(touched, None, "{}, {self:?}: written outside D", kernel.name);
        kernel
    }

    fn stream(&self, runner: Runner) -> Stream {
        // Few SMs, so that small problems already give each block several tiles.
        let options = EmulatorOptions::default().seed(self.seed).multiprocessors(4);
        match runner {
            Runner::KernelOn(_, device) => device.new_stream().unwrap(),
            _ => falchion_test_support::device_with(options).new_stream().unwrap(),
        }
    }

    /// The workspace is just as large as the plan says, is dirty, and has canaries behind it.
    fn launch(
        &self,
        problem: Problem,
        output: ElementType,
        runner: Runner,
        stream: &Stream,
    ) -> &'static Description {
        let [alpha, beta] = [self.alpha, self.beta].map(|scalar| in_type(output, scalar));
        let scalars = [alpha, beta].map(|scalar| on_device(output, scalar, stream));
        let mut problem = match self.has_device_scalars {
            true => problem.alpha(scalars[0].1).beta(scalars[1].1),
            false => problem.alpha(alpha).beta(beta),
        };
        problem = problem.math(self.math).conjugate(self.conjugate[0], self.conjugate[1]);
        problem = self.split.into_iter().fold(problem, Problem::split);
        problem = self.multiprocessors.into_iter().fold(problem, Problem::multiprocessors);

        let device = stream.device();
        let choice = match runner {
            Runner::Choice(arch) => Handle::new(device).unwrap().up_to(arch).choose(&problem),
            Runner::Kernel(kernel) | Runner::KernelOn(kernel, _) => {
                kernel.plan(&problem, device).map(|plan| (kernel, plan))
            }
        };
        let (kernel, plan) = choice.unwrap_or_else(|error| panic!("{self:?}: {error}"));
        let bytes = plan.workspace_bytes();
        let mut workspace = Buffer::from_slice(stream, &vec![POISON; bytes + 256]).unwrap();
        let problem = problem.workspace(workspace.as_mut_slice().range(0..bytes).unwrap());
        kernel.run(problem, stream).unwrap_or_else(|error| panic!("{kernel:?}, {self:?}: {error}"));

        let behind =
            workspace.as_slice().range(bytes..bytes + 256).unwrap().to_vec(stream).unwrap();
        assert_eq!(behind, [POISON; 256], "{kernel:?}, {self:?}: written past the workspace");
        kernel.description()
    }

    /// Tells the reference how `kernel` computes.
    fn arithmetic<'a>(&self, reference: Reference<'a>, kernel: &Description) -> Reference<'a> {
        let reference = reference.conjugate(self.conjugate[0], self.conjugate[1]);
        let reference = if self.is_exact { reference.exact() } else { reference };
        match (kernel.math, kernel.resources.arch, kernel.inputs[0]) {
            (Math::Tf32, Arch::Sm90a, _) => reference.round_to_tf32(Ties::ToEven),
            (Math::Tf32, ..) => reference.round_to_tf32(Ties::Away),
            (Math::F16Sums, ..) => reference.accumulator(Accumulator::F16),
            (Math::Xor, ..) => reference.xor(),
            (.., input) if input.is_fp8() => reference.accumulator(Accumulator::PromotedFp8),
            _ => reference,
        }
    }

    fn values(&self, at: Place, operand: u64, is_read: bool) -> Vec<u8> {
        match is_read {
            true => sample(at.element, at.len(), self.is_exact, 4 * self.seed + operand),
            false => vec![POISON; at.len() * at.element.unit_bytes()],
        }
    }
}

fn in_type(output: ElementType, scalar: c64) -> c64 {
    if output.is_complex() { scalar } else { real(scalar.re) }
}

/// A scalar in device memory, in the type that `output` is computed in, and the buffer that holds it.
fn on_device(output: ElementType, value: c64, stream: &Stream) -> (Buffer<u8>, Scalar<'static>) {
    let element = output.scalar();
    let mut bytes = vec![0; element.unit_bytes()];
    element.encode(value, Saturation::Overflow, &mut bytes);
    let buffer = Buffer::from_slice(stream, &bytes).unwrap();
    // SAFETY: the caller keeps the buffer until the problem has been queued on the same stream.
    let scalar =
        unsafe { Scalar::from_raw(element, buffer.as_slice().device_ptr(stream).unwrap().cast()) };
    (buffer, scalar)
}
