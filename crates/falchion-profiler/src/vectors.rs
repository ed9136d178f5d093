//! What the epilogues read beside their matrices.

use bytemuck::Pod;
use falchion::numbers::Element;
use falchion::{Buffer, Stream};
use falchion_reference::fill::Pattern;
use falchion_reference::{self as reference, Gemm as Reference};

use crate::error::Result;
use crate::problem::{Epilogue, Problem};

/// A problem's bias and scales. Those that its epilogue does not read are empty.
pub struct Vectors<D> {
    pub epilogue: Epilogue,
    pub bias: Buffer<D>,
    /// For the rows and for the columns.
    pub scales: [Buffer<f32>; 2],
}

/// Where a problem's vectors lie. The default serves an epilogue that reads none.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "only cuBLASLt takes them"))]
pub struct VectorAddresses {
    pub(crate) bias: u64,
    pub(crate) scales: [u64; 2],
}

impl<D: Element + Pod> Vectors<D> {
    /// A normal bias, and scales between ½ and 2.
    pub fn new(stream: &Stream, problem: &Problem) -> Result<Self> {
        let Problem { size: [m, n, _], epilogue, .. } = *problem;
        let len = |len, reader| if epilogue == reader { len } else { 0 };
        let scales = |side, seed| -> Result<_> {
            let pattern = Pattern::Uniform { min: 0.5, max: 2.0, scale: None };
            let scales = pattern.matrix(1, len(side, Epilogue::RowColumnScale), seed)?;
            Ok(Buffer::from_slice(stream, &scales)?)
        };
        let normal = Pattern::Gaussian { mean: 0.0, deviation: 1.0, scale: None };
        let bias = Buffer::from_slice(stream, &normal.matrix(1, len(n, Epilogue::BiasGelu), 0)?)?;
        Ok(Self { epilogue, bias, scales: [scales(m, 1)?, scales(n, 2)?] })
    }

    pub fn addresses(&self, stream: &Stream) -> Result<VectorAddresses> {
        let [rows, columns] = self.scales.each_ref().map(|it| it.as_slice().device_ptr(stream));
        let bias = self.bias.as_slice().device_ptr(stream)? as u64;
        Ok(VectorAddresses { bias, scales: [rows? as u64, columns? as u64] })
    }

    /// Gives the reference the epilogue, except for the residual, which is a matrix.
    pub fn expect<'a>(&'a self, gemm: Reference<'a>) -> Reference<'a> {
        let [rows, columns] = self.scales.each_ref().map(Buffer::as_slice);
        match self.epilogue {
            Epilogue::None | Epilogue::Residual => gemm,
            Epilogue::BiasGelu => {
                gemm.bias(self.bias.as_slice()).activation(reference::Activation::FastGeluTanh)
            }
            Epilogue::SwiGlu => gemm.gated(reference::Activation::Silu),
            Epilogue::RowColumnScale => gemm.row_scales(rows).column_scales(columns),
        }
    }
}

/// Gives the same to a handle's call or a kernel's problem.
macro_rules! with_epilogue {
    ($call:expr, $vectors:expr) => {{
        use falchion::Activation::{FastGeluTanh, Silu};
        use $crate::problem::Epilogue;
        let (call, Vectors { epilogue, bias, scales: [rows, columns] }) = ($call, $vectors);
        match epilogue {
            Epilogue::None | Epilogue::Residual => call,
            Epilogue::BiasGelu => call.bias(bias).activation(FastGeluTanh),
            Epilogue::SwiGlu => call.gated(Silu),
            Epilogue::RowColumnScale => call.row_scales(rows).column_scales(columns),
        }
    }};
}

pub(crate) use with_epilogue;
