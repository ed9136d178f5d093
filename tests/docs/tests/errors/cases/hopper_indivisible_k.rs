use falchion::layout::{ColumnMajor, RowMajor};
use falchion::warp::Wgmma;

falchion::gemm_config! {
    struct Config;
    mma: Wgmma<falchion::f16, 128>, layouts: (RowMajor, ColumnMajor),
    tile: (128, 128, 48), stages: 4, cluster: (1, 1)
}

fn main() {}
