//! The host's sources change in ways for which cargo does not run a build script again.

use crate::world::{World, assert_both_see, assert_fresh, assert_refused, succeed};
use crate::{BY_PATH, patch, world};

/// Beside `app` lies `other`, which patches `number` with `fork`, whose value is 2.
fn two_workspaces() -> World {
    let world = world();
    world.number("fork", 2);
    world.app("other", BY_PATH, &patch(&world, "number", "path = '../fork'"));
    world
}

#[test]
fn workspaces_that_share_a_target_directory_keep_their_own_patches() {
    let world = two_workspaces();
    let run = |folder, manifest: &str| {
        let mut cargo = world.cargo(folder, &format!("run --manifest-path {manifest}/Cargo.toml"));
        cargo.env("CARGO_TARGET_DIR", world.path("common"));
        cargo
    };
    assert_both_see(1, &mut run(".", "app"));
    assert_both_see(2, &mut run(".", "other"));
    assert_fresh(1, &mut run(".", "app"));
    assert_fresh(2, &mut run(".", "other"));
    assert_fresh(2, &mut run("other/src", ".."));

    world.set_value("fork", 3);
    assert_both_see(3, &mut run(".", "other"));
}

#[test]
fn a_library_that_cargo_takes_from_another_workspace_is_refused() {
    let world = world();
    for (app, value) in [("app", 2), ("copy", 2), ("other", 3)] {
        world.number(&format!("{app}/fork"), value);
        world.app(app, BY_PATH, &patch(&world, "number", "path = 'fork'"));
    }
    // Cargo compiles the first `fork`, and finds that library fresh in the other workspaces.
    let run = |app| {
        world.kernels("kernels", &format!("git = {}", world.url("number")));
        world.cargo(app, "run --target-dir ../common")
    };
    assert_both_see(2, &mut run("app"));
    assert_both_see(2, &mut run("copy"));
    assert_refused("host and device would compile different `number`", &mut run("other"));
}

#[test]
fn a_target_directory_may_lie_in_another_workspace() {
    let world = two_workspaces();
    assert_both_see(1, &mut world.cargo("app", "run"));
    assert_fresh(1, &mut world.cargo("app/src", "run"));
    let run = || world.cargo("other", "run --target-dir ../app/target");
    assert_both_see(2, &mut run());

    // The host's compiler never reads this module, and the build script has not seen the fork.
    let source = "#![no_std]\n#[cfg_attr(target_arch = \"nvptx64\", path = \"device.rs\")]\n\
                  mod host;\npub use host::VALUE;";
    world.write("fork/src/lib.rs", source);
    world.write("fork/src/host.rs", "pub const VALUE: u32 = 3;");
    world.write("fork/src/device.rs", "pub const VALUE: u32 = 4;");
    assert_eq!(succeed(&mut run()), "3 4");
    world.write("fork/src/device.rs", "pub const VALUE: u32 = 3;");
    assert_both_see(3, &mut run());
}

#[test]
fn a_new_configuration_file_or_a_first_argument_moves_a_patch() {
    let world = two_workspaces();
    let run = || world.cargo("other", "run");
    assert_both_see(2, &mut run());

    // Neither changes the lock file.
    world.number("3", 3);
    let setting = format!("patch.{}.number.path = '../3'", world.url("number"));
    assert_both_see(3, run().args(["--config", &setting]));
    assert_fresh(3, run().args(["--config", &setting]));
    world.number("4", 4);
    world.write("other/.cargo/config.toml", &patch(&world, "number", "path = '../4'"));
    assert_both_see(4, &mut run());
}

#[test]
fn options_inside_an_alias_are_followed() {
    let world = two_workspaces();
    world.number("3", 3);
    let setting = format!("patch.{}.number.path = '../3'", world.url("number"));
    let aliases = format!(
        "[alias]\nother = 'run --manifest-path ../other/Cargo.toml'\n\
         moved = ['other', '--config', {setting:?}]"
    );
    world.write("app/.cargo/config.toml", &aliases);
    assert_both_see(2, &mut world.cargo("app", "other"));
    assert_both_see(3, &mut world.cargo("app", "moved"));
}

#[test]
fn sources_are_compared_even_if_the_wrong_workspace_is_named() {
    let world = two_workspaces();
    succeed(&mut world.cargo("app", "generate-lockfile"));
    let reason = "host and device would compile different `number`";
    assert_refused(reason, world.cargo("other", "build").env("FALCHION_WORKSPACE", "../app"));
}

#[test]
fn a_dependency_of_the_device_alone_follows_its_patch() {
    let world = two_workspaces();
    let tables = format!(
        "[features]\ncuda = []\n[target.'cfg(target_arch = \"nvptx64\")'.dependencies]\nnumber.git = {}",
        world.url("number")
    );
    world.manifest("kernels", "kernels", &tables);
    let source = std::fs::read_to_string(world.path("kernels/src/lib.rs")).unwrap();
    let on_host = "#[cfg(not(target_arch = \"nvptx64\"))] mod number { pub const VALUE: u32 = 0; }";
    world.write("kernels/src/lib.rs", &(source + on_host));
    for (app, values) in [("app", "0 1"), ("other", "0 2")] {
        let run = format!("run --manifest-path {app}/Cargo.toml --target-dir common");
        assert_eq!(succeed(&mut world.cargo(".", &run)), values);
    }
}
