//! The call that picks a kernel.

use falchion_core::Float;
use falchion_gemm::{Error, Problem};
use falchion_kernels::{CATALOGUE, Entry};
use falchion_runtime::{self as runtime, Device, MatrixView, MatrixViewMut, Stream};

/// Runs GEMMs on one device, each with a kernel from the catalogue. Threads may share it.
#[derive(Clone, Debug)]
pub struct Handle {
    device: Device,
}

/// D = α·A·B + β·C, ready to run. As in BLAS, C is not read when β is 0, nor A and B when α is 0.
#[derive(Debug)]
#[must_use = "nothing is computed until `run`"]
pub struct Gemm<'a, T, U> {
    handle: &'a Handle,
    problem: Problem<'a, T, U>,
}

/// What a call queued.
#[derive(Clone, Copy, Debug)]
pub struct Launched {
    kernel: Option<&'static str>,
}

impl Handle {
    /// A handle for `device`, or an error if the catalogue has no kernel for it.
    pub fn new(device: &Device) -> Result<Self, Error> {
        match device.capability() {
            90 => Ok(Self { device: device.clone() }),
            other => {
                Err(Error::Unsupported(format!("{} (sm_{other}), only for Hopper", device.name())))
            }
        }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// D = A·B, for `f16` or `bf16` inputs and `f16`, `bf16` or `f32` outputs, summed in `f32`.
    ///
    /// Each matrix may be row-major or column-major. A, B and D must start at multiples of 16 bytes,
    /// as must their rows or columns, which holds for every [`DeviceMatrix`](crate::DeviceMatrix).
    pub fn gemm<'a, T: Float, U: Float>(
        &'a self,
        a: MatrixView<'a, T>,
        b: MatrixView<'a, T>,
        d: MatrixViewMut<'a, U>,
    ) -> Gemm<'a, T, U> {
        Gemm { handle: self, problem: Problem::new(a, b, d) }
    }
}

impl<'a, T: Float, U: Float> Gemm<'a, T, U> {
    /// Scales the product. The default is 1.
    pub fn alpha(self, alpha: f32) -> Self {
        Self { problem: self.problem.alpha(alpha), ..self }
    }

    /// Scales C. The default is 1 if [`c`](Self::c) is given, and otherwise 0.
    pub fn beta(self, beta: f32) -> Self {
        Self { problem: self.problem.beta(beta), ..self }
    }

    /// Adds a matrix to the product. Without it, C is what D holds before.
    pub fn c(self, c: MatrixView<'a, U>) -> Self {
        Self { problem: self.problem.c(c), ..self }
    }

    /// Picks a kernel and queues it on `stream`. It neither allocates nor waits, except that the
    /// driver compiles a kernel on its first use.
    pub fn run(self, stream: &Stream) -> Result<Launched, Error> {
        if *stream.device() != self.handle.device {
            return Err(runtime::Error::WrongDevice("stream").into());
        }
        let size = self.problem.size()?;
        let mut refusal = None;
        for kernel in CATALOGUE.iter().filter_map(Entry::typed::<T, U>) {
            match kernel.can_implement(&self.problem) {
                Ok(()) => {
                    let name = (size.m > 0 && size.n > 0).then_some(kernel.description().name);
                    return kernel.run(self.problem, stream).map(|()| Launched { kernel: name });
                }
                // Another kernel takes that order, and has the real reason if there is one.
                Err(Error::WrongOrder(_)) => {}
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        let types = || format!("{} inputs and {} outputs", T::TYPE, U::TYPE);
        Err(refusal.unwrap_or_else(|| Error::Unsupported(types())))
    }
}

impl Launched {
    /// The kernel's name, or `None` if D is empty and nothing had to run.
    pub fn kernel(&self) -> Option<&'static str> {
        self.kernel
    }
}
