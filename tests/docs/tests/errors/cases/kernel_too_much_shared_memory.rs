use falchion::arch::{Arch, Resources};

fn body(_: &u32) {}

falchion::kernel! {
    static GREEDY: Kernel<u32> {
        body: body, resources: Resources::new(Arch::Sm90a, 128).with_shared_bytes(256 * 1024)
    }
}

fn main() {}
