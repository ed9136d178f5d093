//! The values that a launch gives to its kernel's load-time constants.

#[cfg(any(feature = "cuda", test))]
mod text;

use std::hash::{Hash, Hasher};

/// The most constants that one kernel can have away from their first values.
const CAPACITY: usize = 16;

/// For some constants, the index of the chosen value among those declared. All others have index 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Constants {
    /// Pairs of an id and an index, in descending order, so that equal choices compare equal. Unused ones
    /// are zeros.
    chosen: [(u32, u32); CAPACITY],
}

impl Constants {
    pub const DEFAULTS: Self = Self { chosen: [(0, 0); CAPACITY] };

    /// These choices, with value number `index` for the constant `id`.
    pub fn with(mut self, id: u32, index: u32) -> Result<Self, String> {
        let at = self.chosen.iter().position(|&(known, _)| known <= id).unwrap_or(CAPACITY);
        let is_full = self.chosen[CAPACITY - 1] != (0, 0);
        match (&mut self.chosen[at..], index) {
            (rest, 0) if rest.first().is_some_and(|it| it.0 == id) => {
                rest[0] = (0, 0);
                rest.rotate_left(1);
            }
            ([(known, earlier), ..], _) if *known == id => *earlier = index,
            (_, 0) => {}
            _ if is_full => return Err(format!("at most {CAPACITY} of its constants can be set")),
            (rest, _) => {
                rest.copy_within(..rest.len() - 1, 1);
                rest[0] = (id, index);
            }
        }
        Ok(self)
    }

    /// The id and the index of each constant that does not have its first value.
    pub fn chosen(&self) -> impl Iterator<Item = (u32, u32)> {
        self.chosen.iter().copied().take_while(|&(id, _)| id != 0)
    }

    /// The module `ptx` with these values written into it.
    #[cfg(any(feature = "cuda", test))]
    pub fn specialize(&self, ptx: &str) -> String {
        text::specialize(ptx, |id, _| self.chosen().find(|it| it.0 == id).map_or(0, |it| it.1))
    }
}

/// Each launch looks its kernel up, so the unused pairs are left out.
impl Hash for Constants {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.chosen()
            .for_each(|(id, index)| state.write_u64(u64::from(id) << 32 | u64::from(index)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(pairs: &[(u32, u32)]) -> Result<Constants, String> {
        pairs.iter().try_fold(Constants::DEFAULTS, |so_far, &(id, index)| so_far.with(id, index))
    }

    #[test]
    fn only_the_last_value_of_each_constant_counts() {
        assert_eq!(chosen(&[(7, 1), (9, 2), (8, 3), (7, 2), (9, 0)]), chosen(&[(8, 3), (7, 2)]));
        assert_eq!(chosen(&[(7, 1), (7, 0)]), Ok(Constants::DEFAULTS));
    }

    #[test]
    fn any_sequence_of_choices_leaves_the_last_values_in_order() {
        let (mut constants, mut values) = (Constants::DEFAULTS, [0; CAPACITY]);
        for step in 0..2000u32 {
            let noise = step.wrapping_mul(0x9e37_79b9).wrapping_pow(2) >> 16;
            let (id, index) = (noise % CAPACITY as u32 + 1, noise / 16 % 6);
            (constants, values[id as usize - 1]) = (constants.with(id, index).unwrap(), index);
            let expected = (1..=CAPACITY as u32).zip(values).filter(|&(_, index)| index > 0);
            assert!(Vec::from_iter(expected).into_iter().rev().eq(constants.chosen()));
        }
    }

    #[test]
    fn too_many_constants_are_refused() {
        let pairs = Vec::from_iter((1..=17).map(|id| (id, 1)));
        assert!(chosen(&pairs[..16]).unwrap().with(17, 0).is_ok());
        assert_eq!(chosen(&pairs).unwrap_err(), "at most 16 of its constants can be set");
    }

    #[test]
    fn numbers_and_words_are_replaced_after_their_markers() {
        let ptx = "mov %r10, /*falchion-constant 7 3*/0; /*falchion-constant 8 f16|bf16*/mma.f16 %r0, \
                   /*falchion-constant 9 2*/0; cvt.f16;";
        let specialized = |pairs| chosen(pairs).unwrap().specialize(ptx);
        assert_eq!(specialized(&[]), "mov %r10, 0; mma.f16 %r0, 0; cvt.f16;");
        assert_eq!(specialized(&[(7, 2), (8, 1)]), "mov %r10, 2; mma.bf16 %r0, 0; cvt.f16;");
    }
}
