//! `libfalchion_blas.so`: the Fortran names of BLAS 3 but TRSM, for matrices in the host's memory.
//!
//! Each call copies what BLAS would read to the device, and what it would write back. It returns only with the right result: if the
//! device fails, the program stops with a message.

mod report;
mod staging;

use std::ffi::c_void;
use std::slice;
use std::sync::LazyLock;

use falchion::numbers::{ElementType, c64};
use falchion::{Error, Handle, Math};
use falchion_blas::{Arguments, Call, Factors, Routine};

use self::staging::{Part, Staged};

static HANDLE: LazyLock<Result<Handle, Error>> = LazyLock::new(falchion_blas::open_handle);

/// The field of [`Arguments`] for what Fortran passes by this `pointer`.
macro_rules! field {
    (side, $pointer:ident) => {
        letter($pointer, b"LR")
    };
    (uplo, $pointer:ident) => {
        letter($pointer, b"LU")
    };
    (diag, $pointer:ident) => {
        letter($pointer, b"NU")
    };
    ($(trans)? $(transa)? $(transb)?, $pointer:ident) => {
        letter($pointer, b"NTC")
    };
    ($(alpha)? $(beta)? $(a)? $(b)? $(c)?, $pointer:ident) => {
        $pointer as usize
    };
    ($size:ident, $pointer:ident) => {
        $pointer.cast::<i32>().read().into()
    };
}

macro_rules! export {
    ($routine:ident, $element:ident, $name:ident, $c_name:ident, ($($argument:ident),*) $only_in_c:tt) => {
        /// # Safety
        /// The arguments must be as BLAS asks, with integers of 32 bits.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: *const c_void),*) {
            let names = [$(stringify!($argument)),*];
            // SAFETY: the conditions are the same.
            unsafe {
                let arguments = Arguments { $($argument: field!($argument, $argument),)* ..Arguments::default() };
                enter((stringify!($name), &names), Routine::$routine, ElementType::$element, arguments);
            }
        }
    };
}

falchion_blas::for_each_routine!(export);

/// The place among `letters` of the one at `pointer`, in either case, or −1.
///
/// # Safety
/// The letter must be readable.
unsafe fn letter(pointer: *const c_void, letters: &[u8]) -> i32 {
    // SAFETY: the conditions are the same.
    let given = unsafe { pointer.cast::<u8>().read() }.to_ascii_uppercase();
    letters.iter().position(|&it| it == given).map_or(-1, |place| place as i32)
}

/// The body of the function with this `symbol` and these `names` of its arguments.
///
/// # Safety
/// The arguments must be as BLAS asks.
unsafe fn enter(
    (symbol, names): (&str, &[&str]),
    routine: Routine,
    element: ElementType,
    mut arguments: Arguments,
) {
    let name = symbol.trim_end_matches('_').to_uppercase();
    if routine == Routine::Trmm {
        (arguments.c, arguments.ldc) = (arguments.b, arguments.ldb);
    }
    let call = match arguments.check(routine, element) {
        Ok(call) => call,
        Err(bad) => return report::bad_argument(&name, names, &bad),
    };
    let (types, addresses) = (routine.scalars(element), [arguments.alpha, arguments.beta]);
    let [alpha, beta] = [0, 1].map(|index| match addresses[index] {
        0 => c64::ZERO,
        // SAFETY: a scalar that the routine has is readable.
        address => types[index].decode(unsafe {
            slice::from_raw_parts(address as *const u8, types[index].unit_bytes())
        }),
    });
    if call.matrices[2].is_empty() || beta == c64::ONE && !call.reads_factors(alpha.into()) {
        return;
    }
    let handle = HANDLE.as_ref().unwrap_or_else(|error| report::stop(&name, error));
    // SAFETY: the conditions are the same.
    let kernel = unsafe { run(routine, call, element, [alpha, beta], handle) }
        .unwrap_or_else(|error| report::stop(&name, &error));
    report::trace(&name, &call, handle.device(), kernel);
}

/// Runs the `call` through copies, and returns its kernel's name.
///
/// # Safety
/// Its matrices must be the host's memory.
unsafe fn run(
    routine: Routine,
    mut call: Call,
    element: ElementType,
    [alpha, beta]: [c64; 2],
    handle: &Handle,
) -> Result<&'static str, Error> {
    let stream = handle.device().new_stream()?;
    let triangle =
        Part::Triangle { triangle: call.triangle, has_diagonal: !call.has_unit_diagonal };
    let parts = match routine {
        Routine::Gemm => [Part::All; 3],
        _ if routine.is_rank_update() => [Part::All, Part::All, triangle],
        _ => [triangle, Part::All, Part::All],
    };
    let reads_factors = call.reads_factors(alpha.into());
    // SAFETY: the conditions are the same.
    let stage = |index: usize, is_read| unsafe {
        Staged::new(call.matrices[index], element, parts[index], is_read, &stream)
    };
    let staged = [stage(0, reads_factors)?, stage(1, reads_factors)?, stage(2, beta != c64::ZERO)?];
    call.matrices = staged.each_ref().map(Staged::on_device);

    let factors = Factors {
        elements: [element; 3],
        scalars: [alpha.into(), beta.into()],
        math: Math::Standard,
    };
    // SAFETY: each copy is a buffer of its own, which only this stream uses, and the caller vouches for C.
    unsafe {
        let launched = call.run(factors, handle, &stream)?;
        staged[2].copy_back(&stream)?;
        Ok(launched.kernel().unwrap_or("no kernel"))
    }
}
