//! Declaring a kernel.

#[cfg(not(target_arch = "nvptx64"))]
mod handle;
mod resources;
pub mod short;

#[cfg(not(target_arch = "nvptx64"))]
pub use handle::Kernel;
pub use resources::{Arch, Resources};
// Only device code calls this macro. The host loads it too, so that a patch of it is noticed.
use seq_macro as _;

/// Makes a function a kernel: an entry on the GPU, and a typed handle to launch it on the host.
///
/// The function takes one `#[repr(C)]`, `Copy` struct by reference. The static's name is the entry's,
/// and must be unique in the crate. The handle has PTX if the crate's `build.rs` calls
/// `falchion_build::compile_kernels` and its `cuda` feature is on. It always runs on the emulator.
///
/// The function may read [load-time constants](crate::constant), which make several variants of one entry.
///
/// ```
/// use falchion_arch::runtime::{Buffer, Device};
/// use falchion_arch::{Arch, Resources, global, kernel, thread};
///
/// #[derive(Clone, Copy)]
/// #[repr(C)]
/// struct Squares {
///     out: *mut u32,
///     len: u32,
/// }
///
/// unsafe fn squares(params: &Squares) {
///     let i = thread::index_1d();
///     if i < params.len {
///         unsafe { global::store(params.out.add(i as usize), i * i) };
///     }
/// }
///
/// kernel! {
///     static SQUARES: Kernel<Squares> { body: squares, resources: Resources::new(Arch::Sm75, 128) }
/// }
///
/// # fn main() -> falchion_arch::runtime::Result<()> {
/// let stream = Device::emulator().new_stream()?;
/// let mut out = Buffer::zeros(&stream, 4)?;
/// let params = Squares { out: out.as_mut_slice().device_ptr_mut(&stream)?, len: 4 };
/// unsafe { SQUARES.launch(&stream, [1, 1, 1], &params) }?;
/// assert_eq!(out.to_vec(&stream)?, [0, 1, 4, 9]);
/// # Ok(()) }
/// ```
#[macro_export]
macro_rules! kernel {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis static $name:ident: Kernel<$params:ty> {
            body: $body:expr, resources: $resources:expr $(,)?
        }
    )*) => {$(
        #[cfg(not(target_arch = "nvptx64"))]
        $(#[$attribute])*
        $visibility static $name: $crate::Kernel<$params> =
            $crate::Kernel::new(stringify!($name), $body, $resources, $crate::embedded_ptx!($name));

        #[cfg(target_arch = "nvptx64")]
        const _: () = {
            // Items are not hygienic, so these names must not hide any that the caller uses.
            const __RESOURCES: $crate::Resources = $resources;

            // `falchion-build` reads this for its messages, and leaves it out of the module.
            const __PLACE: &[u8] = concat!(file!(), ":", line!(), ":", column!()).as_bytes();
            #[unsafe(export_name = concat!(stringify!($name), "_falchion_place"))]
            static __BYTES: [u8; __PLACE.len()] = *__PLACE.first_chunk().unwrap();

            // `falchion-build` turns the marker into the parameter and the launch bounds.
            #[unsafe(export_name = stringify!($name))]
            unsafe extern "ptx-kernel" fn __entry() {
                let (params, body): (*const $params, unsafe fn(&_));
                body = $body;
                // SAFETY: the assembly yields the parameter's address, and the launch vouches for the body.
                unsafe {
                    ::core::arch::asm!(
                        "// falchion-kernel capability={} block={},{},{} cluster={},{},{} resident={} \
                         shared={} size={} align={} params={params}",
                        "mov.b64 {params}, falchion_params; cvta.param.u64 {params}, {params};",
                        const __RESOURCES.arch.capability(),
                        const __RESOURCES.block[0], const __RESOURCES.block[1], const __RESOURCES.block[2],
                        const __RESOURCES.cluster[0], const __RESOURCES.cluster[1], const __RESOURCES.cluster[2],
                        const __RESOURCES.resident_blocks, const __RESOURCES.shared_bytes,
                        const ::core::mem::size_of::<$params>(),
                        const ::core::mem::align_of::<$params>(),
                        params = out(reg64) params,
                    );
                    if const { __RESOURCES.arch.is_being_compiled() } {
                        body(&*params);
                    }
                }
            }
        };
    )*};
}

/// A kernel's PTX, made from the source that the host has, with its parameter's size and alignment.
#[doc(hidden)]
#[macro_export]
macro_rules! embedded_ptx {
    ($name:ident) => {{
        #[allow(unexpected_cfgs)]
        mod embedded {
            #[cfg(falchion_ptx)]
            $crate::ptx_index!();
            #[cfg(falchion_ptx)]
            pub const PTX: Option<(&str, usize, usize)> = falchion_ptx!($name);
            #[cfg(not(falchion_ptx))]
            pub const PTX: Option<(&str, usize, usize)> = None;
        }
        embedded::PTX
    }};
}
