use falchion::fusion::*;
use falchion::layout::{ColumnMajor, RowMajor};
use falchion::{f16, gemm_config, gemm_kernel, reduction::Sum, warp::Wgmma};

parameters! {
    struct RowSums<'a> { sums: VectorMut<'a, f32> }
}

impl Fusion for RowSums<'_> {
    type Output = f32;

    fn build(self) -> impl Epilogue {
        let x = acc().reduce_rows(Sum, self.sums);
        x.zip(x.map(|x| 2.0 * x)).map(|(x, y)| x + y)
    }
}

gemm_config! {
    struct Small;
    mma: Wgmma<f16, 64>, layouts: (RowMajor, ColumnMajor),
    tile: (64, 64, 64), stages: 4, cluster: (1, 1)
}
gemm_kernel!(ROW_SUMS, Small, RowSums<'_>);

fn main() {}
