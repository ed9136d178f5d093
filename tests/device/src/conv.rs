//! Convolutions with a user's fusion.

use falchion::conv::{Filter, Im2col};
use falchion::fusion::*;
use falchion::layout::{ColumnMajor, RowMajor};
use falchion::numbers::typenum::U1;
use falchion::warp::Wgmma;
use falchion::{bf16, gemm_config, gemm_kernel};

parameters! {
    /// A leaky ReLU with a slope for each channel.
    #[derive(Debug)]
    pub struct Prelu<'a> {
        /// The slopes below zero.
        pub slopes: Vector<'a, f32>,
    }
}

impl Fusion for Prelu<'_> {
    type Output = f32;

    fn build(self) -> impl Epilogue {
        acc().zip(per_column(self.slopes)).map(|(x, slope)| if x < 0.0 { slope * x } else { x })
    }
}

gemm_config! {
    /// A small tile that loads windows.
    pub struct Windows;
    mma: Wgmma<bf16, 64>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 64, 64), stages: 6, cluster: (1, 1), a: Im2col<_, U1>, b: Filter<_, U1>
}

gemm_kernel! {
    /// The forward pass, with [`Prelu`].
    pub CONV_PRELU, Windows, Prelu<'_>
}
