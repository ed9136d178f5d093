//! Packing a quantised weight, whatever checkpoint it comes from.
//!
//! A kernel rounds each weight to the activations' type, which may be `f16`. So each row's scales are multiplied by
//! a power of two that brings its weights to the top of that range, and its factor takes that back in `f32`.

use falchion_core::{bf16, f16};
use rayon::prelude::*;

use super::grouping::{Grouping, PADDING};
use super::record::Group;
use super::{Error, Format, PackedWeight, WeightLayout};
use crate::encoding::E2M1_SHIFT;
use crate::{Codes, Encoding, Scales};

/// The exponent of a row's largest possible weight, once it is normalised. The scale of `e2m1` needs room to rise.
fn top_exponent(codes: Codes) -> i32 {
    if codes == Codes::E2m1 { 10 } else { 14 }
}

/// What kernels divide weights with these `codes` by, and their rows' factors make up for.
fn divisor(codes: Codes) -> f64 {
    if codes == Codes::E2m1 { f64::from(1 << E2M1_SHIFT) } else { 1.0 }
}

/// A checkpoint's weight, row by row.
pub(super) struct Source<'a> {
    pub shape: [usize; 2],
    pub codes: Codes,
    pub groups: Groups,
    /// Gives a row's group of some number.
    pub group: &'a (dyn Fn(usize, usize) -> Group + Sync),
    /// Writes a row's codes.
    pub read: &'a (dyn Fn(usize, &mut [u8]) + Sync),
    /// The factor on all weights.
    pub factor: f32,
}

/// Which columns share a scale.
pub(super) enum Groups {
    /// Each run of so many, whose scales are stored in this way.
    Exact(u32, Scales),
    /// Those with the same number. Their scales are floats, and stay so if that is exact.
    Numbered(Vec<u32>, Scales),
}

impl Source<'_> {
    pub fn pack(&self) -> Result<PackedWeight, Error> {
        let (encoding, grouping) = self.encoding();
        let reordered = grouping.is_reordered().then_some(&grouping.order[..]);
        let layout =
            WeightLayout::new(Format::Quantized(encoding), self.shape, reordered.map(<[_]>::len))?;
        PackedWeight::assemble(layout, reordered.unwrap_or_default(), |row, records| {
            Ok(self.pack_row(row, encoding, &grouping, records))
        })
    }

    /// The smallest encoding that loses nothing.
    fn encoding(&self) -> (Encoding, Grouping) {
        let plain = |scales, group| Encoding { codes: self.codes, scales, group, has_zeros: false };
        let (numbers, given) = match self.groups {
            Groups::Exact(size, scales) => {
                return (plain(scales, size), Grouping::exact(self.shape[1], size));
            }
            Groups::Numbered(ref numbers, given) => (numbers, given),
        };
        let mut used = numbers.clone();
        used.sort_unstable();
        used.dedup();
        let all_groups = |holds: &(dyn Fn(&Group) -> bool + Sync)| {
            (0..self.shape[0])
                .into_par_iter()
                .all(|row| self.normalised(row, &used).0.iter().all(holds))
        };
        let has_zeros = !all_groups(&|group| group.zero == Group::new(self.codes, 0.0).zero);
        let is_exact = |scales: &Scales| match scales {
            Scales::F16 => all_groups(&|it| f16::from_f32(it.scale).to_f32() == it.scale),
            Scales::Bf16 => all_groups(&|it| bf16::from_f32(it.scale).to_f32() == it.scale),
            _ => false,
        };
        let scales = match used.len() <= 1 && !has_zeros {
            true => Scales::None,
            false => {
                [given, Scales::Bf16, Scales::F16].into_iter().find(is_exact).unwrap_or(Scales::F32)
            }
        };
        let with_size = |size| Encoding { has_zeros, ..plain(scales, size) };
        let grouping = Grouping::new(numbers, |size| with_size(size).planes().row_bytes());
        (with_size(grouping.size), grouping)
    }

    /// Fills a row's `records`, and returns its factor.
    fn pack_row(
        &self,
        row: usize,
        encoding: Encoding,
        grouping: &Grouping,
        records: &mut [u8],
    ) -> f32 {
        let mut codes = vec![0; self.shape[1]];
        (self.read)(row, &mut codes);
        let (mut groups, mut factor) = self.normalised(row, &grouping.sources);
        match encoding.scales {
            Scales::None => factor *= groups[0].scale,
            Scales::E5m3 => move_signs_to_codes(&mut groups, &mut codes, encoding.group),
            _ => {}
        }
        // A kernel would read this NaN as a number.
        if self.codes == Codes::E4m3 && codes.iter().any(|code| code & 0x7f == 0x7f) {
            factor = f32::NAN;
        }

        let (size, per_block) = (encoding.group as usize, encoding.groups() as usize);
        let (padding, record) =
            (Group::new(self.codes, 0.0), encoding.planes().row_bytes() as usize);
        for (block, record) in records.chunks_mut(record).enumerate() {
            for index in 0..per_block {
                let number = block * per_block + index;
                let group = groups.get(number).unwrap_or(&padding);
                encoding.write_group(record, index, group);
                for step in 0..size {
                    let column =
                        grouping.order.get(number * size + step).filter(|&&it| it != PADDING);
                    let code = column.map_or(group.zero, |&column| codes[column as usize]);
                    encoding.write_code(record, index * size + step, code);
                }
            }
        }
        factor
    }

    /// A row's groups with these `numbers`, and its factor. That is NaN if any scale is not finite.
    fn normalised(&self, row: usize, numbers: &[u32]) -> (Vec<Group>, f32) {
        let mut groups = Vec::from_iter(numbers.iter().map(|&it| (self.group)(row, it as usize)));
        if groups.iter().any(|it| !it.scale.is_finite() || !it.minimum.is_finite()) {
            groups.iter_mut().for_each(|it| (it.scale, it.minimum) = (0.0, 0.0));
            return (groups, f32::NAN);
        }
        let largest = groups.iter().map(|group| bound(self.codes, group)).fold(0.0, f64::max);
        // A product of `e2m1` and `e4m3` always fits `f16`.
        let fits = largest == 0.0 || matches!(self.groups, Groups::Exact(_, Scales::E5m3));
        let exponent =
            if fits { 0 } else { largest.log2().floor() as i32 - top_exponent(self.codes) };
        let power = 2f64.powi(exponent.max(f32::MIN_EXP - 1));
        for value in groups.iter_mut().flat_map(|it| [&mut it.scale, &mut it.minimum]) {
            *value = (f64::from(*value) / power) as f32;
        }
        (groups, (power * divisor(self.codes) * f64::from(self.factor)) as f32)
    }
}

/// The values of a row's `record` of one block.
pub(super) fn decode(encoding: Encoding, record: &[u8], factor: f32) -> Vec<f32> {
    let (size, factor) = (encoding.group as usize, f64::from(factor) / divisor(encoding.codes));
    let of_group = |index: usize| {
        let group = encoding.read_group(record, index);
        let codes = (index * size..).take(size).map(|k| encoding.read_code(record, k));
        codes.map(move |code| (group.value(encoding.codes, code) * factor) as f32)
    };
    (0..encoding.groups() as usize).flat_map(of_group).collect()
}

/// A bound on the magnitude of a group's weights, and of its scale and its minimum.
fn bound(codes: Codes, group: &Group) -> f64 {
    let largest_code = match codes {
        Codes::E2m1 => 6.0,
        Codes::Int4 => 15.0,
        Codes::Int6 => 32.0,
        Codes::Int8 => 255.0,
        Codes::E4m3 => 480.0,
    };
    let [of_scale, of_minimum] = group.multiples.map(|it| f64::from(it.unsigned_abs().max(1)));
    f64::from(group.scale.abs()) * of_scale * largest_code
        + f64::from(group.minimum.abs()) * of_minimum
}

/// Leaves groups of `size` 4-bit floats with the same values and positive scales, as [`Scales::E5m3`] needs.
fn move_signs_to_codes(groups: &mut [Group], codes: &mut [u8], size: u32) {
    for (group, codes) in groups.iter_mut().zip(codes.chunks_mut(size as usize)) {
        if group.scale == 0.0 {
            codes.fill(0);
        } else if group.scale < 0.0 {
            codes.iter_mut().for_each(|code| *code ^= 8);
        }
        group.scale = group.scale.abs();
    }
}
