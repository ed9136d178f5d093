//! Flags of `cutlass_profiler` for which Falchion has one way only.
//!
//! A value that describes that way is taken, and so is one that concerns only kernels which Falchion
//! does not have. A value that asks for another measurement is refused with the cause.

use anyhow::{Result, bail, ensure};
use falchion::gemm::Kind;

use super::operation::Operation;
use super::range::Ranges;
use super::switch::Switch;

/// Reads a value that must be one of `taken`, in any case.
fn only(
    taken: &'static [&'static str],
    cause: &'static str,
) -> impl Fn(&str) -> Result<String> + Clone {
    move |text| {
        let is_taken = taken.iter().any(|value| value.eq_ignore_ascii_case(text.trim()));
        match taken.first() {
            _ if is_taken => Ok(text.to_owned()),
            Some(value) => bail!("{cause}, so it must be {value}"),
            None => bail!("{cause}, so leave the flag out"),
        }
    }
}

const TILE_ORDER: &str = "a kernel orders its tiles by a heuristic of its own";
const WARPS: &str = "a kernel's description does not say how its warps are arranged";
const BOUND: &str = "each element has a bound of its own, or with --epsilon=0 must be exact";
const NO_SEARCH: &str = "a kernel has no raster order, swizzle or cluster shape to search over";

/// The flags that describe a kernel or its launch.
#[derive(clap::Args)]
#[command(next_help_heading = "Sweep: kernels", rename_all = "snake_case")]
#[group(skip)]
pub struct FixedKernel {
    #[arg(long, hide = true, alias = "gemm-kind", value_delimiter = ',', value_parser = only(
        &["universal", "gemm", "batched"], "every kernel takes dense matrices in strided batches"))]
    gemm_kind: Vec<String>,

    #[arg(long, hide = true, alias = "raster-order", value_delimiter = ',',
        value_parser = only(&["heuristic", "H"], TILE_ORDER))]
    raster_order: Vec<String>,

    #[arg(long, hide = true, alias = "swizzle-size", value_parser = only(&["1"], TILE_ORDER))]
    swizzle_size: Option<String>,

    #[arg(long, hide = true, alias = "use-pdl", switch())]
    use_pdl: Option<bool>,

    #[arg(long, hide = true, alias = "warp-count::m", value_parser = only(&[], WARPS))]
    warps_m: Option<String>,
    #[arg(long, hide = true, alias = "warp-count::n", value_parser = only(&[], WARPS))]
    warps_n: Option<String>,

    // Only Blackwell's clusters can fall back to another shape.
    #[arg(long, hide = true, alias = "cluster-shape-fallback::m")]
    cluster_m_fallback: Option<Ranges>,
    #[arg(long, hide = true, alias = "cluster-shape-fallback::n")]
    cluster_n_fallback: Option<Ranges>,
    #[arg(long, hide = true, alias = "cluster-shape-fallback::k")]
    cluster_k_fallback: Option<Ranges>,

    // No kernel of a sweep has inputs of two widths.
    #[arg(long, hide = true, alias = "enable-sm90-mixed-dtype-shuffle-test", switch())]
    enable_sm90_mixed_dtype_shuffle_test: Option<bool>,
}

impl FixedKernel {
    /// Refuses a launch with which these `operations` cannot be timed.
    pub fn check_timing(&self, operations: &[Operation]) -> Result<()> {
        let mut kernels = operations.iter().map(|operation| operation.kernel.description());
        match kernels.find(|kernel| kernel.kind.has_wgmma() || kernel.kind == Kind::Clustered) {
            Some(kernel) if self.use_pdl == Some(false) => bail!(
                "cannot honour --use_pdl=false: {} always has a programmatic dependent launch",
                kernel.name
            ),
            _ => Ok(()),
        }
    }

    /// How the run differs from what was typed.
    pub fn note(&self) -> Option<String> {
        let note = |_| format!("--swizzle_size=1 stands for the default: {TILE_ORDER}");
        self.swizzle_size.as_ref().map(note)
    }
}

/// The flags that describe the method.
#[derive(clap::Args)]
#[command(next_help_heading = "Sweep: running")]
#[group(skip)]
pub struct FixedMethod {
    #[arg(long, hide = true, alias = "function", value_parser = only(&["gemm"], "the other operations are conv2d and conv3d"))]
    operation: Option<String>,

    #[arg(long, hide = true, value_parser = only(&[], "all matrices lie on the device that runs"))]
    allocations: Option<String>,

    #[arg(long, hide = true, alias = "initialization", switch())]
    initialization_enabled: Option<bool>,

    // The values are the same wherever they are made.
    #[arg(long, hide = true, ignore_case = true,
        value_parser = ["host", "device", "reference_host", "reference_device"])]
    initialization_provider: Option<String>,

    #[arg(long, hide = true, value_parser = only(&[], "cuBLASLt's heuristic gives the algorithms"))]
    library_algos: Option<String>,

    #[arg(long, hide = true, switch())]
    use_cuda_graphs: Option<bool>,

    #[arg(long, hide = true, switch())]
    enable_kernel_performance_search: Option<bool>,

    #[arg(long, hide = true, switch())]
    enable_best_kernel_for_fixed_shape: Option<bool>,

    #[arg(long, hide = true, value_parser = only(&[], BOUND))]
    nonzero_floor: Option<String>,

    #[arg(long, hide = true, value_parser = only(
        &["never"], "no matrix is saved, though the same --seed makes the same inputs again"))]
    save_workspace: Option<String>,

    // A sweep always verifies unless told not to, and always fails if nothing matches or runs.
    #[arg(long, hide = true, switch())]
    verification_required: Option<bool>,
    #[arg(long, hide = true, switch())]
    error_on_no_match: Option<bool>,
    #[arg(long, hide = true, switch())]
    error_if_nothing_is_profiled: Option<bool>,

    /// With 0, allow no error but the last rounding [default: a bound for each element]
    #[arg(long, value_name = "0")]
    pub epsilon: Option<f64>,
}

impl FixedMethod {
    pub fn check(&self, is_timed: bool) -> Result<()> {
        if let Some(epsilon) = self.epsilon.filter(|&epsilon| epsilon != 0.0) {
            bail!("cannot honour --epsilon={epsilon}: {BOUND}");
        }
        ensure!(
            self.initialization_enabled != Some(false),
            "cannot honour --initialization-enabled=false: inputs are always filled; \
             --dist=uniform,min:0,max:0 gives zeros"
        );
        ensure!(
            self.use_cuda_graphs != Some(false) || !is_timed,
            "cannot honour --use-cuda-graphs=false: calls are always timed in a CUDA graph"
        );
        ensure!(
            self.enable_kernel_performance_search != Some(true),
            "cannot honour --enable-kernel-performance-search: {NO_SEARCH}; \
             give the sizes with --m, --n and --k, and add --sort-results-flops-per-sec"
        );
        Ok(())
    }

    /// How the run differs from what was typed.
    pub fn note(&self) -> Option<String> {
        (self.enable_best_kernel_for_fixed_shape == Some(true))
            .then(|| format!("--enable-best-kernel-for-fixed-shape runs each kernel: {NO_SEARCH}"))
    }
}
