//! A router's choices, as the caller gives them.

use std::ptr;

use bytemuck::Pod;
use falchion_core::{ElementType, FastDivmod, Stored};
use falchion_runtime::{Error, MatrixView, Result, Slice, Stream};

use crate::choices::{Choices, FloatType, PerChoice};

/// A type that the ids of experts can have: `i32`, `u32` or `i64`. The trait is sealed.
pub trait ExpertId: Pod + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! ids {
    ($($id:ty),*) => {$(
        impl sealed::Sealed for $id {}
        impl ExpertId for $id {}
    )*};
}

ids!(i32, u32, i64);

/// The experts that each token has chosen, and their weights: two matrices with a row for each token, in any order.
///
/// A choice whose id is negative, or is no expert's, adds nothing whatever its weight. A token may choose one expert
/// several times. The weights are used as they are, and never normalised.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Routing<'a> {
    /// The ids, and the weights.
    matrices: [Untyped<'a>; 2],
    has_wide_ids: bool,
    weight_type: ElementType,
    map: Option<Slice<'a, i32>>,
}

#[derive(Clone, Copy, Debug)]
struct Untyped<'a> {
    memory: Slice<'a, u8>,
    shape: [usize; 2],
    place: PerChoice,
}

impl<'a> Routing<'a> {
    /// The choices with these `ids`, and these `weights` of `f32`, `f16` or `bf16`.
    pub fn new<Id: ExpertId, W: Stored>(
        ids: MatrixView<'a, Id>,
        weights: MatrixView<'a, W>,
    ) -> Self {
        let matrices = [Untyped::of(ids), Untyped::of(weights)];
        Self { matrices, has_wide_ids: size_of::<Id>() == 8, weight_type: W::ELEMENT, map: None }
    }

    /// Makes id i stand for expert `map[i]`, as when each GPU holds some of the experts and maps the others to −1.
    #[doc(alias = "expert_map")]
    pub fn mapped(self, map: Slice<'a, i32>) -> Self {
        Self { map: Some(map), ..self }
    }

    /// The number of tokens, and that of each one's choices.
    pub fn shape(&self) -> [usize; 2] {
        self.matrices[0].shape
    }

    /// Checks the weights against the ids.
    pub(crate) fn checked(&self) -> Result<Choices> {
        let [ids, weights] = self.matrices;
        if ids.shape != weights.shape {
            let cause = format!(
                "the experts' weights have shape {:?}, but their ids {:?}",
                weights.shape, ids.shape
            );
            return Err(Error::InvalidView(cause));
        }
        Ok(Choices {
            top_k: FastDivmod::new(ids.shape[1] as u32),
            ids: ids.place,
            has_wide_ids: self.has_wide_ids,
            weights: weights.place,
            weight_type: float_type("the experts' weights", self.weight_type)?,
            // An empty map may lie nowhere, and must still count as a map.
            map: self.map.map_or(ptr::null(), |map| map.address().max(1) as *const u32),
            map_len: self.map.map_or(0, |map| map.len().min(i32::MAX as usize) as u32),
        })
    }

    /// Makes `stream` wait for other streams' writes to the choices.
    pub(crate) fn claim(&self, stream: &Stream) -> Result<()> {
        self.map.map(|map| map.device_ptr(stream)).transpose()?;
        self.matrices.iter().try_for_each(|matrix| matrix.memory.device_ptr(stream).map(drop))
    }
}

impl<'a> Untyped<'a> {
    fn of<T: Pod>(view: MatrixView<'a, T>) -> Self {
        let place = PerChoice {
            address: view.address() as usize,
            strides: [view.row_stride(), view.column_stride()],
        };
        Self { memory: view.bytes(), shape: [view.rows(), view.columns()], place }
    }
}

/// The type of the `element`s of something with this `name`.
pub(crate) fn float_type(name: &str, element: ElementType) -> Result<FloatType> {
    match element {
        ElementType::F16 => Ok(FloatType::F16),
        ElementType::Bf16 => Ok(FloatType::Bf16),
        ElementType::F32 => Ok(FloatType::F32),
        _ => Err(Error::InvalidView(format!("{name} are {element}, but must be f16, bf16 or f32"))),
    }
}
