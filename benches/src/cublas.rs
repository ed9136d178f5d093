//! The peer: cuBLASLt, loaded at run time.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use anyhow::{Result, bail, ensure};
use bytemuck::Pod;
use cudarc::cublaslt::result as lt;
use cudarc::cublaslt::sys::{
    self, cublasComputeType_t as Compute, cublasLtMatmulDescAttributes_t as Attribute,
    cudaDataType_t as Type,
};
use falchion::layout::Matrix;
use falchion::numbers::ElementType;
use falchion::{Buffer, Stream, bf16};

use crate::suite::{Epilogue, Row};
use crate::swiglu::{self, GATE, Gate};
use crate::vectors::Vectors;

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
    /// A·B, where another kernel has to follow.
    intermediate: Option<Buffer<bf16>>,
    algorithms: Vec<sys::cublasLtMatmulAlgo_t>,
    workspace: Buffer<u8>,
}

/// The bits of α or β, from the lowest on, with room for a complex one.
type Scalar = u128;

struct Types {
    input: Type,
    output: Type,
    compute: Compute,
    scale: Type,
    one: Scalar,
}

impl Types {
    /// For fp8 the default is accurate accumulation, as Falchion's is.
    fn of(element: ElementType) -> Result<Self> {
        use {Compute::*, Type::*};
        let (input, output, compute, scale) = match element {
            ElementType::F16 => (CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            ElementType::Bf16 => (CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            ElementType::E4m3 => (CUDA_R_8F_E4M3, CUDA_R_16BF, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            ElementType::S8 => (CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, CUDA_R_32I),
            ElementType::Tf32 => (CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F),
            ElementType::F32 => (CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, CUDA_R_32F),
            ElementType::F64 => (CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, CUDA_R_64F),
            ElementType::C32 => (CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F, CUDA_C_32F),
            ElementType::C64 => (CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F, CUDA_C_64F),
            other => bail!("the benchmark has no peer for {other}"),
        };
        let one = match scale {
            CUDA_R_32I => 1,
            CUDA_R_32F | CUDA_C_32F => 1f32.to_bits().into(),
            _ => 1f64.to_bits().into(),
        };
        Ok(Self { input, output, compute, scale, one })
    }
}

impl Peer {
    /// Asks the heuristic for its choices for `row`. Each run reads `vectors`.
    pub fn new<D: Pod>(stream: &Stream, row: &Row, vectors: &Vectors<D>) -> Result<Self> {
        let ([m, n, k], [order_a, order_b]) = (row.size.map(|side| side as u64), row.orders());
        let Types { input, output, compute, scale, one } = Types::of(row.element)?;
        let operation = lt::create_matmul_desc(compute, scale)?;
        let describe = |attribute, order, rows: u64, columns: u64| {
            // A row-major matrix is its column-major transpose, which is what the product takes.
            let transpose = i32::from(order == Matrix::ColumnMajor);
            // SAFETY: the attribute is a 32-bit integer.
            unsafe { set(operation, attribute as u32, transpose) }?;
            let (contiguous, strided) =
                if transpose == 1 { (rows, columns) } else { (columns, rows) };
            anyhow::Ok(lt::create_matrix_layout(input, contiguous, strided, contiguous as i64)?)
        };
        let layouts = [
            describe(Attribute::CUBLASLT_MATMUL_DESC_TRANSA, order_b, k, n)?,
            describe(Attribute::CUBLASLT_MATMUL_DESC_TRANSB, order_a, m, k)?,
            lt::create_matrix_layout(output, n, m, n as i64)?,
        ];
        let strides = row.strides();
        for (layout, stride) in layouts.into_iter().zip([strides.b, strides.a, strides.d]) {
            use sys::cublasLtMatrixLayoutAttribute_t::*;
            let (count, stride) = (row.batches as i32, stride as i64);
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
        let (handle, workspace) = (lt::create_handle()?, Buffer::zeros(stream, WORKSPACE_BYTES)?);
        let scalars = [one, if row.epilogue == Epilogue::Residual { one } else { 0 }];
        let intermediate = (row.epilogue == Epilogue::SwiGlu)
            .then(|| Buffer::zeros(stream, (m * n) as usize))
            .transpose()?;
        let algorithms = Vec::new();
        let mut peer =
            Self { handle, operation, layouts, scalars, intermediate, algorithms, workspace };
        peer.fuse(row.epilogue, vectors, stream)?;
        peer.algorithms = peer.heuristic_choices()?;
        ensure!(peer.choices() > 0, "cuBLASLt has no algorithm for {row}");
        Ok(peer)
    }

    /// How many algorithms there are.
    pub fn choices(&self) -> usize {
        self.algorithms.len()
    }

    /// Queues the row's work, with algorithm `choice`.
    ///
    /// # Safety
    /// The pointers must be to the row's packed matrices. They and the vectors stay valid while it runs.
    pub unsafe fn run(
        &mut self,
        choice: usize,
        [a, b]: [*const c_void; 2],
        d: *mut c_void,
        stream: &Stream,
    ) -> Result<()> {
        let ([layout_b, layout_a, layout_d], [alpha, beta]) = (self.layouts, self.scalars);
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

    /// Queues the kernel that makes D of A·B, if the row has one.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn gate(&self, d: *mut c_void, stream: &Stream) -> Result<()> {
        let Some(product) = &self.intermediate else { return Ok(()) };
        let (pairs, len) =
            (product.as_slice().device_ptr(stream)?.cast(), product.len() as u32 / 8);
        let grid = [len.div_ceil(swiglu::THREADS * swiglu::VECTORS), 1, 1];
        // SAFETY: D has half the elements of A·B, whose rows are whole vectors.
        Ok(unsafe { GATE.launch(stream, grid, &Gate { pairs, results: d.cast(), len }) }?)
    }

    fn fuse<D: Pod>(&self, epilogue: Epilogue, from: &Vectors<D>, stream: &Stream) -> Result<()> {
        use Attribute::*;
        let (bias, operation) = (from.bias.as_slice().device_ptr(stream)?, self.operation);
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
                for ((mode, pointer), scales) in sides.into_iter().zip(&from.scales) {
                    set(operation, mode, OUTER_VECTOR)?;
                    set(operation, pointer as u32, scales.as_slice().device_ptr(stream)?)?;
                }
            }
        }
        Ok(())
    }

    fn heuristic_choices(&self) -> Result<Vec<sys::cublasLtMatmulAlgo_t>> {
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
            sys::cublasLtMatmulAlgoGetHeuristic(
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
            )
            .result()?;
            lt::destroy_matmul_pref(preference)?;
            let found: &[sys::cublasLtMatmulHeuristicResult_t] =
                found[..count as usize].assume_init_ref();
            Ok(found.iter().map(|result| result.algo).collect())
        }
    }
}

/// # Safety
/// The description must be live, and `T` the attribute's type.
unsafe fn set<T>(operation: sys::cublasLtMatmulDesc_t, attribute: u32, value: T) -> Result<()> {
    type Set = unsafe extern "C" fn(sys::cublasLtMatmulDesc_t, u32, *const c_void, usize) -> u32;
    // SAFETY: that is the function's type, and the caller vouches for its arguments.
    let status = unsafe {
        let set = sys::culib().get::<Set>(b"cublasLtMatmulDescSetAttribute")?;
        set(operation, attribute, (&raw const value).cast(), size_of::<T>())
    };
    ensure!(status == 0, "cuBLASLt refused attribute {attribute} with status {status}");
    Ok(())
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
