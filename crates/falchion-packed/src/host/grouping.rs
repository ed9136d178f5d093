//! Bringing any grouping of a weight's columns into groups of a size that kernels have.

use falchion_arch::constant::Constant;

use crate::Encoding;
use crate::encoding::GROUP;

/// Stands for a column of zeros in an order.
pub(super) const PADDING: u32 = u32::MAX;

/// The columns, sorted by their groups, with each group padded to whole packed groups.
pub(super) struct Grouping {
    /// The size of a packed group.
    pub size: u32,
    /// The column for each step of K.
    pub order: Vec<u32>,
    /// The checkpoint's group for each packed one.
    pub sources: Vec<u32>,
}

impl Grouping {
    /// The grouping for columns that belong to these `groups`. It keeps their order if it can, and otherwise takes the
    /// fewest bytes, where `row_bytes` gives those of a block for each size.
    pub fn new(groups: &[u32], row_bytes: impl Fn(u32) -> u32) -> Self {
        let mut sorted = Vec::from_iter(0..groups.len() as u32);
        sorted.sort_by_key(|&column| groups[column as usize]);
        let with_size = |&size: &u32| {
            let (mut order, mut sources) = (Vec::new(), Vec::new());
            for run in sorted.chunk_by(|&a, &b| groups[a as usize] == groups[b as usize]) {
                order.resize(order.len().next_multiple_of(size as usize), PADDING);
                order.extend(run);
                sources.resize(order.len().div_ceil(size as usize), groups[run[0] as usize]);
            }
            Self { size, order, sources }
        };
        let price = |it: &Self| {
            let blocks = it.order.len().div_ceil(Encoding::BLOCK as usize);
            (it.is_reordered(), blocks * row_bytes(it.size) as usize)
        };
        GROUP::VALUES.iter().map(with_size).min_by_key(price).expect("there are sizes")
    }

    /// The grouping of `columns` in their order, where each run of `size` is a group.
    pub fn exact(columns: usize, size: u32) -> Self {
        let columns = columns as u32;
        Self { size, order: (0..columns).collect(), sources: (0..columns.div_ceil(size)).collect() }
    }

    /// Whether the activations' columns must be gathered.
    pub fn is_reordered(&self) -> bool {
        (0..).zip(&self.order).any(|(step, &column)| step != column)
    }
}
