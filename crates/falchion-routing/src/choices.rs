//! A router's choices, as kernels read them.

use falchion_arch::global;
use falchion_core::{ConvertFrom, FastDivmod, bf16, f16};

/// The floats that weights and rows can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[cfg_attr(target_arch = "nvptx64", expect(dead_code, reason = "the host chooses"))]
pub enum FloatType {
    F16,
    Bf16,
    F32,
}

/// A matrix with a row for each token, and a column for each of its choices.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PerChoice {
    pub address: usize,
    pub strides: [usize; 2],
}

/// The experts that each token has chosen, and their weights. Choices are numbered token after token.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Choices {
    pub top_k: FastDivmod,
    pub ids: PerChoice,
    pub has_wide_ids: bool,
    pub weights: PerChoice,
    pub weight_type: FloatType,
    /// The expert that each id stands for, or null if that is the id itself.
    pub map: *const u32,
    pub map_len: u32,
}

impl PerChoice {
    /// # Safety
    /// The matrix must have this element, of the type `T`.
    #[inline(always)]
    unsafe fn get<T: bytemuck::Pod>(&self, (token, choice): (u32, u32)) -> T {
        let index = token as usize * self.strides[0] + choice as usize * self.strides[1];
        // SAFETY: the conditions are the same.
        unsafe { global::load((self.address as *const T).add(index)) }
    }
}

impl Choices {
    /// The expert of the choice with this `number`, or the number of `experts` if it is none of them.
    ///
    /// # Safety
    /// There must be such a choice, and all memory must be readable.
    #[inline(always)]
    pub unsafe fn expert(&self, number: u32, experts: u32) -> u32 {
        let at = self.top_k.divmod(number);
        // SAFETY: the conditions are the same, and the map is read only inside. A negative id is a huge one.
        let id = unsafe {
            let id = match self.has_wide_ids {
                true => self.ids.get::<u64>(at).min(u32::MAX.into()) as u32,
                false => self.ids.get::<u32>(at),
            };
            match (self.map.is_null(), id < self.map_len) {
                (true, _) => id,
                (false, true) => global::load(self.map.add(id as usize)),
                (false, false) => u32::MAX,
            }
        };
        id.min(experts)
    }

    /// The weight of a token's choice.
    ///
    /// # Safety
    /// As for [`expert`](Self::expert).
    #[inline(always)]
    pub unsafe fn weight(&self, at: (u32, u32)) -> f32 {
        // SAFETY: the conditions are the same.
        unsafe {
            match self.weight_type {
                FloatType::F16 => f32::convert_from(self.weights.get::<f16>(at)),
                FloatType::Bf16 => f32::convert_from(self.weights.get::<bf16>(at)),
                FloatType::F32 => self.weights.get(at),
            }
        }
    }
}
