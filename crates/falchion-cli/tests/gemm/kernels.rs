//! Listing the kernels and picking among them. Their names all come from the catalogue.

use std::collections::HashSet;
use std::process::Command;

use falchion::gemm::{Description, Kind};
use falchion::layout::Matrix;
use falchion::{Arch, Math};
use falchion_core::ElementType::{self, *};
use safetensors::Dtype;

use crate::files::{Saved, checkpoint, npy, npy_with, parts};
use crate::products::small_operands;
use crate::{Folder, Outcome};

fn catalogue() -> impl Iterator<Item = &'static Description> {
    falchion::kernels::catalogue().map(|kernel| kernel.description())
}

fn descriptions() -> impl Iterator<Item = &'static Description> {
    let others = falchion::kernels::gathering().chain(falchion::kernels::compressed());
    falchion::kernels::descriptions().chain(others.map(|kernel| kernel.description()))
}

/// The first kernel of this input type that takes any shape and passes `test`.
fn first(input: ElementType, test: impl Fn(&Description) -> bool) -> &'static Description {
    let mut general = catalogue().filter(|kernel| kernel.layouts.is_some());
    general.find(|kernel| kernel.inputs == [input; 2] && test(kernel)).unwrap()
}

fn untiled(kind: Kind) -> &'static Description {
    catalogue().find(|kernel| kernel.kind == kind && kernel.inputs == [F16; 2]).unwrap()
}

fn listing(filters: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_falchion"));
    command.arg("kernels").args(filters.split_whitespace());
    command
}

fn list(filters: &str) -> String {
    let output = listing(filters).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{filters}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn kernel_that_ran(outcome: &Outcome) -> &'static Description {
    assert_eq!((outcome.code, &outcome.error[..]), (Some(0), ""));
    let name = outcome.out.lines().find_map(|line| line.strip_prefix("kernel: ")).unwrap();
    falchion::kernels::find(name).unwrap().description()
}

#[test]
fn the_list_has_an_aligned_row_for_each_kernel() {
    let text = list("");
    let starts = |line: &str| Vec::from_iter((1..line.len()).filter(|&i| starts_cell(line, i)));
    let (headings, rows) = text.split_once('\n').unwrap();
    assert_eq!(rows.lines().count(), descriptions().count());
    for (row, kernel) in rows.lines().zip(descriptions()) {
        assert_eq!(starts(row), starts(headings), "{row}");
        let cells = Vec::from_iter(headings.split_whitespace().zip(row.split_whitespace()));
        let cell = |heading| cells.iter().find(|cell| cell.0 == heading).unwrap().1;
        assert_eq!(cells[0], ("name", kernel.name));
        assert_eq!(cell("arch"), kernel.resources.arch.to_string());
        assert_eq!(cell("output"), kernel.output.name());
        let suffix = ["layer", "gated"].into_iter().find(|suffix| kernel.name.ends_with(suffix));
        assert_eq!(cell("epilogue"), suffix.unwrap_or("plain"));
        assert_eq!(cell("tile"), kernel.tile.to_string());
        assert_eq!(cell("layouts") == "any", kernel.layouts.is_none());
        assert_eq!(cell("layouts") == "row,packed", kernel.packed.is_some());
        assert_eq!(cell("inputs").ends_with(",codes"), kernel.name.contains("_quantized_"));
    }
}

fn starts_cell(line: &str, index: usize) -> bool {
    matches!(line.as_bytes()[index - 1..=index], [b' ', next] if next != b' ')
}

#[test]
fn filters_narrow_the_list() {
    let check = |filters: &str, keeps: &dyn Fn(&Description) -> bool| {
        let text = list(filters);
        let names = text.lines().skip(1).map(|row| row.split(' ').next().unwrap());
        let expected = descriptions().filter(|kernel| keeps(kernel)).map(|kernel| kernel.name);
        assert_eq!(Vec::from_iter(names), Vec::from_iter(expected), "{filters}");
    };
    let [one, other] = [F64, U8].map(|input| first(input, |_| true).name);
    let (middle, end) = (&one[2..one.len() - 2], &one[one.len() - 3..]);
    check(middle, &|kernel| kernel.name.contains(middle));
    check(&format!("*{end}"), &|kernel| kernel.name.ends_with(end));
    check(&format!("{one} {other}"), &|kernel| {
        [one, other].iter().any(|n| kernel.name.contains(n))
    });
    check("--arch sm_80", &|kernel| kernel.resources.arch == Arch::Sm80);
    check("--type uint8 --arch sm_90a", &|kernel| {
        kernel.inputs.contains(&U8) && kernel.resources.arch == Arch::Sm90a
    });
}

#[test]
fn bad_filters_are_refused_and_a_closed_pipe_is_not() {
    for (filters, cause) in [
        ("no-such-kernel", "no kernel matches"),
        ("[", "invalid value '['"),
        ("--type f12", "[possible values: f16, "),
        ("--arch 80", "[possible values: sm_75, "),
    ] {
        let output = listing(filters).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && output.stdout.is_empty(), "{filters}");
        assert!(error.contains(cause) && error.lines().count() == 1, "{error}");
    }
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = listing("").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn arch_bounds_the_architecture() {
    let folder = Folder::new();
    folder.write("x", npy("<f2", [16, 16], &[1.0; 256]));
    for arch in [Arch::Sm75, Arch::Sm80, Arch::Sm90a] {
        let outcome = folder.run(&format!("x x --arch {arch}"));
        assert_eq!(kernel_that_ran(&outcome).resources.arch, arch);
    }
}

#[test]
fn a_named_kernel_brings_its_types_and_its_arithmetic() {
    let folder = Folder::new();
    let mut seen = HashSet::new();
    let kernels = catalogue().filter(|kernel| kernel.inputs[0].bits() >= 8 && !kernel.is_paired);
    for kernel in kernels.filter(|k| seen.insert((k.inputs, k.output, k.math, k.kind))) {
        // Every type holds truth values, and every kernel takes a vector.
        let a = ("a", Dtype::BOOL, &[2, 3][..], &[1.0, 1.0, 1.0, 0.0, 1.0, 1.0][..]);
        folder.write("m", checkpoint(&[a, ("b", Dtype::BOOL, &[3, 1], &[1.0, 0.0, 1.0])]));
        let outcome = folder.run(&format!("m:a m:b --kernel {} --verify", kernel.name));
        assert_eq!(kernel_that_ran(&outcome).name, kernel.name);
        assert!(outcome.out.contains(&format!("(2×1 {}", kernel.output)), "{}", outcome.out);
        let Saved { descr, values, .. } = Saved::read(&folder.path("d.npy"));
        assert_eq!(Vec::from_iter(values.into_iter().step_by(parts(&descr))), [2.0, 1.0]);
    }
}

#[test]
fn a_named_kernel_may_round_to_tf32_or_add_in_f16() {
    let folder = Folder::new();
    let fractions = Vec::from_iter((0..128).map(|i| 1.0 + f64::from(i) / 777.0));
    let exact: f64 = (0..64).map(|i| fractions[i] * fractions[2 * i]).sum();
    for (input, math, descr) in [(Tf32, Math::Tf32, "<f4"), (F16, Math::F16Sums, "<f2")] {
        folder
            .write("a", npy(descr, [2, 64], &fractions))
            .write("b", npy(descr, [64, 2], &fractions));
        let name = first(input, |kernel| kernel.math == math).name;
        for option in [String::new(), format!(" --type {input}")] {
            let got = folder.product(&format!("a b --kernel {name} --verify{option}")).values[0];
            assert!((got / exact - 1.0).abs() < 0.01, "{name}: {got} for {exact}");
        }
    }
}

#[test]
fn the_report_says_what_was_repacked() {
    let folder = Folder::new();
    let layouts = Some([Matrix::RowMajor, Matrix::ColumnMajor]);
    let name = first(F16, |kernel| kernel.layouts == layouts).name;
    for (file, is_fortran) in [("rows", false), ("columns", true)] {
        folder.write(file, npy_with(1, "<f2", is_fortran, [16, 16], &[1.0; 256]));
    }
    for (operands, repacked) in [
        ("rows columns", None),
        ("columns columns", Some("A")),
        ("rows rows", Some("B")),
        ("columns rows", Some("A and B")),
    ] {
        let out = folder.run(&format!("{operands} --kernel {name}")).out;
        assert_eq!(out.lines().find_map(|line| line.strip_prefix("repacked: ")), repacked);
        assert_eq!(Saved::read(&folder.path("d.npy")).values, [16.0; 256]);
    }
}

#[test]
fn a_kernel_that_does_not_suit_is_refused_before_any_matrix_is_read() {
    let folder = small_operands();
    let refuses = |arguments: &str, name: &str, cause: &str| {
        assert_eq!(folder.refuses(&format!("{arguments} --kernel {name}"), cause).out, "");
    };
    let is_plain = |kernel: &Description| kernel.output == F16 && kernel.math == Math::Standard;
    let hopper = first(F16, |kernel| is_plain(kernel) && kernel.resources.arch == Arch::Sm90a).name;
    refuses("no files", "fastest", "no kernel named \"fastest\"; `falchion kernels` lists them");
    refuses("no files", first(S4, |_| true).name, "takes packed s4");
    let compressed = descriptions().find(|kernel| !kernel.is_plain() && !kernel.is_paired).unwrap();
    refuses("no files", compressed.name, "is for packed weights, block scales or short sums");
    refuses("no files --arch sm_80", hopper, "is for sm_90a, which is newer than --arch sm_80");
    refuses("c.npy c.npy", hopper, "takes f16 × f16, but A is f64; pass --type f16 to convert it");
    for options in ["--type f64", "--type bf16", "--out-type f32", "--out-type s32"] {
        refuses(&format!("a.npy b.npy {options}"), hopper, "takes only f16 × f16 → f16");
    }
    let [tf32, f32] = [Tf32, F32].map(|input| first(input, |kernel| kernel.output == F32).name);
    refuses("a.npy b.npy --type f32", tf32, "cannot compute f32 × f32 → f32: ");
    refuses("a.npy b.npy --type tf32", f32, "cannot compute tf32 × tf32 → f32: ");
    folder.write("tall", npy("<f2", [129, 3], &[1.0; 387]));
    for (kind, cause) in [
        (Kind::MatrixVector, "needs m or n to be 1"),
        (Kind::Tiny, "needs D to have at most 256 elements"),
    ] {
        let name = untiled(kind).name;
        refuses("tall b.npy", name, cause);
        refuses("one.npy one.npy --split-k 2", name, "cannot split K");
    }
}

#[test]
fn tiny_products_get_a_tiny_kernel_which_takes_up_to_256_elements() {
    let folder = small_operands();
    assert_eq!(kernel_that_ran(&folder.run("a.npy b.npy")).kind, Kind::Tiny);
    folder.write("tall", npy("<f2", [2, 128, 3], &[1.0; 768]));
    let arguments = format!("tall b.npy --kernel {} --split-k 1", untiled(Kind::Tiny).name);
    assert_eq!(folder.product(&arguments).values, [2.0; 512]);
}
