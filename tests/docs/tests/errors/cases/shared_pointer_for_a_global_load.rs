use falchion::arch::global;
use falchion::arch::shared::SharedPtr;

fn first(tile: SharedPtr<f32>) -> f32 {
    unsafe { global::load(tile) }
}

fn main() {}
