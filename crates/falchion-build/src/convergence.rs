//! The test that a compiler must pass: it leaves a barrier between two divergent branches alone.
//!
//! rustc marks nothing as convergent, so its optimiser may give each side of a branch its own copy
//! of the barrier, and the threads of a warp then wait at different ones. The flags and the
//! intrinsic that prevent this are unstable, so every compiler is tried before it is used.

use crate::compiler::{TRIPLE, Target};
use crate::error::{Error, Result, read, run, write};
use crate::sysroot::Sysroot;

const TEMPTING_KERNEL: &str = r#"
#![no_std]

unsafe extern "C" {
    #[link_name = "llvm.nvvm.activemask"]
    fn active_mask() -> u32;
}

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn tempting(out: *mut u32) {
    let thread: u32;
    core::arch::asm!("mov.u32 {}, %tid.x;", out(reg32) thread);
    let value = if thread == 0 { out.write_volatile(1); Some(3) } else { None };
    active_mask();
    core::arch::asm!("bar.sync 0;");
    if let Some(value) = value {
        out.write_volatile(value);
    }
}
"#;

pub(crate) fn check(sysroot: &Sysroot) -> Result<()> {
    let (source, ptx) = (sysroot.path().join("tempting.rs"), sysroot.path().join("tempting.ptx"));
    write(&source, TEMPTING_KERNEL)?;
    run(sysroot
        .compiler()
        .command()
        .args(["--edition=2024", "--crate-type=rlib", "-O", "--emit=asm", "--target", TRIPLE])
        .args(sysroot.flags(Target::Sm90a))
        .arg(source)
        .arg("-o")
        .arg(&ptx))?;
    match read(&ptx)?.matches("bar.sync").count() {
        1 => Ok(()),
        _ => Err(Error::DuplicatesBarriers(sysroot.compiler().version().to_owned())),
    }
}
