//! What the fused rows read beside their matrices.

use anyhow::Result;
use bytemuck::Pod;
use falchion::numbers::Element;
use falchion::{Activation, Buffer, Gemm, Stream};
use falchion_reference::fill::Pattern;
use falchion_reference::{self as reference, Gemm as Reference};

use crate::suite::{Epilogue, Row};

/// A row's bias and scales.
pub struct Vectors<D> {
    epilogue: Epilogue,
    pub(crate) bias: Buffer<D>,
    /// For the rows and for the columns.
    pub(crate) scales: [Buffer<f32>; 2],
}

impl<D: Element + Pod> Vectors<D> {
    /// A normal bias, and scales between ½ and 2.
    pub fn new(stream: &Stream, row: &Row) -> Result<Self> {
        let [m, n, _] = row.size;
        let scales = |len, seed| {
            let scales = Pattern::Uniform { min: 0.5, max: 2.0, scale: None }.matrix(1, len, seed);
            anyhow::Ok(Buffer::from_slice(stream, &scales?)?)
        };
        let bias = Pattern::Gaussian { mean: 0.0, deviation: 1.0, scale: None }.matrix(1, n, 0)?;
        let bias = Buffer::from_slice(stream, &bias)?;
        Ok(Self { epilogue: row.epilogue, bias, scales: [scales(m, 1)?, scales(n, 2)?] })
    }

    /// Gives Falchion's call the row's epilogue.
    pub fn fuse<'a>(&'a self, gemm: Gemm<'a, D>) -> Gemm<'a, D> {
        match self.epilogue {
            Epilogue::None => gemm,
            Epilogue::BiasGelu => gemm.bias(&self.bias).activation(Activation::GeluTanh),
            Epilogue::Residual => gemm.beta(1),
            Epilogue::SwiGlu => gemm.gated(Activation::Silu),
            Epilogue::RowColumnScale => {
                gemm.row_scales(&self.scales[0]).column_scales(&self.scales[1])
            }
        }
    }

    /// Gives the reference the same, except for the residual, which is a matrix.
    pub(crate) fn expect<'a>(&'a self, gemm: Reference<'a>) -> Reference<'a> {
        let [rows, columns] = self.scales.each_ref().map(Buffer::as_slice);
        match self.epilogue {
            Epilogue::None | Epilogue::Residual => gemm,
            Epilogue::BiasGelu => {
                gemm.bias(self.bias.as_slice()).activation(reference::Activation::GeluTanh)
            }
            Epilogue::SwiGlu => gemm.gated(reference::Activation::Silu),
            Epilogue::RowColumnScale => gemm.row_scales(rows).column_scales(columns),
        }
    }
}
