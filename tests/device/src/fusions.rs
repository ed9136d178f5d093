//! Two fusions that use every source and adaptor, on every mainloop.

#![expect(missing_docs)]

use falchion::arch::mma::{F16F32M16N8K8, F16F32M16N8K16};
use falchion::fusion::*;
use falchion::layout::{ColumnMajor, RowMajor};
use falchion::reduction::{Max, Sum};
use falchion::thread::Fma;
use falchion::threadblock::mainloop::{DoubleBuffered, Multistage};
use falchion::warp::{Simt, TensorOp, Wgmma};
use falchion::{f16, gemm_config, gemm_kernel};

parameters! {
    /// The operands of both fusions. Only `bias` and `sums` have the columns of A·B, not those of D.
    pub struct Operands<'a> {
        pub bias: Vector<'a, f16>,
        pub sums: MatrixMut<'a, f32>,
        pub scale: Vector<'a, f32>,
        pub rows: Vector<'a, i8>,
        pub columns: Vector<'a, f64>,
        pub other: Matrix<'a, f16>,
        pub copy: MatrixMut<'a, i16>,
        pub row_sums: VectorMut<'a, f32>,
        pub column_maxima: VectorMut<'a, i32>,
    }
}

impl Operands<'_> {
    #[inline(always)]
    fn biased(self) -> impl Values<Item = f32> {
        acc().zip(per_column(self.bias)).map(|(x, bias)| x + bias).store(self.sums)
    }

    #[inline(always)]
    fn finish(self, start: impl Values<Item = f32>) -> impl Values<Item = i32> {
        let place = coordinates()
            .zip(batch())
            .map(|(at, batch)| (at.row % 5 + at.column % 7 * 2 + batch % 3) as f32);
        let scaled = start.zip(per_tensor(self.scale).zip(per_row(self.rows)));
        let added = per_column(self.columns).zip(per_element(self.other)).zip(c().zip(place));
        scaled
            .zip(added)
            .map(|((x, (scale, row)), ((column, other), (c, place)))| {
                x * scale + row + column + other - c + place
            })
            .store(self.copy)
            .reduce_rows(Sum, self.row_sums)
            .map(|x| x as i32)
            .reduce_columns(Max, self.column_maxima)
    }
}

parameters! {
    pub struct Single<'a> {
        pub operands: Operands<'a>,
    }
}

impl Fusion for Single<'_> {
    type Output = f16;

    fn build(self) -> impl Epilogue {
        self.operands.finish(self.operands.biased())
    }
}

parameters! {
    pub struct Paired<'a> {
        pub operands: Operands<'a>,
    }
}

impl Fusion for Paired<'_> {
    type Output = f16;

    fn build(self) -> impl Epilogue {
        self.operands
            .finish(self.operands.biased().column_pairs().map(|(even, odd)| even - 2.0 * odd))
    }
}

parameters! {
    /// This fusion reads only vectors, so a tile's results wait in registers.
    pub struct Light<'a> {
        pub bias: Vector<'a, f16>,
        pub rows: Vector<'a, i8>,
        pub columns: Vector<'a, f64>,
    }
}

impl Fusion for Light<'_> {
    type Output = f16;

    fn build(self) -> impl Epilogue {
        let scales = per_row(self.rows).zip(per_column(self.columns));
        let biased = acc().zip(per_column(self.bias));
        biased.zip(scales).map(|((x, bias), (row, column))| (x + bias) * row + column)
    }
}

parameters! {
    /// D = A·B + 2⁻⁴⁰·C in `f64`, which `f32` would lose.
    pub struct Precise {}
}

impl Fusion for Precise {
    type Output = f64;

    fn build(self) -> impl Epilogue {
        acc().to::<f64>().zip(c().to::<f64>()).map(|(x, c)| x + c / (1u64 << 40) as f64)
    }
}

parameters! {
    /// The larger of each two columns, in bytes.
    pub struct MaxOut {}
}

impl Fusion for MaxOut {
    type Output = i8;

    fn build(self) -> impl Epilogue {
        acc().to::<i32>().column_pairs().map(|(even, odd)| even.max(odd))
    }
}

parameters! {
    /// Its `build` drops one reduction and doubles the other, so their number is right.
    pub struct Crossed<'a> {
        pub dropped: VectorMut<'a, f32>,
        pub doubled: VectorMut<'a, f32>,
        /// `build` never names it.
        pub unnamed: Vector<'a, f32>,
    }
}

impl Fusion for Crossed<'_> {
    type Output = f16;

    fn build(self) -> impl Epilogue {
        let summed = acc().reduce_rows(Sum, self.doubled);
        summed.zip(summed).map(|(x, y)| x + y)
    }
}

gemm_config! {
    struct Shared;
    mma: Wgmma<f16, 64>, layouts: (RowMajor, ColumnMajor),
    tile: (128, 64, 64), stages: 3, cluster: (2, 1)
}
gemm_config! {
    struct Wide;
    mma: Wgmma<f16, 128>, layouts: (RowMajor, ColumnMajor),
    tile: (128, 128, 64), stages: 3, cluster: (2, 1)
}
gemm_config! {
    struct PingPong;
    mma: Wgmma<f16, 128>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 128, 64), stages: 3, cluster: (1, 2), ping_pong: true
}
gemm_config! {
    struct Compact;
    mma: Wgmma<f16, 48>, layouts: (RowMajor, ColumnMajor),
    tile: (128, 48, 64), stages: 3, cluster: (1, 1), kernel: Compact
}
gemm_config! {
    struct Swapped;
    mma: Wgmma<f16, 32>, layouts: (RowMajor, ColumnMajor),
    tile: (32, 64, 64), stages: 3, cluster: (1, 2), kernel: Swapped
}
gemm_config! {
    struct Partitioned;
    mma: TensorOp<F16F32M16N8K16, 2, 4>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 32, 64), stages: 2, mainloop: Multistage, partitions: 2
}
gemm_config! {
    struct Ampere;
    mma: TensorOp<F16F32M16N8K16, 2, 8>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 64, 32), stages: 3, mainloop: Multistage
}
gemm_config! {
    struct Turing;
    mma: TensorOp<F16F32M16N8K8, 2, 4>, layouts: (ColumnMajor, RowMajor),
    tile: (64, 64, 32), stages: 2, mainloop: DoubleBuffered
}
gemm_config! {
    struct Doubles;
    mma: Simt<Fma<f64>, 4, 4>, layouts: (RowMajor, ColumnMajor),
    tile: (32, 32, 16), stages: 2, mainloop: Multistage
}
gemm_config! {
    struct Bytes;
    mma: Wgmma<i8, 256>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 256, 128), stages: 2, cluster: (1, 1)
}

gemm_kernel!(pub SINGLE_SHARED, Shared, Single<'_>);
gemm_kernel!(pub SINGLE_PING_PONG, PingPong, Single<'_>);
gemm_kernel!(pub SINGLE_COMPACT, Compact, Single<'_>);
gemm_kernel!(pub SINGLE_PARTITIONED, Partitioned, Single<'_>);
gemm_kernel!(pub SINGLE_TURING, Turing, Single<'_>);
gemm_kernel!(pub PAIRED_PING_PONG, PingPong, Paired<'_>);
gemm_kernel!(pub PAIRED_COMPACT, Swapped, Paired<'_>);
gemm_kernel!(pub PAIRED_AMPERE, Ampere, Paired<'_>);
gemm_kernel!(pub PAIRED_TURING, Turing, Paired<'_>);
gemm_kernel!(pub CROSSED, Turing, Crossed<'_>);
gemm_kernel!(pub LIGHT, Wide, Light<'_>);
gemm_kernel!(pub LIGHT_COMPACT, Compact, Light<'_>);
gemm_kernel!(pub PRECISE, Doubles, Precise);
gemm_kernel!(pub MAX_OUT, Bytes, MaxOut);
