//! Bank conflicts in shared memory.

/// The number of shared-memory banks.
pub const BANKS: u32 = 32;
/// The width of a bank in bytes.
pub const BANK_BYTES: u32 = 4;

/// How much each thread of a warp reads or writes at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AccessWidth {
    /// 32 bits or fewer; 32 accesses are served together.
    Bits32,
    /// 64 bits; 16 accesses are served together.
    Bits64,
    /// 128 bits, which is also a row of `ldmatrix`; 8 accesses are served together.
    Bits128,
}

impl AccessWidth {
    /// The width in bytes.
    pub const fn bytes(self) -> u32 {
        match self {
            Self::Bits32 => 4,
            Self::Bits64 => 8,
            Self::Bits128 => 16,
        }
    }
}

/// The bank that holds a byte.
pub const fn bank(byte_address: u64) -> u32 {
    (byte_address / BANK_BYTES as u64 % BANKS as u64) as u32
}

/// How many extra passes shared memory needs for these accesses: 0 if they are conflict free.
///
/// The addresses are in the order of the lanes, and are rounded down to the width. Each run of
/// accesses that are served together takes as many passes as the most words it asks of one bank.
/// Lanes that ask for the same word share a pass.
///
/// ```
/// use falchion_layout::{AccessWidth, Swizzle, bank_conflicts};
///
/// let column: [u64; 8] = std::array::from_fn(|row| 128 * row as u64);
/// assert_eq!(bank_conflicts(&column, AccessWidth::Bits128), 7);
///
/// let swizzled = column.map(|address| Swizzle::new(3, 4, 3).apply(address));
/// assert_eq!(bank_conflicts(&swizzled, AccessWidth::Bits128), 0);
/// ```
pub const fn bank_conflicts(byte_addresses: &[u64], width: AccessWidth) -> u64 {
    let served_together = (BANKS * BANK_BYTES / width.bytes()) as usize;
    let (mut rest, mut conflicts) = (byte_addresses, 0);
    while !rest.is_empty() {
        let count = if rest.len() < served_together { rest.len() } else { served_together };
        let (group, later) = rest.split_at(count);
        conflicts += passes(group, width.bytes() as u64) - 1;
        rest = later;
    }
    conflicts
}

/// Aligned accesses of one width share all their banks or none, so the first bank stands for all.
const fn passes(group: &[u64], bytes: u64) -> u64 {
    let mut words_in_bank = [0; BANKS as usize];
    let (mut most, mut lane) = (0, 0);
    while lane < group.len() {
        let mut first_asker = 0;
        while group[first_asker] / bytes != group[lane] / bytes {
            first_asker += 1;
        }
        if first_asker == lane {
            let words = &mut words_in_bank[bank(group[lane] / bytes * bytes) as usize];
            *words += 1;
            most = if *words > most { *words } else { most };
        }
        lane += 1;
    }
    most
}
