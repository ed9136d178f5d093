//! What the epilogues read beside their matrices.

use falchion::numbers::{ElementType, with_element};
use falchion::runtime::Slice;
use falchion::{Buffer, Stream, gemm};
use falchion_reference::fill::Pattern;
use falchion_reference::{self as reference, AnyMatrix, Gemm as Reference};

use crate::error::Result;
use crate::problem::{Epilogue, Problem};

/// A problem's bias and scales. Those that its epilogue does not read are empty.
pub struct Vectors {
    epilogue: Epilogue,
    /// The type of D, and so of the bias.
    element: ElementType,
    bias: Buffer<u8>,
    /// The scales of the rows and of the columns.
    scales: [Buffer<f32>; 2],
}

/// Where a problem's vectors lie. The default serves an epilogue that reads none.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "only cuBLASLt takes them"))]
pub struct VectorAddresses {
    pub(crate) bias: u64,
    pub(crate) scales: [u64; 2],
}

impl Vectors {
    /// A normal bias, and scales between ½ and 2.
    pub fn new(stream: &Stream, problem: &Problem) -> Result<Self> {
        let Problem { size: [m, n, _], epilogue, .. } = *problem;
        let scales = |side, seed| -> Result<_> {
            let pattern = Pattern::Uniform { min: 0.5, max: 2.0, scale: None };
            let len = if epilogue == Epilogue::RowColumnScale { side } else { 0 };
            let scales = pattern.matrix(1, len, seed)?;
            Ok(Buffer::from_slice(stream, &scales)?)
        };
        let normal = Pattern::Gaussian { mean: 0.0, deviation: 1.0, scale: None };
        let [.., element] = problem.stored_types();
        let bias = normal.bytes(element, 1, if epilogue.has_bias() { n } else { 0 }, 0)?;
        let bias = Buffer::from_slice(stream, &bias)?;
        Ok(Self { epilogue, element, bias, scales: [scales(m, 1)?, scales(n, 2)?] })
    }

    pub fn addresses(&self, stream: &Stream) -> Result<VectorAddresses> {
        let [rows, columns] = self.scales.each_ref().map(|it| it.as_slice().device_ptr(stream));
        let bias = self.bias.as_slice().device_ptr(stream)? as u64;
        Ok(VectorAddresses { bias, scales: [rows? as u64, columns? as u64] })
    }

    /// Gives the vectors to a `call` that will run on `stream`, and already has its activation.
    pub fn give_to<'a>(
        &'a self,
        call: gemm::Problem<'a>,
        stream: &Stream,
    ) -> Result<gemm::Problem<'a>> {
        let [rows, columns] = &self.scales;
        Ok(match self.epilogue {
            Epilogue::None | Epilogue::Residual | Epilogue::SwiGlu => call,
            Epilogue::Bias | Epilogue::BiasRelu | Epilogue::BiasGelu => {
                let start = self.bias.as_slice().device_ptr(stream)?;
                let len = self.bias.len() / self.element.unit_bytes();
                // SAFETY: these are the buffer's elements, which were just claimed for the stream.
                with_element!(self.element, T => call.bias(unsafe { Slice::<T>::from_raw(start.cast(), len) }))
            }
            Epilogue::RowColumnScale => call.row_scales(rows).column_scales(columns),
        })
    }

    /// Gives the reference the epilogue, except for the residual, which is a matrix.
    pub fn expect<'a>(&'a self, gemm: Reference<'a>) -> Result<Reference<'a>> {
        let [rows, columns] = self.scales.each_ref().map(Buffer::as_slice);
        let bias = || AnyMatrix::row(self.element, self.bias.as_slice());
        Ok(match self.epilogue {
            Epilogue::None | Epilogue::Residual => gemm,
            Epilogue::Bias => gemm.bias(bias()?),
            Epilogue::BiasRelu => gemm.bias(bias()?).activation(reference::Activation::Relu),
            Epilogue::BiasGelu => {
                gemm.bias(bias()?).activation(reference::Activation::FastGeluTanh)
            }
            Epilogue::SwiGlu => gemm.gated(reference::Activation::Silu),
            Epilogue::RowColumnScale => gemm.row_scales(rows).column_scales(columns),
        })
    }
}
