//! Making, storing and lending packed weights.

mod checkpoints;
mod error;
mod grouping;
mod header;
mod layout;
mod quantized;
mod record;
mod sparse;
mod table;
mod view;
mod weight;

pub use self::checkpoints::{Awq, CompressedTensors, GgufKind, GlobalScale, Gptq, GptqVersion};
pub use self::error::Error;
pub use self::layout::{Format, WeightLayout};
pub use self::table::Table;
pub use self::view::{DeviceWeight, WeightView};
pub use self::weight::PackedWeight;
