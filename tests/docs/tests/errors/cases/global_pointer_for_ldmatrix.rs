fn fragments(row: *const [u32; 4]) -> [u32; 4] {
    falchion::arch::matrix::load(row)
}

fn main() {}
