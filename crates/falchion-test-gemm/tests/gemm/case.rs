//! The one harness: a case is data, and running it checks every element and all the memory around.

use bytemuck::Pod;
use falchion::gemm::{Description, GemmKernel, Kind, Problem};
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion::numbers::{Element, ElementType, c64};
use falchion::runtime::EmulatorOptions;
use falchion::{Arch, Device, Handle, Math, Stream};
use falchion_reference::{Accumulator, Gemm as Reference, Ties};

use crate::place::{Fit, Place, repeated};
use crate::types::Sample;

/// The bytes of whatever must not be read, or must be overwritten.
const POISON: u8 = 0xff;
/// The bytes around D.
const CANARY: u8 = 0xa5;

#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// K counts stored units.
    pub size: [usize; 3],
    /// Of A, B, C and D.
    pub orders: [Matrix; 4],
    pub fits: [Fit; 4],
    /// A real problem takes the real parts.
    pub alpha: c64,
    pub beta: c64,
    pub is_in_place: bool,
    pub conjugate: [bool; 2],
    pub math: Math,
    /// Small integers, which must come out exactly, or else any values within the bound.
    pub is_exact: bool,
    /// Of the data and of the emulator's schedule.
    pub seed: u64,
}

/// What runs a case.
#[derive(Clone, Copy, Debug)]
pub enum Runner<'a> {
    /// The kernel that a handle picks, up to this generation.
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
            conjugate: [false; 2],
            math: Math::Standard,
            is_exact: true,
            seed: 0,
        }
    }

    /// Runs the kernel that the library picks.
    pub fn check<T: Sample, D: Sample + Element>(self) -> &'static Description {
        self.run::<T, T, D>(Runner::Choice(Arch::Sm90a))
    }

    /// Returns the kernel that ran.
    pub fn run<A: Sample, B: Sample, D: Sample + Element + Pod>(
        self,
        runner: Runner,
    ) -> &'static Description {
        let (stream, [m, n, k]) = (self.stream(runner), self.size);
        let [alpha, beta] = [self.alpha, self.beta].map(|scalar| in_type(D::TYPE, scalar));
        let place =
            |operand: usize, extent| Place::new(extent, self.orders[operand], self.fits[operand]);
        let (at_a, at_b, at_d) = (place(0, [m, k]), place(1, [k, n]), place(3, [m, n]));
        let at_c = if self.is_in_place { at_d } else { place(2, [m, n]) };

        let (reads_inputs, reads_c) = (alpha != c64::ZERO, beta != c64::ZERO);
        let a = at_a.upload::<A>(&stream, &self.values(m * k, 1, reads_inputs), POISON);
        let b = at_b.upload::<B>(&stream, &self.values(k * n, 2, reads_inputs), POISON);
        let c = at_c.upload::<D>(&stream, &self.values(m * n, 3, reads_c), POISON);
        let mut d =
            at_d.upload::<D>(&stream, &self.values(m * n, 3, reads_c && self.is_in_place), CANARY);
        let (a, b, c) = (at_a.view(&a), at_b.view(&b), at_c.view(&c));

        let problem = Problem::new(a, b, at_d.view_mut(&mut d)).alpha(alpha).beta(beta);
        let kernel =
            self.launch(if self.is_in_place { problem } else { problem.c(c) }, runner, &stream);

        let reference =
            self.arithmetic(Reference::new(a, b).wide_alpha(alpha).wide_add(beta, c), kernel);
        let verdict = reference.check(&stream, at_d.view(&d)).unwrap();
        assert!(verdict.passed(), "{}, {self:?}: {verdict}", kernel.name);

        let mut outside = d.to_vec(&stream).unwrap();
        at_d.offsets().for_each(|offset| outside[offset] = repeated(CANARY));
        let touched =
            bytemuck::cast_slice::<_, u8>(&outside).iter().position(|&byte| byte != CANARY);
        assert_eq!(touched, None, "{}, {self:?}: written outside D", kernel.name);
        kernel
    }

    fn stream(&self, runner: Runner) -> Stream {
        // Few multiprocessors, so that small problems already give each block several tiles.
        let options = EmulatorOptions::default().seed(self.seed).multiprocessors(4);
        match runner {
            Runner::KernelOn(_, device) => device.new_stream().unwrap(),
            _ => falchion_test_support::device_with(options).new_stream().unwrap(),
        }
    }

    fn launch(&self, problem: Problem, runner: Runner, stream: &Stream) -> &'static Description {
        let problem = problem.math(self.math).conjugate(self.conjugate[0], self.conjugate[1]);
        let kernel = match runner {
            Runner::Choice(arch) => {
                Handle::new(stream.device()).unwrap().up_to(arch).choose(&problem)
            }
            Runner::Kernel(kernel) | Runner::KernelOn(kernel, _) => Ok(kernel),
        };
        let kernel = kernel.unwrap_or_else(|error| panic!("{self:?}: {error}"));
        kernel.run(problem, stream).unwrap_or_else(|error| panic!("{kernel:?}, {self:?}: {error}"));
        kernel.description()
    }

    /// Tells the reference how `kernel` computes.
    fn arithmetic<'a>(&self, reference: Reference<'a>, kernel: &Description) -> Reference<'a> {
        let reference = reference.conjugate(self.conjugate[0], self.conjugate[1]);
        let reference = if self.is_exact { reference.exact() } else { reference };
        match (kernel.math, kernel.kind, kernel.inputs[0]) {
            (Math::Tf32, Kind::WarpSpecialized, _) => reference.round_to_tf32(Ties::ToEven),
            (Math::Tf32, ..) => reference.round_to_tf32(Ties::Away),
            (Math::F16Sums, ..) => reference.accumulator(Accumulator::F16),
            (Math::Xor, ..) => reference.xor(),
            (.., ElementType::E4m3 | ElementType::E5m2) => {
                reference.accumulator(Accumulator::PromotedFp8)
            }
            _ => reference,
        }
    }

    fn values<T: Sample>(&self, len: usize, operand: u64, is_read: bool) -> Vec<T> {
        match is_read {
            true => T::values(len, self.is_exact, 4 * self.seed + operand),
            false => vec![repeated(POISON); len],
        }
    }
}

fn in_type(output: ElementType, scalar: c64) -> c64 {
    if matches!(output, ElementType::C32 | ElementType::C64) { scalar } else { real(scalar.re) }
}
