//! Device code gets the features that other crates add to its dependencies on the host.

use std::process::Command;

use crate::BY_PATH;
use crate::world::{World, assert_both_see, assert_fresh, succeed};

const NUMBER: &str = r#"
#![no_std]
#[cfg(feature = "std")]
extern crate std;
#[cfg(feature = "more")]
pub use more::VALUE;
#[cfg(not(feature = "more"))]
pub const VALUE: u32 = if cfg!(feature = "two") { 2 } else { 1 };
"#;

/// `kernels` reaches `number` through `middle`.
fn world() -> World {
    let world = World::new();
    world.manifest("more", "more", "[features]\nfour = []");
    let more = "#![no_std]\npub const VALUE: u32 = if cfg!(feature = \"four\") { 4 } else { 3 };";
    world.write("more/src/lib.rs", more);
    let tables = "[features]\nstd = []\ntwo = []\n\
                  [dependencies]\nmore = { path = '../more', optional = true }";
    world.manifest("number", "number", tables);
    world.write("number/src/lib.rs", NUMBER);
    world.manifest("middle", "middle", "[dependencies]\nnumber.path = '../number'");
    world.write("middle/src/lib.rs", "#![no_std]\npub use number::VALUE;");
    world.kernels("kernels", "package = 'middle', path = '../middle'");
    let tables = "number.path = '../number'\nmore.path = '../more'\n\
                  [features]\nfour = ['number/more', 'more/four']";
    world.app("app", BY_PATH, tables);
    world
}

#[test]
fn the_device_gets_each_feature_that_compiles_for_it() {
    let world = world();
    let run = |features| world.cargo("app", &format!("run --features {features}"));
    assert_both_see(1, &mut run("number/std"));
    assert_both_see(2, &mut run("number/std,number/two"));
    assert_fresh(2, &mut run("number/std,number/two"));
    assert_both_see(4, &mut run("four"));
    assert_fresh(1, &mut run("number/std"));
}

#[test]
fn cargo_install_passes_features_on_without_a_lock_file() {
    let world = world();
    let install = "install --debug --root installed --path app --features number/std,number/two";
    succeed(&mut world.cargo(".", install));
    assert_both_see(2, &mut Command::new(world.path("installed/bin/app")));
}
