use falchion::arch::mbarrier::Mbarrier;
use falchion::arch::tma::{self, TensorMap};

fn fetch(tile: *mut f32, map: &TensorMap, full: Mbarrier) {
    tma::load(tile, map, [0, 0], full);
}

fn main() {}
