//! An epilogue that reduces rows: it writes the logits, and finds each row's largest on the way.

use bytemuck::{Pod, Zeroable};
use falchion::fusion::*;
use falchion::layout::{ColumnMajor, RowMajor};
use falchion::reduction::Operation;
use falchion::warp::Wgmma;
use falchion::{bf16, gemm_config, gemm_kernel};

/// A logit, and where it stands in its row.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Best {
    /// The accumulator, before it is rounded to D.
    pub logit: f32,
    /// The logit's column.
    pub column: u32,
}

impl Best {
    /// What a row starts from. It stays if all the row's logits are NaN.
    pub const NONE: Self = Self { logit: f32::NEG_INFINITY, column: u32::MAX };
}

/// Keeps the larger logit, and of equal ones the first, so the order of combining does not matter.
#[derive(Clone, Copy)]
struct ArgMax;

impl Operation<Best> for ArgMax {
    fn identity(self) -> Best {
        Best::NONE
    }

    fn combine(self, x: Best, y: Best) -> Best {
        let is_better = (y.logit > x.logit) | (y.logit == x.logit) & (y.column < x.column);
        if is_better | x.logit.is_nan() { y } else { x }
    }
}

parameters! {
    /// Where the answers go.
    #[derive(Debug)]
    pub struct RowArgMax<'a> {
        /// An entry for each row, which starts as [`Best::NONE`].
        pub best: VectorMut<'a, Best>,
    }
}

impl Fusion for RowArgMax<'_> {
    type Output = bf16;

    fn build(self) -> impl Epilogue {
        acc()
            .zip(coordinates())
            .map(|(logit, at)| Best { logit, column: at.column })
            .reduce_rows(ArgMax, self.best)
            .map(|element| element.logit)
    }
}

gemm_config! {
    struct PingPong;
    mma: Wgmma<bf16, 128>, layouts: (RowMajor, ColumnMajor),
    tile: (128, 128, 64), stages: 6, cluster: (1, 2), ping_pong: true
}

gemm_kernel! {
    /// The product of `bf16` matrices, with [`RowArgMax`].
    pub ROW_ARGMAX, PingPong, RowArgMax<'_>
}
