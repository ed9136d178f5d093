//! The peer: cuBLASLt, loaded at run time.

use std::ffi::c_void;

use cudarc::cublaslt::sys::cublasLtMatmulAlgo_t as Algorithm;
use cudarc::driver::result::memcpy_dtod_async;
use falchion::layout::Matrix;
use falchion::numbers::ElementType;
use falchion::{Buffer, Stream, bf16};

use super::Graph;
use super::cublas_api::Api;
use super::cublas_matmul::{Matmul, WORKSPACE_BYTES};
use crate::error::{Error, Result};
use crate::problem::{Epilogue, Problem};
use crate::swiglu::{self, GATE, Gate};
use crate::vectors::VectorAddresses;

/// One problem, with the algorithms that cuBLASLt's heuristic ranks first.
pub struct Peer {
    matmul: Matmul,
    /// Whether D is column-major, so that the problem was transposed first.
    is_transposed: bool,
    /// A·B, where another kernel has to follow.
    intermediate: Option<Buffer<bf16>>,
    algorithms: Vec<Algorithm>,
    workspace: Buffer<u8>,
}

impl Peer {
    /// The library's version, if it is installed.
    pub fn version() -> Result<String> {
        let version = Api::get()?.version;
        Ok(format!("{}.{}.{}", version / 10_000, version / 100 % 100, version % 100))
    }

    /// Asks the heuristic for its choices for `problem`. Each run reads `vectors`.
    pub fn new(stream: &Stream, problem: &Problem, vectors: VectorAddresses) -> Result<Self> {
        let is_transposed = problem.orders[2] == Matrix::ColumnMajor;
        let problem = &if is_transposed { transposed(problem) } else { *problem };
        let matmul = Matmul::new(problem, vectors)?;
        Ok(Self {
            is_transposed,
            intermediate: intermediate(stream, problem)?,
            algorithms: matmul.heuristic_choices()?,
            workspace: Buffer::zeros(stream, WORKSPACE_BYTES)?,
            matmul,
        })
    }

    /// How many algorithms there are.
    pub fn choices(&self) -> usize {
        self.algorithms.len()
    }

    /// Queues the problem's work, with algorithm `choice`.
    ///
    /// # Safety
    /// The pointers must be to the problem's packed matrices. They and the vectors stay valid while it runs.
    pub unsafe fn run(
        &mut self,
        choice: usize,
        [a, b]: [*const c_void; 2],
        d: *mut c_void,
        stream: &Stream,
    ) -> Result<()> {
        let inputs = if self.is_transposed { [b, a] } else { [a, b] };
        let product = match &mut self.intermediate {
            Some(product) => product.as_mut_slice().device_ptr_mut(stream)?.cast(),
            None => d,
        };
        let workspace = self.workspace.as_mut_slice().device_ptr_mut(stream)?.cast();
        // SAFETY: the workspace is whole, and the caller vouches for the matrices.
        unsafe {
            self.matmul.run(&self.algorithms[choice], inputs, product, workspace, stream)?;
            self.gate(d, stream)
        }
    }

    /// Queues the kernel that makes D of A·B, if the problem has one.
    ///
    /// # Safety
    /// `d` must be as [`run`](Self::run) asks.
    unsafe fn gate(&self, d: *mut c_void, stream: &Stream) -> Result<()> {
        let Some(product) = &self.intermediate else { return Ok(()) };
        let (pairs, len) =
            (product.as_slice().device_ptr(stream)?.cast(), product.len() as u32 / 8);
        let grid = [len.div_ceil(swiglu::THREADS * swiglu::VECTORS), 1, 1];
        // SAFETY: D has half the elements of A·B, which are whole vectors.
        Ok(unsafe { GATE.launch(stream, grid, &Gate { pairs, results: d.cast(), len }) }?)
    }

    /// The gate kernel's bandwidth as a share of a copy's, with a call for each of `outputs`.
    ///
    /// # Safety
    /// Each must point to a D of the problem.
    pub unsafe fn gate_bandwidth(
        &self,
        outputs: &[*mut c_void],
        stream: &Stream,
    ) -> Result<Option<f64>> {
        let Some(product) = &self.intermediate else { return Ok(None) };
        // The kernel reads A·B and writes half as much, and a copy moves each byte twice.
        let bytes = 3 * product.len() * size_of::<bf16>() / 4;
        let mut halves = Buffer::<u8>::zeros(stream, 2 * bytes)?;
        let (from, raw) = (halves.as_mut_slice().device_ptr_mut(stream)? as u64, stream.as_raw());
        // SAFETY: the caller vouches for the outputs, and both halves outlive the replays.
        unsafe {
            let copy = |_| Ok(memcpy_dtod_async(from + bytes as u64, from, bytes, raw.cast())?);
            let copy = Graph::capture::<Error>(stream, outputs.len(), copy)?;
            let gate =
                Graph::capture(stream, outputs.len(), |call| self.gate(outputs[call], stream))?;
            Ok(Some(copy.time(stream)? / gate.time(stream)?))
        }
    }
}

/// Dᵀ = Bᵀ·Aᵀ, which is the same work on the same memory.
fn transposed(problem: &Problem) -> Problem {
    let Problem { inputs: [a, b], orders: [order_a, order_b, order_d], size: [m, n, k], .. } =
        *problem;
    let orders = [order_b, order_a, order_d].map(Matrix::transposed);
    Problem { inputs: [b, a], orders, size: [n, m, k], ..*problem }
}

/// Room for A·B, if the problem is a SwiGLU.
fn intermediate(stream: &Stream, problem: &Problem) -> Result<Option<Buffer<bf16>>> {
    if problem.epilogue != Epilogue::SwiGlu {
        return Ok(None);
    }
    let len = problem.batches * problem.size[0] * problem.size[1];
    if problem.output != ElementType::Bf16 || !len.is_multiple_of(8) || len > u32::MAX as usize {
        let rule = "needs bf16, and m·n·batch to be a multiple of 8 below 2³²";
        return Err(Error::CublasLacks(format!("SwiGLU, and the kernel that follows it {rule}")));
    }
    Ok(Some(Buffer::zeros(stream, len)?))
}
