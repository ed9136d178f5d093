//! One access: a vector of a fragment, moved with one instruction.

use core::marker::PhantomData;

use bytemuck::cast;
use falchion_core::{Array, Element, Length};

use super::MemorySpace;
use crate::thread_map::ThreadMap;

/// The registers of one vector, from the low bits of the first on.
type Words = [u32; 4];

/// The vectors that `Map` cuts the elements of `Space` into.
pub(super) struct Vector<Map, Space>(PhantomData<(Map, Space)>);

impl<Map: ThreadMap, Space: MemorySpace> Vector<Map, Space> {
    pub const BITS: u32 = {
        let bits = Map::PARTITION.vector() * Space::Element::BITS;
        assert!(matches!(bits, 8 | 16 | 32 | 64 | 128), "one access moves 1, 2, 4, 8 or 16 bytes");
        bits
    };
    const WORDS: usize = Self::BITS.div_ceil(32) as usize;
    /// The bits that a vector fills in each of its words.
    const MASK: u32 = u32::MAX >> 32u32.saturating_sub(Self::BITS);

    /// Fills vector number `access` of `fragment` from `address`, unless it is masked.
    ///
    /// # Safety
    /// Unless it is masked, the vector at `address` must be readable and aligned to its size.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load<N: Length>(
        fragment: &mut Array<Space::Element, N>,
        access: u32,
        address: Space::PointerMut,
        is_inside: bool,
    ) {
        // Only the load is conditional, so that the next one need not wait for this one's value.
        let mut words = Self::get(fragment, access);
        if is_inside {
            // SAFETY: the caller vouches for the address.
            words = unsafe {
                match Self::BITS {
                    8 => [Space::load::<u8>(address).into(), 0, 0, 0],
                    16 => [Space::load::<u16>(address).into(), 0, 0, 0],
                    32 => [Space::load(address), 0, 0, 0],
                    64 => cast([Space::load::<u64>(address), 0]),
                    _ => cast(Space::load::<u128>(address)),
                }
            };
        }
        Self::set(fragment, access, words);
    }

    /// Writes vector number `access` of `fragment` to `address`.
    ///
    /// # Safety
    /// The vector at `address` must be writable and aligned to its size.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn store<N: Length>(
        fragment: &Array<Space::Element, N>,
        access: u32,
        address: Space::PointerMut,
    ) {
        let words = Self::get(fragment, access);
        // SAFETY: the caller vouches for the address.
        unsafe {
            match Self::BITS {
                8 => Space::store(address, words[0] as u8),
                16 => Space::store(address, words[0] as u16),
                32 => Space::store(address, words[0]),
                64 => Space::store(address, cast::<_, u64>([words[0], words[1]])),
                _ => Space::store(address, cast::<_, u128>(words)),
            }
        }
    }

    #[inline(always)]
    fn get<N: Length>(fragment: &Array<Space::Element, N>, access: u32) -> Words {
        const {
            let is_long_enough = N::U32 >= Map::PARTITION.fragment_len();
            assert!(is_long_enough, "a fragment must hold the thread's whole share of the tile");
        }
        let (mut words, (first, shift)) = ([0; 4], Self::place(access));
        for (index, word) in words[..Self::WORDS].iter_mut().enumerate() {
            *word = fragment.word(first + index) >> shift & Self::MASK;
        }
        words
    }

    #[inline(always)]
    fn set<N: Length>(fragment: &mut Array<Space::Element, N>, access: u32, words: Words) {
        let (first, shift) = Self::place(access);
        for (index, word) in words[..Self::WORDS].iter().enumerate() {
            let neighbours = fragment.word(first + index) & !(Self::MASK << shift);
            fragment.set_word(first + index, neighbours | word << shift);
        }
    }

    /// The word of the fragment, and the bit in it, at which a vector starts.
    #[inline(always)]
    fn place(access: u32) -> (usize, u32) {
        ((access * Self::BITS / 32) as usize, access * Self::BITS % 32)
    }
}
