use falchion::layout::{ColumnMajor, RowMajor};
use falchion::warp::Wgmma;

falchion::gemm_config! {
    struct Config;
    mma: Wgmma<falchion::f16, 256>, layouts: (RowMajor, ColumnMajor),
    tile: (128, 256, 64), stages: 5, cluster: (1, 1)
}

fn main() {}
