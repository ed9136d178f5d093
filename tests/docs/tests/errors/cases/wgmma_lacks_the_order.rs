use falchion::layout::{ColumnMajor, RowMajor};
use falchion::warp::Wgmma;

falchion::gemm_config! {
    struct Config;
    mma: Wgmma<i8, 128>, layouts: (ColumnMajor, RowMajor),
    tile: (128, 128, 128), stages: 4, cluster: (1, 1)
}

fn main() {}
