//! The PTX does not depend on where its sources lie, or on which command of cargo first needs it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::BY_PATH;
use crate::world::{World, succeed};

/// The PTX has this function's symbol.
const MARK: &str = "#![no_std]\npub const VALUE: u32 = 1;\n\
    #[inline(never)] pub unsafe fn mark() { (8 as *mut u32).write_volatile(1) }";

/// A world whose `app` prints its PTX.
fn world() -> World {
    let world = World::new();
    world.number("number", 1);
    world.write("number/src/lib.rs", MARK);
    world.kernels("kernels", "path = '../number'");
    let kernels = fs::read_to_string(world.path("kernels/src/lib.rs")).unwrap();
    world.write("kernels/src/lib.rs", &kernels.replace("core::arch", "number::mark(); core::arch"));
    world.app("app", BY_PATH, "");
    world.write("app/src/main.rs", r#"fn main() { print!("{}", kernels::host::PTX.unwrap().0) }"#);
    world
}

#[test]
fn two_copies_of_a_workspace_give_the_same_ptx() {
    let [first, second] = [world(), world()].map(|it| succeed(&mut it.cargo("app", "run")));
    assert!(first.contains("6number4mark"), "{first}");
    assert_eq!(first, second);
}

#[test]
fn the_device_build_goes_through_the_user_s_wrapper() {
    let world = world();
    world.write("wrapper", "#!/bin/sh\necho \"$*\" >> \"$0.log\"\nexec \"$@\"\n");
    fs::set_permissions(world.path("wrapper"), fs::Permissions::from_mode(0o755)).unwrap();
    succeed(world.cargo("app", "run").env("RUSTC_WRAPPER", world.path("wrapper")));
    let log = fs::read_to_string(world.path("wrapper.log")).unwrap();
    assert!(log.lines().any(|it| it.contains("nvptx64") && it.contains("metadata=number@1.0.0")));
}

#[test]
fn a_build_after_a_check_links_no_kernels_again() {
    let world = world();
    let assemblies =
        || {
            let shims = fs::read_dir(world.path("app/target/debug/falchion-device/shims")).unwrap();
            Vec::from_iter(shims.map(|it| {
                it.unwrap().path().join("sm_90a.s").metadata().unwrap().modified().unwrap()
            }))
        };
    // Cargo runs the build script anew for another profile.
    succeed(world.cargo("app", "check").env("CARGO_PROFILE_DEV_OPT_LEVEL", "1"));
    let first = assemblies();
    succeed(&mut world.cargo("app", "build"));
    assert_eq!((first.len(), assemblies()), (1, first));
}
