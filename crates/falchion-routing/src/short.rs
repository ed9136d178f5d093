//! Kernels so short that their launch is much of their time.

/// The threads in each block of this crate's kernels.
pub const THREADS: u32 = 256;

/// Declares a [`ShortKernel`], whose entries have the two names in brackets.
macro_rules! short_kernel {
    (static $name:ident [$plain:ident, $dependent:ident]: $params:ty = $body:path, shared: $bytes:expr) => {
        /// # Safety
        /// As for the body.
        #[inline(always)]
        unsafe fn after_previous(params: &$params) {
            falchion_arch::dependent::wait_for_previous();
            falchion_arch::dependent::let_next_start();
            // SAFETY: the conditions are the same.
            unsafe { $body(params) }
        }

        const fn resources(arch: falchion_arch::Arch) -> falchion_arch::Resources {
            falchion_arch::Resources::new(arch, $crate::short::THREADS).with_shared_bytes($bytes)
        }

        falchion_arch::kernel! {
            static $plain: Kernel<$params> { body: $body, resources: resources(falchion_arch::Arch::Sm75) }
            static $dependent: Kernel<$params> { body: after_previous, resources: resources(falchion_arch::Arch::Sm90a) }
        }

        #[cfg(not(target_arch = "nvptx64"))]
        pub(crate) static $name: $crate::short::ShortKernel<$params> =
            $crate::short::ShortKernel { plain: &$plain, dependent: &$dependent };
    };
}

pub(crate) use short_kernel;

#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use self::host::ShortKernel;

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use falchion_arch::Kernel;
    use falchion_runtime::{Device, Result, Stream};

    /// One body as two kernels. Hopper's starts while the previous kernel ends, and lets the next one start at once.
    pub(crate) struct ShortKernel<P: 'static> {
        pub plain: &'static Kernel<P>,
        pub dependent: &'static Kernel<P>,
    }

    impl<P: Copy> ShortKernel<P> {
        /// Has the driver compile the kernel for `device` now, instead of on its first use.
        pub fn load(&self, device: &Device) -> Result<()> {
            device.load([if is_hopper(device) { self.dependent } else { self.plain }.raw()])
        }

        /// # Safety
        /// As for [`Kernel::launch`].
        pub unsafe fn launch(&self, stream: &Stream, grid: [u32; 3], params: &P) -> Result<()> {
            // SAFETY: the caller vouches for the parameters, and Hopper's kernel waits for the previous one.
            unsafe {
                match is_hopper(stream.device()) {
                    true => self.dependent.launch_dependent(stream, grid, params),
                    false => self.plain.launch(stream, grid, params),
                }
            }
        }
    }

    fn is_hopper(device: &Device) -> bool {
        device.capability() == 90
    }
}
