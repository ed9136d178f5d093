//! The macro with which `kernel!` embeds PTX. It runs inside rustc, and so sees what the host links.

use std::env;
use std::sync::OnceLock;

use falchion_build::internal::{Embedding, embed};
use proc_macro::TokenStream;

/// Defines `falchion_ptx!`, which maps a kernel's name to its PTX and parameter layout.
#[proc_macro]
pub fn ptx_index(_: TokenStream) -> TokenStream {
    // Each kernel of the crate calls this, and the first does the work.
    static INDEX: OnceLock<String> = OnceLock::new();
    let mut items = String::new();
    let index = INDEX.get_or_init(|| {
        let arguments = env::args_os().map(|argument| argument.to_string_lossy().into_owned());
        let Embedding { index, once } = embed(arguments);
        items = once;
        index
    });
    (items + index).parse().expect("falchion-build writes Rust items")
}
