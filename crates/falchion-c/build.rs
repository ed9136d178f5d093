//! Gives the library the name under which it is installed.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libfalchion.so");
    println!("cargo::rerun-if-changed=build.rs");
}
