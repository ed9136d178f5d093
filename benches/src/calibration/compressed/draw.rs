//! Drawing such products, and the sizes of their groups.

use anyhow::Result;
use fastrand::Rng;

use super::Row;
use crate::calibration::Scope;

/// The formats that take turns. Their number shares no factor with that of the rows among which one is held out.
const FORMATS: [&str; 17] = [
    "int4_g128",
    "e4m3_block",
    "sparse_bf16",
    "q4_0",
    "int8_channel",
    "e4m3_block",
    "nvfp4",
    "int4_g128_zeros",
    "sparse_e4m3",
    "q4_k",
    "e4m3_block",
    "q8_0",
    "int4_g128",
    "sparse_s8",
    "e4m3_channel",
    "q6_k",
    "mxfp4",
];
/// What a row may ask beside its product, by how often it does. `sm_80` has only the kernels that Ampere runs.
const OPTIONS: [&str; 12] = [
    "none", "none", "none", "none", "none", "none", "none", "gated", "gated", "sm_80", "f32",
    "fp8_sums",
];

/// The formats and the options of grouped products, which take turns.
const GROUPED: [(&str, &str); 11] = [
    ("bf16", "none"),
    ("bf16", "gathered"),
    ("bf16", "along_k"),
    ("e4m3_block", "none"),
    ("bf16", "gathered"),
    ("mxfp4", "gated"),
    ("bf16", "gated"),
    ("int4_g128", "none"),
    ("bf16", "along_k"),
    ("e4m3_block", "gated"),
    ("bf16", "none"),
];

impl Row {
    /// The row with this `number` among those for a `scope`.
    pub(super) fn draw(scope: Scope, number: usize, random: &mut Rng) -> Result<Self> {
        if scope == Scope::Grouped {
            return Self::draw_grouped(GROUPED[number % GROUPED.len()], random);
        }
        let rows = if random.bool() { [1.0, 64.0] } else { [64.0, 6000.0] };
        let size = [(rows, 1), ([900.0, 30_000.0], 128), ([700.0, 16_000.0], 256)]
            .map(|(range, unit)| side(range, unit, random));
        Self::new(
            FORMATS[number % FORMATS.len()].parse()?,
            size,
            OPTIONS[random.usize(..OPTIONS.len())],
        )
    }

    /// A group has a quarter of a row to 1,500 on average, or along K at least 32 terms.
    fn draw_grouped((format, option): (&str, &str), random: &mut Rng) -> Result<Self> {
        let (groups, is_along_k) = (side([4.0, 256.0], 1, random), option == "along_k");
        let each = [if is_along_k { 32.0 } else { 0.25 }, 1500.0];
        let rows = side(each.map(|it| it * groups as f64), 1, random).max(2);
        let [weights, k] = [[4e7, 2.5e8], [512.0, 8192.0]].map(|range| side(range, 128, random));
        let n = (weights / groups / k).max(1).next_multiple_of(256);
        let size = if is_along_k { [n, k, rows] } else { [rows, n, k] };
        Ok(Self { groups, ..Self::new(format.parse()?, size, option)? })
    }

    /// The sizes of the groups, and then the indices of a gather.
    ///
    /// Each row or term picks a group. In half of the problems, some groups are up to four times as likely as others.
    pub(super) fn draw_sizes(&self, random: &mut Rng) -> Vec<u32> {
        let (spread, mut total) = (if random.bool() { 4f64 } else { 1.0 }, 0.0);
        let ends = Vec::from_iter((0..self.groups).map(|_| {
            total += spread.powf(random.f64());
            total
        }));
        let mut sizes = vec![0; self.groups.max(1)];
        for _ in 0..self.problem.size[if self.option == "along_k" { 2 } else { 0 }] {
            let pick = total * random.f64();
            sizes[ends.partition_point(|&end| end < pick)] += 1;
        }
        sizes.extend((0..self.problem.size[0]).map(|_| random.u32(..self.stored_rows() as u32)));
        sizes
    }
}

/// A multiple of `unit`. The logarithms of such sides are spread evenly.
fn side([least, most]: [f64; 2], unit: usize, random: &mut Rng) -> usize {
    ((least * (most / least).powf(random.f64())) as usize).next_multiple_of(unit)
}
