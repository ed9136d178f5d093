//! What the library says: to the program's `xerbla_`, and on standard error.

use std::fmt::Display;
use std::io::{Write, stderr};
use std::sync::LazyLock;
use std::{env, process};

use falchion::Device;
use falchion_blas::{BadArgument, Call};
use libloading::os::unix::Library;

/// BLAS's handler of errors. It takes the routine's name, the argument's position, and the length of the name.
type Xerbla = unsafe extern "C" fn(*const u8, *const i32, usize);

static IS_TRACING: LazyLock<bool> =
    LazyLock::new(|| env::var_os("FALCHION_TRACE").is_some_and(|it| it == "1"));

/// Tells the program's handler of a `bad` argument among those with these `names`. Without a handler, the program stops.
pub fn bad_argument(routine: &str, names: &[&str], bad: &BadArgument) {
    let position = 1 + names
        .iter()
        .position(|&name| name == bad.name)
        .expect("only a routine's own arguments can be bad") as i32;
    let (program, padded) = (Library::this(), format!("{routine:6}"));
    // SAFETY: BLAS gives the symbol this type, and the arguments outlive the call.
    unsafe {
        match program.get::<Xerbla>(b"xerbla_") {
            Ok(xerbla) => xerbla(padded.as_ptr(), &position, padded.len()),
            Err(_) => stop(
                routine,
                &format!("argument {position}, {}, has an illegal value", bad.name.to_uppercase()),
            ),
        }
    }
}

/// Ends the program, since BLAS has no way to return an error.
pub fn stop(routine: &str, cause: &impl Display) -> ! {
    say(&format!("{routine} cannot run: {cause}"));
    process::exit(1)
}

/// Notes a call that has run, if `FALCHION_TRACE` is 1.
pub fn trace(routine: &str, call: &Call, device: &Device, kernel: &str) {
    if *IS_TRACING {
        let [rows, columns] = call.matrices[2].extent;
        say(&format!("{routine} {rows}x{columns} on {} by {kernel}", device.name()));
    }
}

/// Writes a whole line at once. A closed standard error is no reason to stop.
fn say(text: &str) {
    _ = stderr().write_all(format!("falchion: {text}\n").as_bytes());
}
