//! Making the PTX independent of the folders that its sources lie in.
//!
//! Cargo hashes a path dependency's folder into `-C metadata`, and rustc hashes that into its symbols. LLVM takes
//! functions in the order of their symbols, and what it makes of a kernel can depend on that order.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::error::{Result, at, write};

/// Cargo caps the lints of all packages but those from a path. No two of those share a name and a version.
const SCRIPT: &str = r#"#!/bin/sh
case " $* " in
*" --cap-lints "*) ;;
*)
    for argument; do
        shift
        case $argument in metadata=*) argument="metadata=$CARGO_PKG_NAME@$CARGO_PKG_VERSION" ;; esac
        set -- "$@" "$argument"
    done
    ;;
esac
exec ${FALCHION_OUTER_WRAPPER:+"$FALCHION_OUTER_WRAPPER"} "$@"
"#;

/// Has `cargo` start rustc through a script in `directory`, and then through any wrapper of the user's.
pub(crate) fn hide_folders(cargo: &mut Command, directory: &Path) -> Result<()> {
    let script = directory.join("rustc-wrapper");
    write(&script, SCRIPT)?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).map_err(at(&script))?;
    let outer = env::var_os("RUSTC_WRAPPER").unwrap_or_default();
    cargo.env("RUSTC_WRAPPER", script).env("FALCHION_OUTER_WRAPPER", outer);
    Ok(())
}
