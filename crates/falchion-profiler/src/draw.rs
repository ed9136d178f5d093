//! Problems drawn at random over every type, order, epilogue and size.

use fastrand::Rng;

use crate::suite::Suite;

/// The n and k of linear layers in public models, whole or cut for tensor parallelism.
#[rustfmt::skip]
const WEIGHTS: [[u32; 2]; 39] = [
    [576, 1536], [576, 7168], [768, 768], [768, 3072], [896, 4864], [960, 576], [1024, 1024], [1024, 4096],
    [1152, 1152], [1152, 4304], [1280, 5120], [1280, 8192], [1536, 8960], [2304, 768], [2304, 9216], [2560, 9728],
    [2880, 4096], [3072, 768], [3072, 8192], [3584, 18944], [4096, 1024], [4096, 11008], [4304, 1152], [4608, 3584],
    [4864, 896], [5120, 1280], [5120, 2880], [5120, 13824], [6144, 4096], [7168, 2048], [7168, 5120], [7392, 8192],
    [8192, 1024], [8192, 3696], [8960, 1536], [9216, 2304], [9216, 3072], [9728, 2560], [11008, 4096],
];

const HALVES: &[&str] = &["bf16", "f16"];
const REALS: &[&str] = &["bf16", "f16", "f32", "f64"];
const ANY_ORDER: &[&str] = &["NN", "NT", "TN", "TT"];

/// The groups of a drawn suite.
pub const GROUPS: [Group; 12] = [
    Group::new("forward", HALVES, &["TN"], Sizes::Layer),
    Group::new("kn_weights", HALVES, &["TT"], Sizes::Layer),
    Group::new("backward", &["bf16"], &["TT", "NT"], Sizes::Gradient),
    Group::new("layers", &["bf16"], &["TN"], Sizes::Layer).with(&[
        "bias_gelu",
        "residual",
        "swiglu",
    ]),
    Group::new("fp8", &["e4m3"], &["TN"], Sizes::Layer).with(&["none", "row_col_scale"]),
    Group::new("int8", &["s8"], &["TN"], Sizes::Layer),
    Group::new("tf32", &["tf32"], ANY_ORDER, Sizes::Aligned(4096)),
    Group::new("f32", &["f32"], ANY_ORDER, Sizes::Aligned(4096)),
    Group::new("f64", &["f64"], ANY_ORDER, Sizes::Aligned(4096)),
    Group::new("complex", &["c32", "c64"], ANY_ORDER, Sizes::Aligned(2048)),
    Group::new("batched", REALS, ANY_ORDER, Sizes::Batched),
    Group::new("ragged", REALS, ANY_ORDER, Sizes::Ragged),
];

/// A kind of problem. Each row takes one entry from each of its lists.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    name: &'static str,
    types: &'static [&'static str],
    layouts: &'static [&'static str],
    epilogues: &'static [&'static str],
    sizes: Sizes,
}

/// How a group's sizes are drawn. Their logarithms are spread evenly.
#[derive(Clone, Copy, Debug)]
pub enum Sizes {
    /// A model's weight, and from 1 to 8,192 rows.
    Layer,
    /// The gradient of such a layer's input in the order `TT`, and otherwise of its weight, for 256 to 16,384 rows.
    Gradient,
    /// Multiples of 8, from 32 up to this.
    Aligned(u32),
    /// From 8 to 512 products, whose sides are multiples of 8 from 32 to 512.
    Batched,
    /// Any numbers from 17 to 6,000.
    Ragged,
    /// From 1 to 16,384 rows, and an n and a k that are multiples of 8 from 64 to 32,768.
    Wide,
    /// An m and an n from 32 to 1,024, and a k from 4,096 to 262,144, all multiples of 8.
    Deep,
    /// Multiples of 8 from 1,024 to 4,608.
    Large,
}

impl Group {
    /// A group of plain products. The lists hold a suite's words.
    pub const fn new(
        name: &'static str,
        types: &'static [&'static str],
        layouts: &'static [&'static str],
        sizes: Sizes,
    ) -> Self {
        Self { name, types, layouts, epilogues: &["none"], sizes }
    }

    /// The group with these `epilogues`.
    #[must_use]
    pub const fn with(self, epilogues: &'static [&'static str]) -> Self {
        Self { epilogues, ..self }
    }

    /// One line of a suite.
    fn row(&self, random: &mut Rng) -> String {
        let [element, layout, epilogue] = [self.types, self.layouts, self.epilogues]
            .map(|words| words[random.usize(..words.len())]);
        let [outputs, inputs] = WEIGHTS[random.usize(..WEIGHTS.len())];
        let mut size = |least: u32, most: u32, unit: u32| {
            let drawn = f64::from(least) * (f64::from(most) / f64::from(least)).powf(random.f64());
            (drawn / f64::from(unit)).round() as u32 * unit
        };
        let [m, n, k, batch] = match self.sizes {
            Sizes::Layer => [size(1, 8192, 1), outputs, inputs, 1],
            Sizes::Gradient if layout == "TT" => [size(256, 16_384, 64), inputs, outputs, 1],
            Sizes::Gradient => [outputs, inputs, size(256, 16_384, 64), 1],
            Sizes::Aligned(most) => [size(32, most, 8), size(32, most, 8), size(32, most, 8), 1],
            Sizes::Batched => {
                [size(32, 512, 8), size(32, 512, 8), size(32, 512, 8), size(8, 512, 1)]
            }
            Sizes::Ragged => [size(17, 6000, 1), size(17, 6000, 1), size(17, 6000, 1), 1],
            Sizes::Wide => [size(1, 16_384, 1), size(64, 32_768, 8), size(64, 32_768, 8), 1],
            Sizes::Large => [size(1024, 4608, 8), size(1024, 4608, 8), size(1024, 4608, 8), 1],
            Sizes::Deep => [size(32, 1024, 8), size(32, 1024, 8), size(4096, 262_144, 8), 1],
        };
        format!("{},{element},{layout},{m},{n},{k},{batch},{epilogue}\n", self.name)
    }
}

/// A suite with a row of each of `groups`, of which there are from 1 to 10,000.
pub fn draw(groups: impl Iterator<Item = Group>, seed: u64) -> Suite {
    let (mut random, header) = (Rng::with_seed(seed), crate::suite::COLUMNS.join(","));
    let rows = String::from_iter(groups.map(|group| group.row(&mut random)));
    format!("{header}\n{rows}").parse().expect("a group draws only what a suite may hold")
}

impl Suite {
    /// 120 problems over every type, order, epilogue and size: ten in each of twelve groups.
    ///
    /// ```
    /// let suite = falchion_profiler::Suite::draw(7);
    /// assert_eq!((suite.rows.len(), &*suite.rows[119].group), (120, "ragged"));
    /// ```
    pub fn draw(seed: u64) -> Self {
        draw(GROUPS.into_iter().flat_map(|group| [group; 10]), seed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_its_own_rows_and_all_are_within_their_groups_ranges() {
        let names = |seed| Vec::from_iter(Suite::draw(seed).rows.iter().map(ToString::to_string));
        assert_eq!(names(1), names(1));
        assert_ne!(names(1), names(2));
        for row in (0..50).flat_map(|seed| Suite::draw(seed).rows) {
            let (size @ [m, n, k], batches) = (row.problem.size, row.problem.batches);
            let are_within = |least, most, unit| {
                size.iter().all(|side| (least..=most).contains(side) && side % unit == 0)
            };
            let is_weight = |n: usize, k: usize| WEIGHTS.contains(&[n as u32, k as u32]);
            let holds = match &*row.group {
                "backward" => is_weight(k, n) && m % 64 == 0 || is_weight(m, n) && k % 64 == 0,
                "tf32" | "f32" | "f64" => are_within(32, 4096, 8),
                "complex" => are_within(32, 2048, 8),
                "batched" => are_within(32, 512, 8) && (8..=512).contains(&batches),
                "ragged" => are_within(17, 6000, 1),
                _ => is_weight(n, k) && (1..=8192).contains(&m),
            };
            assert!(holds, "{row}");
        }
    }
}
