//! Cutting K into slices.

use falchion_reference::fill;

use crate::Folder;
use crate::files::{Saved, npy};
use crate::products::small_operands;

#[test]
fn every_split_gives_the_exact_product_and_is_reported() {
    const K: usize = 370;
    let folder = Folder::new();
    let [a, b] = [(4, 0), (3, 1)].map(|(lines, seed)| fill::integers(lines * K, -9..=9, seed));
    folder.write("a", npy("<f2", [2, 2, K], &a)).write("b", npy("<f2", [K, 3], &b));
    let dot = |row, column| (0..K).map(|i| a[row * K + i] * b[i * 3 + column]).sum::<f64>();
    let expected = Vec::from_iter((0..12).map(|i| dot(i / 3, i % 3)));

    for arch in ["sm_75", "sm_80", "sm_90a"] {
        for (options, report) in [
            ("1 --split-k-mode serial", "none"),
            ("2", "parallel, up to 2 slices"),
            ("3 --split-k-mode serial", "serial, up to 3 slices"),
            ("2 --split-k-mode cluster", "cluster, up to 2 slices"),
        ] {
            if options.ends_with("cluster") && arch != "sm_90a" {
                continue;
            }
            let arguments =
                format!("a b --out-type f32 --arch {arch} --verify --split-k {options}");
            let outcome = folder.run(&arguments);
            assert_eq!(outcome.code, Some(0), "{arguments}: {}", outcome.error);
            assert!(outcome.out.contains(&format!("\nsplit-k: {report}\n")), "{}", outcome.out);
            assert_eq!(Saved::read(&folder.path("d.npy")).values, expected, "{arguments}");
        }
    }
}

#[test]
fn a_single_step_of_k_stays_whole() {
    let folder = small_operands();
    let out = folder.run("a.npy b.npy --split-k 4294967295 --split-k-mode parallel").out;
    assert!(out.contains("\nsplit-k: none\n"), "{out}");
    assert_eq!(Saved::read(&folder.path("d.npy")).values, [4.0, 5.0, 10.0, 11.0]);
}

#[test]
fn splits_that_make_no_sense_are_refused() {
    let folder = small_operands();
    for (options, cause) in [
        ("--split-k 0", "K needs at least 1 slice"),
        ("--split-k 4294967296", "invalid value '4294967296' for '--split-k <N>'"),
        ("--split-k 2 --split-k-mode both", "[possible values: parallel, serial, cluster]"),
        ("--split-k-mode serial", "not provided: --split-k <N>"),
    ] {
        folder.refuses(&format!("a.npy b.npy {options}"), cause);
    }
}
