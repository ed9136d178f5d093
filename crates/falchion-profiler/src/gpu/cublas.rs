//! The peer: cuBLASLt, loaded at run time.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::LazyLock;

use cudarc::cublaslt::result as lt;
use cudarc::cublaslt::sys::{self, cublasLtMatmulDescAttributes_t as Attribute};
use cudarc::driver::result::memcpy_dtod_async;
use falchion::layout::Matrix;
use falchion::numbers::ElementType;
use falchion::{Buffer, Stream, bf16};

use super::Graph;
use super::cublas_types::{Scalar, Types};
use crate::error::{Error, Result};
use crate::problem::{Epilogue, Problem};
use crate::swiglu::{self, GATE, Gate};
use crate::vectors::VectorAddresses;

const WORKSPACE_BYTES: usize = 32 << 20;
const CHOICES: usize = 8;

/// Two attributes and a value of CUDA 12.9, which the bindings to 12.0 lack.
const A_SCALE_MODE: u32 = 31;
const B_SCALE_MODE: u32 = 32;
const OUTER_VECTOR: u32 = 3;

/// One problem, with the algorithms that cuBLASLt's heuristic ranks first.
pub struct Peer {
    handle: sys::cublasLtHandle_t,
    operation: sys::cublasLtMatmulDesc_t,
    /// B, A and D: cuBLAS is column-major, so it computes Dᵀ = Bᵀ·Aᵀ.
    layouts: [sys::cublasLtMatrixLayout_t; 3],
    /// α and β.
    scalars: [Scalar; 2],
    /// Whether D is column-major, so that the problem was transposed first.
    is_transposed: bool,
    /// A·B, where another kernel has to follow.
    intermediate: Option<Buffer<bf16>>,
    algorithms: Vec<sys::cublasLtMatmulAlgo_t>,
    workspace: Buffer<u8>,
}

impl Peer {
    /// The library's version, if it is installed.
    pub fn version() -> Result<String> {
        // SAFETY: the library has no initialisers with preconditions.
        static VERSION: LazyLock<Option<usize>> =
            LazyLock::new(|| unsafe { sys::is_culib_present().then(|| sys::cublasLtGetVersion()) });
        let version = VERSION.ok_or(Error::NoCublas)?;
        Ok(format!("{}.{}.{}", version / 10_000, version / 100 % 100, version % 100))
    }

    /// Asks the heuristic for its choices for `problem`. Each run reads `vectors`.
    pub fn new(stream: &Stream, problem: &Problem, vectors: VectorAddresses) -> Result<Self> {
        Self::version()?;
        let is_transposed = problem.orders[2] == Matrix::ColumnMajor;
        let problem = &if is_transposed { transposed(problem) } else { *problem };
        let ([m, n, k], [order_a, order_b, _]) =
            (problem.size.map(|side| side as u64), problem.orders);
        let types @ Types { matrices: [type_a, type_b, output], compute, scale } =
            Types::of(problem)?;
        let beta = problem.addend_factor().unwrap_or_default();
        let scalars = [types.scalar(problem.alpha)?, types.scalar(beta)?];
        let intermediate = intermediate(stream, problem)?;
        let workspace = Buffer::zeros(stream, WORKSPACE_BYTES)?;

        let operation = lt::create_matmul_desc(compute, scale)?;
        let describe = |attribute, input, order, rows: u64, columns: u64| -> Result<_> {
            // A row-major matrix is its column-major transpose, which is what the product takes.
            let transpose = i32::from(order == Matrix::ColumnMajor);
            // SAFETY: the attribute is a 32-bit integer.
            unsafe { set(operation, attribute as u32, transpose) }?;
            let (contiguous, strided) =
                if transpose == 1 { (rows, columns) } else { (columns, rows) };
            Ok(lt::create_matrix_layout(input, contiguous, strided, contiguous as i64)?)
        };
        let layouts = [
            describe(Attribute::CUBLASLT_MATMUL_DESC_TRANSA, type_b, order_b, k, n)?,
            describe(Attribute::CUBLASLT_MATMUL_DESC_TRANSB, type_a, order_a, m, k)?,
            lt::create_matrix_layout(output, n, m, n as i64)?,
        ];
        for (layout, stride) in layouts.into_iter().zip([k * n, m * k, m * n]) {
            use sys::cublasLtMatrixLayoutAttribute_t::*;
            let (count, stride) = (problem.batches as i32, stride as i64);
            let set = lt::set_matrix_layout_attribute;
            // SAFETY: the attributes are integers of these sizes.
            unsafe {
                set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, (&raw const count).cast(), 4)?;
                set(
                    layout,
                    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                    (&raw const stride).cast(),
                    8,
                )?;
            }
        }
        let mut peer = Self {
            handle: lt::create_handle()?,
            operation,
            layouts,
            scalars,
            is_transposed,
            intermediate,
            algorithms: Vec::new(),
            workspace,
        };
        peer.fuse(problem.epilogue, vectors)?;
        peer.algorithms = peer.heuristic_choices()?;
        match peer.choices() {
            0 => Err(Error::CublasLacks("algorithm for this problem".to_owned())),
            _ => Ok(peer),
        }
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
        let ([layout_b, layout_a, layout_d], [alpha, beta]) = (self.layouts, self.scalars);
        let [a, b] = if self.is_transposed { [b, a] } else { [a, b] };
        let product = match &mut self.intermediate {
            Some(product) => product.as_mut_slice().device_ptr_mut(stream)?.cast(),
            None => d,
        };
        let workspace = self.workspace.as_mut_slice().device_ptr_mut(stream)?;
        // SAFETY: the descriptors are live, and the caller vouches for the matrices.
        unsafe {
            lt::matmul(
                self.handle,
                self.operation,
                (&raw const alpha).cast(),
                (&raw const beta).cast(),
                b,
                layout_b,
                a,
                layout_a,
                product,
                layout_d,
                product,
                layout_d,
                &self.algorithms[choice],
                workspace.cast(),
                WORKSPACE_BYTES,
                stream.as_raw().cast(),
            )
        }?;
        // SAFETY: as above.
        unsafe { self.gate(d, stream) }
    }

    /// Queues the kernel that makes D of A·B, if the problem has one.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn gate(&self, d: *mut c_void, stream: &Stream) -> Result<()> {
        let Some(product) = &self.intermediate else { return Ok(()) };
        let (pairs, len) =
            (product.as_slice().device_ptr(stream)?.cast(), product.len() as u32 / 8);
        let grid = [len.div_ceil(swiglu::THREADS * swiglu::VECTORS), 1, 1];
        // SAFETY: D has half the elements of A·B, which are whole vectors.
        Ok(unsafe { GATE.launch(stream, grid, &Gate { pairs, results: d.cast(), len }) }?)
    }

    /// That kernel's bandwidth as a share of a copy's, with a call for each of `outputs`.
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

    fn fuse(&self, epilogue: Epilogue, vectors: VectorAddresses) -> Result<()> {
        use Attribute::*;
        let (VectorAddresses { bias, scales }, operation) = (vectors, self.operation);
        // SAFETY: each attribute has the type of its value.
        unsafe {
            if epilogue == Epilogue::BiasGelu {
                let gelu = sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_GELU_BIAS;
                set(operation, CUBLASLT_MATMUL_DESC_EPILOGUE as u32, gelu)?;
                set(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER as u32, bias)?;
            }
            if epilogue == Epilogue::RowColumnScale {
                // Its B is our A.
                let sides = [
                    (B_SCALE_MODE, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER),
                    (A_SCALE_MODE, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER),
                ];
                for ((mode, pointer), scales) in sides.into_iter().zip(scales) {
                    set(operation, mode, OUTER_VECTOR)?;
                    set(operation, pointer as u32, scales)?;
                }
            }
        }
        Ok(())
    }

    fn heuristic_choices(&self) -> Result<Vec<sys::cublasLtMatmulAlgo_t>> {
        use sys::cublasStatus_t::*;
        let limit =
            sys::cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
        let (preference, bytes, [b, a, d]) =
            (lt::create_matmul_pref()?, WORKSPACE_BYTES, self.layouts);
        let (mut found, mut count) = ([MaybeUninit::uninit(); CHOICES], 0);
        let (results, most) = (found.as_mut_ptr().cast(), CHOICES as i32);
        // SAFETY: the descriptors are live, and the library fills the first `count` results.
        unsafe {
            lt::set_matmul_pref_attribute(
                preference,
                limit,
                (&raw const bytes).cast(),
                size_of_val(&bytes),
            )?;
            let status = sys::cublasLtMatmulAlgoGetHeuristic(
                self.handle,
                self.operation,
                b,
                a,
                d,
                d,
                preference,
                most,
                results,
                &mut count,
            );
            lt::destroy_matmul_pref(preference)?;
            if matches!(status, CUBLAS_STATUS_NOT_SUPPORTED | CUBLAS_STATUS_INVALID_VALUE) {
                return Ok(Vec::new());
            }
            status.result()?;
            let found: &[sys::cublasLtMatmulHeuristicResult_t] =
                found[..count as usize].assume_init_ref();
            Ok(found.iter().map(|result| result.algo).collect())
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

/// # Safety
/// The description must be live, and `T` the attribute's type.
unsafe fn set<T>(operation: sys::cublasLtMatmulDesc_t, attribute: u32, value: T) -> Result<()> {
    type Set = unsafe extern "C" fn(sys::cublasLtMatmulDesc_t, u32, *const c_void, usize) -> u32;
    // SAFETY: that is the function's type, and the caller vouches for its arguments.
    let status = unsafe {
        let set = sys::culib().get::<Set>(b"cublasLtMatmulDescSetAttribute");
        let set = set.map_err(|error| Error::Cuda(error.to_string()))?;
        set(operation, attribute, (&raw const value).cast(), size_of::<T>())
    };
    match status {
        0 => Ok(()),
        _ => Err(Error::CublasLacks(format!("attribute {attribute} (status {status})"))),
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // SAFETY: the handles are ours, and are not used again.
        unsafe {
            self.layouts.into_iter().for_each(|layout| _ = lt::destroy_matrix_layout(layout));
            _ = lt::destroy_matmul_desc(self.operation);
            _ = lt::destroy_handle(self.handle);
        }
    }
}
