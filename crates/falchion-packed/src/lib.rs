//! Quantised and 2:4 sparse weights.
//!
//! The host half packs a weight once, from the tensors as a checkpoint stores them. The device half decodes it from shared
//! memory into the tensor cores' fragments.

#![cfg_attr(target_arch = "nvptx64", no_std)]

mod device;
mod encoding;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
mod planes;

pub use device::{
    AnyCodes, Dequantizer, GlobalWeight, IS_STACKED, NarrowCodes, Packing, Room, Run, StagedRow,
    TwoOfFour, sparse_fragments,
};
pub use encoding::{Codes, Encoding, Scales};
pub use falchion_core as numbers;
#[cfg(not(target_arch = "nvptx64"))]
pub use host::{
    Awq, CompressedTensors, DeviceWeight, Error, Format, GgufKind, GlobalScale, Gptq, GptqVersion,
    PackedWeight, Table, WeightLayout, WeightView,
};
pub use planes::Planes;
