//! The foreign kernel that stands between calls that are timed apart.

use falchion::arch::Resources;
use falchion::{Arch, kernel};

unsafe fn nothing(_: &u32) {}

kernel! {
    static SPACER: Kernel<u32> { body: nothing, resources: Resources::new(Arch::Sm75, 32) }
}

/// Queues one block that does nothing. Its launch is ordinary, and it lets no dependent launch start early.
#[cfg(not(target_arch = "nvptx64"))]
pub fn queue(stream: &falchion::Stream) -> crate::error::Result<()> {
    // SAFETY: the kernel touches no memory.
    Ok(unsafe { SPACER.launch(stream, [1; 3], &0) }?)
}
