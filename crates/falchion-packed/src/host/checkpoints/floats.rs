//! Codes in plain bytes: int8, fp8, MXFP4 and NVFP4.

use bytemuck::{Pod, cast_slice};
use falchion_core::{Float, e4m3};

use super::{nibble, numbered};
use crate::host::error::{Error, require};
use crate::host::quantized::{Groups, Source};
use crate::host::record::Group;
use crate::host::{PackedWeight, Table, WeightLayout};
use crate::{Codes, Scales};

/// The scale of a whole NVFP4 weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GlobalScale {
    /// ModelOpt's `weight_scale_2`, which multiplies.
    Factor(f32),
    /// The `weight_global_scale` of compressed-tensors, which divides.
    Divisor(f32),
}

impl PackedWeight {
    /// Packs a `weight` of shape (n, k) with one of the `scales` for each `block` of so many rows and columns.
    ///
    /// So `[1, k]` is a scale for each row, and `[n, k]` one for all. The last blocks may be partial.
    pub fn from_int8<S: Float>(
        weight: Table<'_, i8>,
        scales: Table<'_, S>,
        block: [usize; 2],
    ) -> Result<Self, Error> {
        from_bytes(weight, (Codes::Int8, 0x80), scales, block)
    }

    /// As [`from_int8`](Self::from_int8), for 8-bit floats.
    pub fn from_fp8<S: Float>(
        weight: Table<'_, e4m3>,
        scales: Table<'_, S>,
        block: [usize; 2],
    ) -> Result<Self, Error> {
        from_bytes(weight, (Codes::E4m3, 0), scales, block)
    }

    /// Packs MXFP4 as safetensors hold it: `blocks` of shape (n, k / 2) with even k in the low nibbles, and `scales`
    /// of shape (n, k / 32), each of which is a biased exponent.
    pub fn from_mxfp4(blocks: Table<'_, u8>, scales: Table<'_, u8>) -> Result<Self, Error> {
        let scale = |row, group| power_of_two(scales.at(row, group));
        from_nibbles(blocks, scales, (32, Scales::E8m0), scale, 1.0)
    }

    /// Packs NVFP4: a `weight` of shape (n, k / 2) with even k in the low nibbles, and `scales` of shape (n, k / 16).
    pub fn from_nvfp4(
        weight: Table<'_, u8>,
        scales: Table<'_, e4m3>,
        global: GlobalScale,
    ) -> Result<Self, Error> {
        let factor = match global {
            GlobalScale::Factor(factor) => factor,
            GlobalScale::Divisor(divisor) => divisor.recip(),
        };
        require!(factor.is_finite(), "the global scale {global:?} gives no finite weights");
        from_nibbles(
            weight,
            scales,
            (16, Scales::E5m3),
            |row, group| scales.at(row, group).to_f32(),
            factor,
        )
    }
}

/// The value of an `e8m0`.
pub(super) fn power_of_two(biased: u8) -> f32 {
    if biased == u8::MAX { f32::NAN } else { 2f64.powi(i32::from(biased) - 127) as f32 }
}

/// `flip` makes a byte of `weight` one of the `codes`.
fn from_bytes<T: Pod + Sync, S: Float>(
    weight: Table<'_, T>,
    (codes, flip): (Codes, u8),
    scales: Table<'_, S>,
    block: [usize; 2],
) -> Result<PackedWeight, Error> {
    let shape @ [n, k] = weight.shape();
    WeightLayout::check_shape(shape)?;
    require!(
        !block.contains(&0),
        "a block of scales has at least one row and column, not {block:?}"
    );
    let cause = format!("a weight of shape {shape:?} in blocks of {block:?}");
    scales.require("the scale", [n.div_ceil(block[0]), k.div_ceil(block[1])], &cause)?;
    let source = Source {
        shape,
        codes,
        groups: numbered::<S>((0..k).map(|column| column / block[1])),
        group: &|row, group| Group::new(codes, scales.at(row / block[0], group).to_f32()),
        read: &|row, codes| {
            let bytes = cast_slice::<T, u8>(weight.row(row));
            codes.iter_mut().zip(bytes).for_each(|(code, byte)| *code = byte ^ flip);
        },
        factor: 1.0,
    };
    source.pack()
}

fn from_nibbles(
    weight: Table<'_, u8>,
    scales: Table<'_, impl Copy>,
    (size, storage): (u32, Scales),
    scale: impl Fn(usize, usize) -> f32 + Sync,
    factor: f32,
) -> Result<PackedWeight, Error> {
    let shape @ [n, k] = [weight.shape()[0], weight.shape()[1].saturating_mul(2)];
    WeightLayout::check_shape(shape)?;
    let cause = format!("codes of shape {:?}, two to a byte, in groups of {size}", weight.shape());
    scales.require("the scale", [n, k.div_ceil(size as usize)], &cause)?;
    let source = Source {
        shape,
        codes: Codes::E2m1,
        groups: Groups::Exact(size, storage),
        group: &|row, group| Group::new(Codes::E2m1, scale(row, group)),
        read: &|row, codes| {
            (0..k).for_each(|column| codes[column] = nibble(weight.row(row), column))
        },
        factor,
    };
    source.pack()
}
