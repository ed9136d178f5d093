//! Values that leave the range of their type, on the way in or in the result.

use falchion_reference::fill;
use proptest::prelude::*;

use crate::files::{Saved, npy, npy_with};
use crate::products::small_operands;
use crate::{Folder, Outcome, seeded};

const INFINITY: f64 = f64::INFINITY;

/// Values from `scale` to twice that.
fn near(scale: f64, count: usize) -> Vec<f64> {
    Vec::from_iter((0..count).map(|i| scale * (1.0 + (i % 13) as f64 / 13.0)))
}

/// A folder with `ones`, which is 16×16.
fn with_ones() -> Folder {
    let folder = small_operands();
    folder.write("ones", npy("<f4", [16, 16], &[1.0; 256]));
    folder
}

impl Folder {
    /// Runs a command that must succeed, and returns what it says on standard error.
    #[track_caller]
    fn warnings(&self, arguments: &str) -> String {
        let Outcome { code, error, .. } = self.run(arguments);
        assert_eq!(code, Some(0), "{arguments}: {error}");
        error
    }
}

#[test]
fn factors_that_underflow_are_refused_in_every_narrow_type() {
    let folder = with_ones();
    for (scale, option, target) in [
        (2e-4, "e4m3", "e4m3"),
        (1e-6, "e5m2", "e5m2"),
        (1e-8, "f16", "f16"),
        // These do not become zeros, but keep two bits of eleven.
        (1e-7, "f16", "f16"),
        (1e-42, "bf16", "bf16"),
        (1e-200, "f32", "f32"),
        (1e-50, "tf32", "f32"),
        (1e-50, "c32", "c32"),
    ] {
        folder.write("w", npy("<f8", [16, 16], &near(scale, 256)));
        let cause = format!("B (w): 16 of 16 columns underflow {target}, which loses digits below");
        let outcome = folder.refuses(&format!("ones w --type {option} --verify"), &cause);
        assert!(outcome.error.ends_with("; scale it up and --alpha down, or widen --type\n"));
        folder.refuses(&format!("w ones --type {option}"), "A (w): 16 of 16 rows underflow");
    }
}

#[test]
fn scaling_cures_underflow_and_overflow() {
    let folder = small_operands();
    let write = |value: f64| folder.write("w", npy("<f4", [1, 1], &[value]));
    write(3.0 / 16384.0).refuses("one.npy w --type e4m3", "scale it up");
    write(3.0 * 16384.0).refuses("one.npy w --type e4m3", "e4m3; scale it down and --alpha up");
    let scaled = write(3.0).product("one.npy w --type e4m3 --alpha 6.103515625e-5");
    assert_eq!(scaled.values, [3.0 / 16384.0]);
}

#[test]
fn a_large_value_hides_no_loss_in_other_lines_or_batches() {
    let folder = with_ones();
    let mut values = near(2e-4, 256);
    values[0] = 100.0;
    folder.write("w", npy("<f4", [16, 16], &values));
    folder.refuses("ones w --type e4m3", "15 of 16 columns underflow e4m3");

    let values = [near(1.0, 19 * 16), near(2e-4, 16)].concat();
    for is_fortran in [false, true] {
        folder.write("x", npy_with(1, "<f4", is_fortran, [20, 1, 16], &values));
        folder.refuses("x ones --type e4m3", "in batch 19, 1 of 1 rows underflow e4m3");
    }
}

#[test]
fn a_dead_line_is_a_warning_and_small_values_beside_large_ones_are_nothing() {
    let folder = with_ones();
    let values = [near(1e-21, 16), near(1.0, 240)].concat();
    for is_fortran in [false, true] {
        folder.write("w", npy_with(1, "<f4", is_fortran, [16, 16], &values));
        let warning = "warning: in A (w), 1 of 16 rows underflowed f16\n";
        assert_eq!(folder.warnings("w ones --type f16"), warning);
        let warning = "warning: in B (w, transposed), 1 of 16 columns underflowed f16\n";
        assert_eq!(folder.warnings("ones w --transpose-b --type f16"), warning);
        assert_eq!(folder.warnings("ones w --type f16"), "");
    }
    // As after a softmax.
    let peaked = Vec::from_iter((0..256).map(|i| if i % 17 == 0 { 1.0 } else { 1e-9 }));
    folder.write("p", npy("<f4", [16, 16], &peaked));
    assert_eq!(folder.product("p ones --type e4m3").values, [1.0; 256]);
}

#[test]
fn c_and_the_bias_are_not_rounded_to_a_16_bit_result_first() {
    let folder = small_operands();
    let tiny = 2f64.powi(-30);
    for (addend, options, expected) in [
        (tiny, "--c x --beta 1073741824", 2.0),
        (-1.0 + 2f64.powi(-13), "--c x", 2f64.powi(-13)),
        (-1.0 + 2f64.powi(-13), "--bias x --type bf16", 2f64.powi(-13)),
        (-99_999.0, "--bias x --alpha 1e5", 1.0),
        (tiny, "--bias x", 1.0),
    ] {
        folder.write("x", npy("<f4", [1, 1], &[addend]));
        let saved = folder.product(&format!("one.npy one.npy --verify {options}"));
        assert_eq!(saved.values, [expected], "{options}");
    }
    folder.write("x", npy("<f8", [1, 1], &[1e-50]));
    assert_eq!(folder.product("one.npy one.npy --c x").values, [1.0]);
    let cause = "C (x): 1 of 1 rows underflow f32, which loses digits below 1.2e-38; scale it up \
                 and --beta down";
    folder.refuses("one.npy one.npy --c x --beta 1e38 --alpha 1e-12 --out-type f32", cause);
}

#[test]
fn a_result_that_underflows_is_refused_if_nothing_is_left() {
    let folder = small_operands();
    let write = |descr, value| folder.write("x", npy(descr, [1, 1], &[value]));
    let cause = "the whole result underflows f16 to zero, so nothing was saved; scale it up";
    write("<f2", 2f64.powi(-14)).refuses("x x --verify", cause);
    assert_eq!(folder.product("x x --out-type f32").values, [2f64.powi(-28)]);
    write("<f4", 1e-10).refuses("one.npy one.npy --alpha 0 --bias x", cause);
    write("<f4", 1e-30).refuses("x x", "the whole result underflows f32");
    write("<f8", 1e-200).refuses("x x", "the whole result underflows f64");
    let warning = write("<f2", 3e-4).warnings("x x");
    assert!(warning.starts_with("warning: the whole result is below 1.3e-6, where f16 underflows"));

    for zero in ["x x --alpha 0", "one.npy one.npy --c one.npy --beta -1"] {
        assert_eq!(folder.product(zero).values, [0.0], "{zero}");
    }
}

#[test]
fn an_infinite_operand_hides_no_overflow_elsewhere() {
    let folder = Folder::new();
    let large = [300.0; 4];
    folder.write("x", npy("<f2", [2, 2], &large)).write("bias", npy("<f2", [2], &[-INFINITY, 0.0]));
    folder.write("y", npy("<f2", [2, 2], &[-INFINITY, 300.0, 300.0, 300.0]));
    folder.write("nan", npy("<f2", [2, 2], &[300.0, f64::NAN, 300.0, 300.0]));
    for (arguments, count) in
        [("x x --c y", 3), ("x x --bias bias", 2), ("y x", 2), ("x nan", 2), ("y nan", 1)]
    {
        let warning = format!("warning: {count} of 4 elements overflowed f16; --out-type f32 has");
        assert!(folder.warnings(arguments).starts_with(&warning), "{arguments}");
    }
    assert_eq!(folder.warnings("x x --c y --out-type f32"), "");

    // The sum overflows to +∞, and with C's −∞ makes NaN.
    folder.write("huge", npy("<f4", [1, 1], &[1e30])).write("c", npy("<f4", [1, 1], &[-INFINITY]));
    assert_eq!(folder.warnings("huge huge --c c"), "warning: 1 of 1 elements overflowed f32\n");
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn weights_of_the_usual_sizes_are_converted_without_a_word(
        exponent in -6..6i32, seed: u64, input_type in "e4m3|e5m2|f16|bf16",
    ) {
        // Sums of three uniform numbers are close to normal, with a deviation of 1.
        let uniform = fill::integers::<f64>(3 * 256, -1000..=1000, seed);
        let scale = 2f64.powi(exponent) / 1000.0;
        let values = Vec::from_iter(uniform.chunks(3).map(|it| it.iter().sum::<f64>() * scale));
        let folder = with_ones();
        folder.write("w", npy("<f4", [16, 16], &values));
        prop_assert_eq!(folder.warnings(&format!("w w --type {input_type} --out-type f32")), "");
    }

    #[test]
    fn only_the_elements_that_an_infinity_reaches_are_excused(
        m in 1..4usize, n in 1..4usize, is_shared: [bool; 3], is_fortran: [bool; 3],
        places: [prop::sample::Index; 3],
    ) {
        let (folder, k) = (Folder::new(), 2);
        let [a, b, c] = [(0, "a", [m, k]), (1, "b", [k, n]), (2, "c", [m, n])].map(|(i, name, [rows, columns])| {
            let batches = if is_shared[i] { 1 } else { 3 };
            let mut values = vec![300.0; batches * rows * columns];
            *places[i].get_mut(&mut values) = INFINITY;
            folder.write(name, npy_with(1, "<f2", is_fortran[i], [batches, rows, columns], &values));
            move |batch: usize, row, column| values[(batch % batches * rows + row) * columns + column]
        });
        let warnings = folder.warnings("a b --c c");

        let all = Saved::read(&folder.path("d.npy")).values.len();
        let exact = |[batch, row, column]: [usize; 3]| {
            (0..k).map(|i| a(batch, row, i) * b(batch, i, column)).sum::<f64>() + c(batch, row, column)
        };
        let count = (0..all).filter(|at| exact([at / n / m, at / n % m, at % n]).is_finite()).count();
        let warning = format!("warning: {count} of {all} elements overflowed f16; --out-type f32 has a wider range\n");
        prop_assert_eq!(warnings, if count > 0 { &warning[..] } else { "" });
    }
}
