//! Host and device compile the same source, however a workspace chooses it.

#![cfg(target_os = "linux")]

mod diagnostics;
mod features;
mod folders;
mod packaged;
mod stale;
mod world;

use std::process::Command;

use world::{World, assert_both_see, assert_fresh, assert_refused, succeed};

const BY_PATH: &str = "path = '../kernels'";

/// `app` uses `kernels` by path, and that uses the repository `number`, whose value is 1.
fn world() -> World {
    let world = World::new();
    world.number("number", 1);
    world.commit("number");
    world.kernels("kernels", &format!("git = {}", world.url("number")));
    world.app("app", BY_PATH, "");
    world
}

fn patch(world: &World, repository: &str, source: &str) -> String {
    format!("[patch.{}]\nnumber = {{ {source} }}", world.url(repository))
}

#[test]
fn the_manifest_patches_the_device_and_each_change_rebuilds_it() {
    let world = world();
    let run = || world.cargo("app", "run");
    assert_both_see(1, &mut run());

    world.number("first", 2);
    world.app("app", BY_PATH, &patch(&world, "number", "path = '../first'"));
    assert_both_see(2, &mut run());

    world.set_value("first", 3);
    assert_both_see(3, &mut run());

    // This leaves the lock file as it is.
    world.number("second", 4);
    world.app("app", BY_PATH, &patch(&world, "number", "path = '../second'"));
    assert_both_see(4, &mut run());

    world.commit("first");
    world.app("app", BY_PATH, &patch(&world, "number", &format!("git = {}", world.url("first"))));
    assert_both_see(3, &mut run());

    assert_fresh(3, &mut run());
}

#[test]
fn configuration_patches_the_device() {
    let world = world();
    let run = || {
        let mut cargo = world.cargo("app", "run");
        cargo.env("CARGO_TARGET_DIR", world.path("elsewhere"));
        cargo
    };
    world.number("2", 2);
    world.number("3", 3);
    for value in [2, 3] {
        let source = format!("path = '../{value}'");
        world.write("app/.cargo/config.toml", &patch(&world, "number", &source));
        assert_both_see(value, &mut run());
    }
    world.write("app/.cargo/config.toml", "");
    for value in [2, 3] {
        let setting = format!("patch.{}.number.path = '../{value}'", world.url("number"));
        assert_both_see(value, run().args(["--config", &setting]));
    }
}

#[test]
fn the_lock_file_is_that_of_the_workspace_being_built() {
    let world = world();
    succeed(&mut world.cargo("app", "generate-lockfile"));
    world.set_value("number", 2);
    world.commit("number");
    // A newer lock file lies beside the kernels, above the target directory and where cargo starts.
    succeed(&mut world.cargo("kernels", "generate-lockfile"));
    let run = || world.cargo("kernels", "run --manifest-path ../app/Cargo.toml --target-dir out");
    assert_both_see(1, &mut run());

    succeed(&mut world.cargo("app", "update"));
    assert_both_see(2, &mut run());
}

#[test]
fn kernels_from_a_repository_keep_their_commit_and_take_patches_of_their_siblings() {
    let world = World::new();
    world.number("both/number", 1);
    world.kernels("both/kernels", "path = '../number'");
    world.commit("both");
    let source = format!("git = {}, branch = 'work/next'", world.url("both"));
    world.app("app", &source, "");
    succeed(&mut world.cargo("app", "fetch"));
    world.set_value("both/number", 2);
    world.commit("both");
    assert_both_see(1, &mut world.cargo("app", "run --target-dir ../elsewhere"));

    world.number("fork", 3);
    world.app("app", &source, &patch(&world, "both", "path = '../fork'"));
    assert_both_see(3, &mut world.cargo("app", "run --offline --target-dir ../elsewhere"));
}

#[test]
fn vendored_kernels_take_patches_of_their_registry() {
    let world = World::new();
    world.number("vendor/number", 1);
    world.kernels("vendor/kernels", "version = '1'");
    world.serve_vendored_to("app");
    world.number("fork", 2);
    for (tables, value) in [("", 1), ("[patch.crates-io]\nnumber.path = '../fork'", 2)] {
        world.app("app", "version = '1'", tables);
        assert_both_see(value, &mut world.cargo("app", "run --offline --target-dir ../elsewhere"));
    }
}

#[test]
fn a_package_that_would_differ_is_named() {
    let world = world();
    world.number("fork", 2);
    let replaced = format!("{}#number@1.0.0'", world.url("number").trim_end_matches('\''));
    world.app("app", BY_PATH, &format!("[replace]\n{replaced} = {{ path = '../fork' }}"));
    let reason = "host and device would compile different `number`";
    assert_refused(reason, &mut world.cargo("app", "build"));
}

#[test]
fn a_workspace_that_cannot_be_identified_is_refused() {
    let world = world();
    succeed(&mut world.cargo("app", "generate-lockfile"));
    let named = |folder| {
        let mut cargo = world.cargo("app", "run");
        cargo.env("FALCHION_WORKSPACE", folder);
        cargo
    };
    assert_refused("number/Cargo.lock does not exist", &mut named("../number"));
    succeed(&mut world.cargo("number", "generate-lockfile"));
    assert_refused("does not list `kernels`", &mut named("../number"));
    assert_both_see(1, &mut named("."));
}

#[test]
fn cargo_install_works_from_a_folder_and_a_repository() {
    let world = World::new();
    world.number("tool/number", 3);
    world.kernels("tool/kernels", "path = '../number'");
    world.app("tool", "path = 'kernels'", "");
    succeed(&mut world.cargo("tool", "generate-lockfile"));
    world.write("tool/.gitignore", "target");
    world.commit("tool");
    let repository = format!("--git {} tool", world.url("tool").trim_matches('\''));
    for source in ["--path tool", &repository] {
        for lock in ["", " --locked"] {
            let install = format!("install --debug --force --root installed {source}{lock}");
            succeed(&mut world.cargo(".", &install));
            assert_both_see(3, &mut Command::new(world.path("installed/bin/tool")));
        }
    }
}
