//! Integer codes in words: GPTQ, AWQ and compressed-tensors.

use falchion_core::Float;

use super::numbered;
use crate::Codes;
use crate::host::error::{Error, require};
use crate::host::quantized::{Groups, Source};
use crate::host::record::Group;
use crate::host::{PackedWeight, Table, WeightLayout};

/// A GPTQ layer with n outputs and k inputs in g groups, where a word has w = 32 / `bits` codes.
#[derive(Clone, Copy, Debug)]
pub struct Gptq<'a, S> {
    /// The codes, of shape (k / w, n).
    pub qweight: Table<'a, i32>,
    /// The zero points, of shape (g, n / w).
    pub qzeros: Table<'a, i32>,
    /// The scales, of shape (g, n).
    pub scales: Table<'a, S>,
    /// The group of each input, as a checkpoint with `desc_act` needs. Without it, groups are runs of inputs.
    pub g_idx: Option<&'a [i32]>,
    /// 4 or 8.
    pub bits: u32,
    /// The inputs in a group, or `None` if there is one group, which a checkpoint writes as −1.
    pub group_size: Option<usize>,
    /// What the stored zero points mean.
    pub version: GptqVersion,
}

/// A GPTQ checkpoint's `checkpoint_format`. Nothing in its tensors tells the two apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GptqVersion {
    /// `gptq`, which stores one less than each zero point.
    V1,
    /// `gptq_v2`, which stores the zero points themselves.
    V2,
}

/// An AWQ layer of the version `gemm`, with n outputs and k inputs in g groups.
#[derive(Clone, Copy, Debug)]
pub struct Awq<'a, S> {
    /// The codes, of shape (k, n / 8).
    pub qweight: Table<'a, i32>,
    /// The zero points, of shape (g, n / 8).
    pub qzeros: Table<'a, i32>,
    /// The scales, of shape (g, n).
    pub scales: Table<'a, S>,
    /// As for [`Gptq`].
    pub group_size: Option<usize>,
}

/// A `pack-quantized` layer of compressed-tensors, with g groups, where a word has w = 32 / `bits` codes.
#[derive(Clone, Copy, Debug)]
pub struct CompressedTensors<'a, S> {
    /// The codes, of shape (n, k / w).
    pub weight_packed: Table<'a, i32>,
    /// The scales, of shape (n, g).
    pub weight_scale: Table<'a, S>,
    /// The zero points, of shape (n / w, g), unless the codes are symmetric.
    pub weight_zero_point: Option<Table<'a, i32>>,
    /// The group of each input, if the checkpoint has that.
    pub weight_g_idx: Option<&'a [i32]>,
    /// n and k.
    pub weight_shape: [usize; 2],
    /// 4 or 8.
    pub bits: u32,
    /// As for [`Gptq`].
    pub group_size: Option<usize>,
}

impl PackedWeight {
    /// Packs a layer of a GPTQ checkpoint.
    ///
    /// In version 1 a stored zero point of all ones is read as 0, which some tools do not, and so gives a
    /// [warning](Self::warning).
    pub fn from_gptq<S: Float>(layer: Gptq<'_, S>) -> Result<Self, Error> {
        let Gptq { qweight, qzeros, scales, g_idx, bits, group_size, version } = layer;
        let (fields, [words, n]) = (Fields::new(bits)?, qweight.shape());
        let shape = [n, words.saturating_mul(fields.count)];
        let (groups, count) = groups::<S>(shape, group_size, ("g_idx", g_idx), scales.shape()[0])?;
        let cause = format!("a qweight of shape {:?} in {count} groups", qweight.shape());
        scales.require("scales", [count, n], &cause)?;
        qzeros.require("qzeros", [count, n.div_ceil(fields.count)], &cause)?;

        let stored = |row: usize, group| fields.get(qzeros.at(group, row / fields.count), row);
        let zero =
            |stored: u8| stored.wrapping_add(u8::from(version == GptqVersion::V1)) & fields.mask;
        let source = Source {
            shape,
            codes: fields.codes,
            groups,
            group: &|row, group| {
                fields.group(scales.at(group, row), Some(zero(stored(row, group))))
            },
            read: &|row, codes| fields.unpack(codes, |word| qweight.at(word, row)),
            factor: 1.0,
        };
        let mut weight = source.pack()?;
        let all = (0..count).flat_map(|group| (0..n).map(move |row| stored(row, group)));
        let wrapped = all.filter(|&stored| zero(stored) < stored).count();
        weight.warning = (wrapped > 0).then(|| {
            let (ones, past) = (fields.mask, 1u32 << bits);
            format!("{wrapped} zero points are stored as {ones} and were read as 0, where some tools read {past}")
        });
        Ok(weight)
    }

    /// Packs a layer of an AWQ checkpoint.
    pub fn from_awq<S: Float>(layer: Awq<'_, S>) -> Result<Self, Error> {
        /// The nibble that holds each of a word's eight outputs.
        const NIBBLES: [usize; 8] = [0, 4, 1, 5, 2, 6, 3, 7];
        let Awq { qweight, qzeros, scales, group_size } = layer;
        let (fields, [k, words]) = (Fields::new(4)?, qweight.shape());
        let shape = [words.saturating_mul(fields.count), k];
        let (groups, count) = groups::<S>(shape, group_size, ("", None), 0)?;
        let cause = format!("a qweight of shape {:?} in {count} groups", qweight.shape());
        scales.require("scales", [count, shape[0]], &cause)?;
        qzeros.require("qzeros", [count, words], &cause)?;

        let get = |table: Table<'_, i32>, at, row: usize| {
            fields.get(table.at(at, row / 8), NIBBLES[row % 8])
        };
        let source = Source {
            shape,
            codes: fields.codes,
            groups,
            group: &|row, group| fields.group(scales.at(group, row), Some(get(qzeros, group, row))),
            read: &|row, codes| (0..k).for_each(|column| codes[column] = get(qweight, column, row)),
            factor: 1.0,
        };
        source.pack()
    }

    /// Packs a `pack-quantized` layer of compressed-tensors.
    pub fn from_compressed_tensors<S: Float>(
        layer: CompressedTensors<'_, S>,
    ) -> Result<Self, Error> {
        let CompressedTensors {
            weight_packed: packed,
            weight_scale: scales,
            weight_shape: shape,
            ..
        } = layer;
        let (fields, zeros, [n, k]) = (Fields::new(layer.bits)?, layer.weight_zero_point, shape);
        let cause = format!("a weight of shape {shape:?}");
        packed.require("weight_packed", [n, k.div_ceil(fields.count)], &cause)?;
        let indices = ("weight_g_idx", layer.weight_g_idx);
        let (groups, count) = groups::<S>(shape, layer.group_size, indices, scales.shape()[1])?;
        let cause = format!("{cause} in {count} groups");
        scales.require("weight_scale", [n, count], &cause)?;
        if let Some(zeros) = zeros {
            zeros.require("weight_zero_point", [n.div_ceil(fields.count), count], &cause)?;
        }

        let zero =
            |row: usize, group| zeros.map(|it| fields.get(it.at(row / fields.count, group), row));
        let source = Source {
            shape,
            codes: fields.codes,
            groups,
            group: &|row, group| fields.group(scales.at(row, group), zero(row, group)),
            read: &|row, codes| fields.unpack(codes, |word| packed.at(row, word)),
            factor: 1.0,
        };
        source.pack()
    }
}

/// How codes lie in a word, lowest first.
#[derive(Clone, Copy)]
struct Fields {
    codes: Codes,
    count: usize,
    mask: u8,
}

impl Fields {
    fn new(bits: u32) -> Result<Self, Error> {
        require!(matches!(bits, 4 | 8), "bits is {bits}, but must be 4 or 8");
        let codes = if bits == 4 { Codes::Int4 } else { Codes::Int8 };
        Ok(Self { codes, count: 32 / bits as usize, mask: u8::MAX >> (8 - bits) })
    }

    /// The field of `word` that has the code with this `index` in its line.
    fn get(self, word: i32, index: usize) -> u8 {
        (word >> (index % self.count * (32 / self.count))) as u8 & self.mask
    }

    fn unpack(self, codes: &mut [u8], word: impl Fn(usize) -> i32) {
        for (at, codes) in codes.chunks_mut(self.count).enumerate() {
            let word = word(at);
            (0..).zip(codes).for_each(|(index, code)| *code = self.get(word, index));
        }
    }

    fn group(self, scale: impl Float, zero: Option<u8>) -> Group {
        let group = Group::new(self.codes, scale.to_f32());
        Group { zero: zero.unwrap_or(group.zero), ..group }
    }
}

/// The groups of a weight of this `shape`, and their number. With `indices` that may be any that the scales have
/// `given`, since a shard of such a layer keeps all groups.
fn groups<S: Float>(
    shape: [usize; 2],
    size: Option<usize>,
    (name, indices): (&'static str, Option<&[i32]>),
    given: usize,
) -> Result<(Groups, usize), Error> {
    WeightLayout::check_shape(shape)?;
    require!(size != Some(0), "the group size must be at least 1");
    let (k, size) = (shape[1], size.unwrap_or(usize::MAX));
    let Some(indices) = indices else {
        return Ok((numbered::<S>((0..k).map(|column| column / size)), k.div_ceil(size)));
    };
    if indices.len() != k {
        let cause = format!("a weight of shape {shape:?}");
        return Err(Error::Shape { name, has: vec![indices.len()], needs: vec![k], cause });
    }
    let count = given.max(k.div_ceil(size));
    for (at, &index) in indices.iter().enumerate() {
        let is_group = usize::try_from(index).is_ok_and(|index| index < count);
        require!(is_group, "{name}[{at}] is {index}, but there are {count} groups");
    }
    Ok((numbered::<S>(indices.iter().map(|&index| index as usize)), count))
}
