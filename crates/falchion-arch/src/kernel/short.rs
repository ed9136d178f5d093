//! Kernels so short that their launch is much of their time.

/// The threads in each block of such a kernel.
pub const THREADS: u32 = 256;

/// Declares a `ShortKernel`, whose entries have the two names in brackets. The first is for sm_75, or for the `oldest`.
#[doc(hidden)]
#[macro_export]
macro_rules! short_kernel {
    (
        $visibility:vis static $name:ident [$plain:ident, $dependent:ident]: $params:ty = $body:path,
        shared: $bytes:expr
    ) => {
        $crate::short_kernel!(
            $visibility static $name [$plain, $dependent]: $params = $body, oldest: Sm75, .with_shared_bytes($bytes)
        );
    };
    (
        $visibility:vis static $name:ident [$plain:ident, $dependent:ident]: $params:ty = $body:path,
        oldest: $oldest:ident, $($resources:tt)*
    ) => {
        $crate::kernel! {
            static $plain: Kernel<$params> {
                body: $body,
                resources: $crate::Resources::new($crate::Arch::$oldest, $crate::short::THREADS)$($resources)*,
            }
            static $dependent: Kernel<$params> {
                body: {
                    #[inline(always)]
                    unsafe fn after_previous(params: &$params) {
                        $crate::dependent::wait_for_previous();
                        $crate::dependent::let_next_start();
                        // SAFETY: the conditions are those of the body.
                        unsafe { $body(params) }
                    }
                    after_previous
                },
                resources: $crate::Resources::new($crate::Arch::Sm90a, $crate::short::THREADS)$($resources)*,
            }
        }

        #[cfg(not(target_arch = "nvptx64"))]
        $visibility static $name: $crate::short::ShortKernel<$params> =
            $crate::short::ShortKernel { plain: &$plain, dependent: &$dependent };
    };
}

#[cfg(not(target_arch = "nvptx64"))]
pub use self::host::ShortKernel;

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use falchion_runtime::{Device, Result, Stream};

    use crate::Kernel;

    /// One body as two kernels. Hopper's starts while the previous kernel ends, and lets the next one start at once.
    #[derive(Debug)]
    pub struct ShortKernel<P: 'static> {
        /// The kernel for any card.
        pub plain: &'static Kernel<P>,
        /// The one for Hopper.
        pub dependent: &'static Kernel<P>,
    }

    impl<P: Copy> ShortKernel<P> {
        /// The kernel for `device`.
        pub fn on(&self, device: &Device) -> &'static Kernel<P> {
            if device.capability() == 90 { self.dependent } else { self.plain }
        }

        /// Has the driver compile the kernel for `device` now, instead of on its first use.
        pub fn load(&self, device: &Device) -> Result<()> {
            device.load([self.on(device).raw()])
        }

        /// # Safety
        /// As for [`Kernel::launch`].
        pub unsafe fn launch(&self, stream: &Stream, grid: [u32; 3], params: &P) -> Result<()> {
            // SAFETY: the conditions are the same.
            unsafe { Self::launch_variant(self.on(stream.device()), stream, grid, params) }
        }

        /// # Safety
        /// As for [`Kernel::launch`], and `variant` must be one of the kernel that is [for the device](Self::on).
        pub unsafe fn launch_variant(
            variant: &Kernel<P>,
            stream: &Stream,
            grid: [u32; 3],
            params: &P,
        ) -> Result<()> {
            // SAFETY: the caller vouches for the parameters, and Hopper's kernel waits for the previous one.
            unsafe {
                match stream.device().capability() {
                    90 => variant.launch_dependent(stream, grid, params),
                    _ => variant.launch(stream, grid, params),
                }
            }
        }
    }
}
