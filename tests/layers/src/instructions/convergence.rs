//! Collectives between two branches on one condition, which tempts the compiler to copy them.

use falchion_arch::mma::{F16F32M16N8K16, Mma};
use falchion_arch::shared::{self, SwizzleMode};
use falchion_arch::wgmma::{self, Descriptor, KMajor};
use falchion_arch::{Arch, Resources, cluster, kernel, matrix, thread, warp, warpgroup};
use falchion_core::f16;

use super::Words;

/// Writes 1 and 3 from the two sides of `collective`.
#[inline(always)]
fn around<T>(output: &Words, collective: impl FnOnce() -> T) {
    let value = (thread::thread_idx_x() == 0).then(|| {
        output.set(0, 1);
        3
    });
    collective();
    if let Some(value) = value {
        output.set(1, value);
    }
}

#[inline(always)]
fn one_product(output: &Words) {
    let operand = Descriptor::<f16, KMajor>::new(shared::base(), SwizzleMode::None, 0, 0);
    let mut d = [0.0; 4];
    wgmma::settle(&mut d);
    around(output, wgmma::fence);
    // SAFETY: nothing else uses `d` until it is settled.
    around(output, || unsafe { wgmma::multiply_add(&mut d, operand, operand) });
    around(output, wgmma::commit);
    around(output, wgmma::wait::<0>);
    wgmma::settle(&mut d);
}

macro_rules! tempting {
    ($($name:ident: $($mnemonic:literal)+, $body:expr;)*) => {
        kernel! {$(
            #[doc = concat!("Writes 1 and 3 from the two sides of", $(" `", $mnemonic, "`",)+ ".")]
            pub static $name: Kernel<Words> {
                body: $body, resources: Resources::new(Arch::Sm90a, 384).with_shared_bytes(8192),
            }
        )*}

        /// Each kernel, with each instruction that it must hold exactly once.
        #[cfg(not(target_arch = "nvptx64"))]
        pub static ALL: &[(&falchion_arch::Kernel<Words>, &str)] = &[$($((&$name, $mnemonic),)+)*];
    };
}

tempting! {
    TEMPTING: "bar.sync", |out| around(out, thread::sync_threads);
    TEMPTING_NAMED: "barrier.sync", |out| around(out, || thread::sync_some_threads(1, 384));
    TEMPTING_WARP: "bar.warp.sync", |out| around(out, warp::sync);
    TEMPTING_CLUSTER: "barrier.cluster.arrive", |out| around(out, cluster::sync);
    TEMPTING_SHUFFLE: "shfl.sync", |out| around(out, || warp::shuffle(0, 0));
    TEMPTING_ELECT: "elect.sync", |out| around(out, warp::elect_one);
    TEMPTING_MATRIX: "stmatrix", |out| {
        around(out, || matrix::store_four(shared::base().offset(thread::thread_idx_x()), [0; 4]));
    };
    TEMPTING_FRAGMENTS: "x4.shared" "x2.trans" "mma.sync", |out| {
        around(out, || matrix::load::<4>(shared::base()));
        around(out, || matrix::load_transposed::<2>(shared::base()));
        around(out, || F16F32M16N8K16::multiply_add([0; 4], [0; 2], [0.0; 4]));
    };
    TEMPTING_RELEASE: "setmaxnreg.dec", |out| around(out, warpgroup::release_registers::<40>);
    TEMPTING_CLAIM: "setmaxnreg.inc", |out| around(out, warpgroup::claim_registers::<168>);
    TEMPTING_PRODUCT: "wgmma.fence" "wgmma.mma_async" "wgmma.commit_group" "wgmma.wait_group",
        one_product;
}
