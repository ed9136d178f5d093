use falchion::layout::{ColumnMajor, RowMajor};
use falchion::warp::Wgmma;

falchion::gemm_config! {
    struct Config;
    mma: Wgmma<f64, 128>, layouts: (RowMajor, ColumnMajor),
    tile: (128, 128, 64), stages: 4, cluster: (1, 1)
}

fn main() {}
