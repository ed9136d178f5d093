//! A package's PTX is used only while the host has the source that it was compiled from.

use std::process::Command;

use falchion_build::internal::{Compiler, KernelCrate, Sysroot};

use crate::world::{World, assert_both_see, assert_refused, succeed};

/// `vendor` has the package `kernels` with its PTX, and `number`, whose value is 1.
fn world() -> World {
    let world = World::new();
    world.number("vendor/number", 1);
    world.kernels("vendor/kernels", "path = '../number'");
    succeed(&mut world.cargo("vendor/kernels", "generate-lockfile"));
    let sysroot = Sysroot::ensure(&Compiler::current().unwrap()).unwrap();
    let files = KernelCrate::new("kernels", world.path("vendor/kernels"))
        .features(["cuda"])
        .files_to_package(&sysroot, &world.path("device"));
    for (path, text) in files.unwrap() {
        world.write(&format!("vendor/kernels/{}", path.display()), &text);
    }
    world.kernels("vendor/kernels", "version = '=1.0.0'");
    world.serve_vendored_to("app");
    world
}

/// Runs the app, whose host and device code must have `value`, and tells whether it compiled kernels.
#[track_caller]
fn compiles(world: &World, value: u32, cargo: &mut Command) -> bool {
    assert_both_see(value, cargo);
    world.path("app/target/debug/falchion-device/lanes").exists()
}

#[test]
fn a_package_from_a_registry_is_not_compiled() {
    let world = world();
    world.app("app", "version = '1'", "");
    assert!(!compiles(&world, 1, &mut world.cargo("app", "run")));
    // Nor where the workspace is unknown.
    assert!(!compiles(
        &world,
        1,
        world.cargo("app", "run").env("FALCHION_WORKSPACE", "../vendor/number")
    ));
}

#[test]
fn an_unpacked_package_is_compiled_once_a_layer_is_edited() {
    let world = world();
    let patches = "[patch.crates-io]\nnumber.path = '../fork'";
    world.number("fork", 1);
    world.app("app", "path = '../vendor/kernels'", patches);
    assert!(!compiles(&world, 1, &mut world.cargo("app", "run")));

    world.write("fork/src/lib.rs", "#![no_std]\r\npub const VALUE: u32 = 1;\r\n");
    assert!(!compiles(&world, 1, &mut world.cargo("app", "run")));

    world.set_value("fork", 2);
    assert!(compiles(&world, 2, &mut world.cargo("app", "run")));
}

#[test]
fn a_package_is_compiled_if_a_layer_comes_from_a_repository() {
    let world = world();
    world.number("fork", 3);
    world.commit("fork");
    let patches = format!("[patch.crates-io]\nnumber.git = {}", world.url("fork"));
    world.app("app", "version = '1'", &patches);
    assert!(compiles(&world, 3, &mut world.cargo("app", "run")));
}

#[test]
fn a_patch_that_the_build_script_misses_is_compiled_or_refused() {
    let world = world();
    world.number("same", 1);
    world.app("app", "version = '1'", "[patch.crates-io]\nnumber.path = '../same'");
    assert!(!compiles(&world, 1, &mut world.cargo("app", "run")));

    world.number("fork", 2);
    let run = || world.cargo("app", "run --config patch.crates-io.number.path='../fork'");
    assert!(compiles(&world, 2, &mut run()));
    assert_refused("cannot tell which workspace", run().env("FALCHION_WORKSPACE", "../fork"));
}
