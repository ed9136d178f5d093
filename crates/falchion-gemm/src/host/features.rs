//! What a problem asks of a kernel beyond its types, and what a kernel declares that it can do.

use falchion_packed::Format;
use falchion_routing::Grouping;

use super::checks::RawProblem;
use super::{Description, Split};
use crate::tiny;

/// A set of things that a problem can ask for. A kernel refuses any that it does not
/// [support](Description::supports).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Features(u64);

/// A row gives a feature, its bit, and what to say of a kernel that lacks it.
macro_rules! features {
    ($($(#[$doc:meta])* $name:ident = $bit:literal, $refusal:literal;)*) => {
        impl Features {
            $($(#[$doc])* pub const $name: Self = Self(1 << $bit);)*

            const REFUSALS: &[(Self, &str)] = &[$((Self::$name, $refusal)),*];
        }
    };
}

features! {
    /// Matrices that are row-major or column-major.
    PLAIN_MATRICES = 0, "takes only interleaved matrices";
    /// Matrices whose K is in interleaved groups.
    INTERLEAVED = 1, "takes no interleaved matrices";
    /// A bias, scales, an activation or a clamp.
    FUSED_LINEAR = 2, "takes no bias, scales, activation or clamp";
    /// A D with one column for each two of A·B.
    PAIRED = 3, "takes no gated product";
    /// A D with the columns of A·B.
    UNPAIRED = 4, "takes only gated products";
    /// An α or a β.
    SCALARS = 5, "takes no α or β: its fusion says how D is made";
    /// Computing Dᵀ, as a column-major D needs.
    TRANSPOSED = 6, "needs a row-major D";
    /// A D that is no vector.
    MANY_COLUMNS = 7, "needs m or n to be 1";
    /// A D with more elements than a block has threads.
    LARGE_RESULTS = 8, "needs D to have at most 256 elements";
    /// Any split of K.
    SPLIT_K = 9, "cannot split K";
    /// Integers with a K that can overflow `i32`.
    LONG_INTEGER_SUMS = 10,
        "sums in i32, which a K this long can overflow: use a kernel that can split K";
    /// [`Split::Serial`], [`Split::Parallel`] and [`Split::Stream`].
    SPLIT_IN_WORKSPACE = 11, "splits K only in a cluster";
    /// [`Split::Cluster`].
    SPLIT_IN_CLUSTER = 12, "cannot split K in a cluster";
    /// More than one batch or group.
    BATCHES = 13, "takes no batches";
    /// Groups of rows.
    GROUPS = 14, "takes no groups, which need a kernel with tiles for a row-major A";
    /// A limit on the SMs.
    SM_LIMIT = 15, "takes no limit on multiprocessors";
    /// An array of pointers to D.
    POINTER_ARRAYS = 16, "takes no array of pointers to D";
    /// Reading A and B through arrays of pointers. Without it, they are repacked.
    INPUT_ARRAYS = 17, "reads no array of pointers";
    /// A problem that has a D.
    WITH_D = 18, "writes no D: make its problem with `Problem::without_d`";
    /// A problem that has none.
    WITHOUT_D = 19, "needs a D, which only a fusion that ends in `discard` does without";
    /// A B that is a matrix.
    DENSE_B = 20, "takes only a packed weight as B";
    /// A quantised weight as B.
    QUANTIZED_B = 21, "takes no quantised weight";
    /// A 2:4 sparse weight as B.
    SPARSE_B = 22, "takes no sparse weight";
    /// A problem without block scales.
    UNSCALED = 23, "takes only products with block scales";
    /// One with them.
    BLOCK_SCALES = 24, "takes no block scales";
    /// [`Split::Parallel`].
    SPLIT_IN_TWO_LAUNCHES = 25, "has no second launch to add slices of K";
    /// Groups along K.
    GROUPS_ALONG_K = 26, "takes no groups along K, which need a kernel with tiles for a column-major A and a row-major B";
    /// Groups that each have their own shape.
    GROUP_SHAPES = 27, "takes no groups of any shapes, which need a synchronous or clustered kernel without a fusion";
    /// Scattered rows of D.
    SCATTER = 28, "takes no scatter, since it does not write all of D";
    /// An A whose rows are those of a matrix, which may be a gathered copy.
    STORED_ROWS = 29, "takes only a gathered A, with aligned rows of its own type";
    /// Gathering the rows of A from where they lie.
    INDEXED_ROWS = 30, "does not read the indices of a gather";
    /// A bias, without another fused linear option.
    BIAS = 31, "takes no bias, scales, activation or clamp";
    /// A triangle of C and D. Such a kernel also skips the zeros of a triangular A or B.
    TRIANGLES = 32, "cannot keep to a triangle of D";
    /// A real diagonal in a complex D.
    HERMITIAN = 33, "writes no Hermitian D";
}

impl Features {
    pub(super) const NONE: Self = Self(0);

    /// What a kernel can do that cuts plain matrices into tiles, and takes its tiles from a schedule.
    pub(super) const TILED: Self = Self::PLAIN_MATRICES
        .and(Self::MANY_COLUMNS)
        .and(Self::LARGE_RESULTS)
        .and(Self::BATCHES)
        .and(Self::CONSECUTIVE_GROUPS);

    /// The groups that start anywhere in a matrix, and so depend on its order.
    pub(super) const CONSECUTIVE_GROUPS: Self = Self::GROUPS.and(Self::GROUPS_ALONG_K);

    /// What a kernel cannot do whose parts or arguments know the rows and columns of D themselves.
    pub(super) const ORIENTED: Self = Self::TRANSPOSED.and(Self::TRIANGLES);

    /// What a kernel can do whose threads work out every address.
    pub(super) const ALL_ARRAYS: Self = Self::POINTER_ARRAYS.and(Self::INPUT_ARRAYS);

    /// What a kernel can do whose blocks loop over a schedule, and hand in pieces of K through a workspace.
    pub(super) const LOOPING: Self = Self::SPLIT_K
        .and(Self::SPLIT_IN_WORKSPACE)
        .and(Self::SPLIT_IN_TWO_LAUNCHES)
        .and(Self::LONG_INTEGER_SUMS)
        .and(Self::SM_LIMIT);

    /// What a kernel takes whose mainloop has no parts for anything else.
    pub(super) const DENSE: Self = Self::DENSE_B.and(Self::UNSCALED).and(Self::STORED_ROWS);

    /// Whether the set has all of `others`.
    pub const fn contains(self, others: Self) -> bool {
        self.0 & others.0 == others.0
    }

    pub(super) const fn and(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    pub(super) const fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    /// The set itself if `condition` holds, and otherwise none.
    pub(super) const fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    /// What to say of a kernel with these features if it lacks one that is `wanted`.
    pub(super) fn refusal(self, wanted: Self) -> Option<&'static str> {
        let missing = wanted.without(self);
        Self::REFUSALS.iter().find(|&&(feature, _)| missing.contains(feature)).map(|row| row.1)
    }
}

impl RawProblem {
    /// What the problem asks of `kernel`, if the caller's problem `is_transposed` into this one.
    pub(super) fn features(&self, kernel: &Description, is_transposed: bool) -> Features {
        let cut = self.split.filter(|split| split.cuts());
        let is_in_cluster = matches!(cut, Some(Split::Cluster(_)));
        let elements = u64::from(self.size.m) * u64::from(self.size.n);
        let wanted = [
            if self.is_interleaved { Features::INTERLEAVED } else { Features::PLAIN_MATRICES },
            if self.has_d { Features::WITH_D } else { Features::WITHOUT_D },
            match self.weight.map(|weight| weight.format()) {
                None => Features::DENSE_B,
                Some(Format::Sparse(_)) => Features::SPARSE_B,
                Some(_) => Features::QUANTIZED_B,
            },
            if self.has_block_scales { Features::BLOCK_SCALES } else { Features::UNSCALED },
            if self.reads_indices { Features::INDEXED_ROWS } else { Features::STORED_ROWS },
            if self.has_more_than_bias {
                Features::FUSED_LINEAR
            } else {
                Features::BIAS.when(self.has_layer)
            },
            Features::TRIANGLES.when(self.triangles.result.is_some()),
            Features::HERMITIAN.when(self.triangles.is_hermitian),
            if self.is_paired { Features::PAIRED } else { Features::UNPAIRED },
            Features::SCALARS.when(self.has_scalars),
            Features::TRANSPOSED.when(is_transposed),
            Features::MANY_COLUMNS.when(self.size.n != 1),
            Features::LARGE_RESULTS.when(elements > tiny::THREADS.into()),
            Features::SPLIT_K.when(cut.is_some()),
            Features::LONG_INTEGER_SUMS.when(self.exact_terms(kernel).is_some()),
            Features::SPLIT_IN_WORKSPACE.when(cut.is_some() && !is_in_cluster),
            Features::SPLIT_IN_CLUSTER.when(is_in_cluster),
            Features::SPLIT_IN_TWO_LAUNCHES.when(matches!(cut, Some(Split::Parallel(_)))),
            Features::BATCHES.when(self.batches > 1),
            Features::GROUPS.when(self.is_grouped_by(Grouping::Rows)),
            Features::GROUPS_ALONG_K.when(self.is_grouped_by(Grouping::Terms)),
            Features::GROUP_SHAPES.when(self.is_grouped_by(Grouping::Shapes)),
            Features::SCATTER.when(self.stand_ins.has_result()),
            Features::SM_LIMIT.when(self.multiprocessors.is_some()),
            Features::POINTER_ARRAYS.when(self.d.is_indirect()),
        ];
        wanted.into_iter().fold(Features::NONE, Features::and)
    }
}
