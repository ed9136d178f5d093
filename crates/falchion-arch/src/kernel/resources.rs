//! What a kernel needs in order to run.

/// The GPU architecture whose instructions a kernel uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[doc(alias = "architecture")]
pub enum Arch {
    /// Turing, and everything newer.
    Sm75,
    /// Ampere, and everything newer.
    Sm80,
    /// Hopper alone, with `wgmma`.
    Sm90a,
}

impl Arch {
    /// The oldest compute capability that has these instructions, such as 90.
    pub const fn capability(self) -> u32 {
        match self {
            Self::Sm75 => 75,
            Self::Sm80 => 80,
            Self::Sm90a => 90,
        }
    }

    #[doc(hidden)]
    #[cfg(target_arch = "nvptx64")]
    pub const fn is_being_compiled(self) -> bool {
        cfg_select! {
            target_feature = "sm_90a" => matches!(self, Self::Sm90a),
            target_feature = "sm_80" => matches!(self, Self::Sm80),
            _ => matches!(self, Self::Sm75),
        }
    }
}

impl core::fmt::Display for Arch {
    /// Writes the name by which ptxas knows the architecture.
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        formatter.pad(match self {
            Self::Sm75 => "sm_75",
            Self::Sm80 => "sm_80",
            Self::Sm90a => "sm_90a",
        })
    }
}

/// The shape of a kernel's blocks, and what each one takes. Values out of range fail to compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Resources {
    /// The architecture whose instructions the kernel may use.
    pub arch: Arch,
    /// The threads of a block.
    pub block: [u32; 3],
    /// The blocks of a cluster.
    pub cluster: [u32; 3],
    /// The shared memory of a block.
    pub shared_bytes: u32,
    /// How many blocks must fit on an SM, which bounds a thread's registers.
    pub resident_blocks: u32,
}

impl Resources {
    /// The most shared memory that a block can have on any supported GPU.
    pub const MAX_SHARED_BYTES: u32 = 232_448;

    /// One-dimensional blocks of `threads`, with no clusters and no shared memory.
    #[track_caller]
    pub const fn new(arch: Arch, threads: u32) -> Self {
        Self { arch, block: [1; 3], cluster: [1; 3], shared_bytes: 0, resident_blocks: 1 }
            .with_block([threads, 1, 1])
    }

    /// Blocks of this shape.
    #[track_caller]
    pub const fn with_block(self, block: [u32; 3]) -> Self {
        let is_valid = matches!(block[0] * block[1] * block[2], 1..=1024) && block[2] <= 64;
        assert!(is_valid, "a block has 1 to 1024 threads, and at most 64 along z");
        Self { block, ..self }
    }

    /// Clusters of this many blocks.
    #[track_caller]
    pub const fn with_cluster(self, cluster: [u32; 3]) -> Self {
        let blocks = cluster[0] * cluster[1] * cluster[2];
        assert!(matches!(blocks, 1..=8), "a cluster has 1 to 8 blocks");
        assert!(blocks == 1 || self.arch.capability() >= 90, "clusters need sm_90");
        Self { cluster, ..self }
    }

    /// This much shared memory for each block.
    #[track_caller]
    pub const fn with_shared_bytes(self, shared_bytes: u32) -> Self {
        assert!(
            shared_bytes <= Self::MAX_SHARED_BYTES,
            "a block has at most 227 KiB of shared memory: ask for 232,448 bytes or fewer"
        );
        Self { shared_bytes, ..self }
    }

    /// Few enough registers that this many blocks fit on an SM.
    #[track_caller]
    #[doc(alias("__launch_bounds__", "minnctapersm"))]
    pub const fn with_resident_blocks(self, resident_blocks: u32) -> Self {
        assert!(resident_blocks >= 1, "at least one block must fit");
        Self { resident_blocks, ..self }
    }
}
