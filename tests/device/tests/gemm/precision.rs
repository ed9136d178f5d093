//! Results that a sloppy accumulator, conversion or rounding would get wrong.

use falchion::numbers::{ConvertFrom, Stored, e4m3};
use falchion::{Arch, DeviceMatrix, Handle, Math, Split, f16};
use falchion_test_support::device;

const ARCHITECTURES: [Arch; 3] = [Arch::Sm75, Arch::Sm80, Arch::Sm90a];

/// The elements of D, where both rows of A are `a`, and all `n` columns of B are `b`.
fn product<T: Stored, D: Stored>(
    arch: Arch,
    math: Math,
    alpha: f32,
    [a, b]: [&[T]; 2],
    n: usize,
) -> Vec<D> {
    let device = device();
    let (handle, stream) =
        (Handle::new(&device).unwrap().up_to(arch), device.new_stream().unwrap());
    let a = DeviceMatrix::from_slice(&stream, 2, a.len(), &a.repeat(2)).unwrap();
    let b = DeviceMatrix::from_slice(&stream, n, b.len(), &b.repeat(n)).unwrap();
    let mut d = DeviceMatrix::zeros(&stream, 2, n).unwrap();
    // Asking for slices keeps the kernel for tiny products out of it.
    let split = if a.columns() > 64 { Split::None } else { Split::Serial(2) };
    handle
        .gemm(a.view(), b.view().t(), d.view_mut())
        .split(split)
        .alpha(alpha)
        .math(math)
        .run(&stream)
        .unwrap();
    d.to_vec(&stream).unwrap()
}

#[test]
fn f32_is_true_f32_unless_tf32_is_asked_for_and_that_rounds() {
    let inputs = [&[1.0 + 0.5f32.powi(11) + 0.5f32.powi(12); 1024][..], &[1.0; 1024]];
    for arch in ARCHITECTURES {
        assert_eq!(product::<f32, f32>(arch, Math::Standard, 1.0, inputs, 2), [1024.75; 4]);
    }
    for arch in [Arch::Sm80, Arch::Sm90a] {
        assert_eq!(product::<f32, f32>(arch, Math::Tf32, 1.0, inputs, 2), [1025.0; 4]);
    }
}

#[test]
fn f16_sums_only_when_asked_for() {
    // After the first term, each instruction adds less than half of f16's step there.
    let mut a = [f16::from_f32(0.03125); 1024];
    a[0] = f16::from_f32(2048.0);
    for arch in ARCHITECTURES {
        let sum =
            |math| product::<f16, f16>(arch, math, 1.0, [&a, &[f16::ONE; 1024]], 2)[0].to_f32();
        assert_eq!((sum(Math::Standard), sum(Math::F16Sums)), (2080.0, 2048.0));
    }
}

#[test]
fn a_long_sum_of_8_bit_floats_keeps_its_small_terms() {
    let mut line = vec![e4m3::convert_from(0.5f32); 16384];
    line[0] = e4m3::convert_from(256f32);
    // The exact sum is 69,631.75. Without promotion Hopper gives 65,536.
    for sum in product::<e4m3, f32>(Arch::Sm90a, Math::Standard, 1.0, [&line, &line], 2) {
        assert!((69_600.0..=69_631.75).contains(&sum), "{sum}");
    }
}

#[test]
fn subnormal_8_bit_floats_stay_within_the_bound() {
    let device = device();
    let (handle, stream) = (Handle::new(&device).unwrap(), device.new_stream().unwrap());
    for (k, seed) in [(16, 1), (32, 2), (128, 3), (400, 4)] {
        // Many of A's values are subnormal, and B's span the whole range.
        let bytes = |seed, mask: u8| {
            let bits = falchion_reference::fill::integers::<f32>(64 * k, 0..=126, seed);
            let bits = bits.into_iter().map(|byte| byte as u8 & mask);
            let values = Vec::from_iter(bits.map(bytemuck::cast::<u8, e4m3>));
            DeviceMatrix::from_slice(&stream, 64, k, &values).unwrap()
        };
        let (a, b) = (bytes(seed, [0x01, 0x07, 0x0f][seed as usize % 3]), bytes(10 + seed, 0x7f));
        let mut d = DeviceMatrix::<f32>::zeros(&stream, 64, 64).unwrap();
        handle.gemm(a.view(), b.view().t(), d.view_mut()).run(&stream).unwrap();
        let reference = falchion_reference::Gemm::new(a.view(), b.view().t())
            .accumulator(falchion_reference::Accumulator::PromotedFp8);
        let verdict = reference.check(&stream, d.view()).unwrap();
        assert!(verdict.passed(), "k = {k}: {verdict}");
    }
}

#[test]
fn integers_beyond_f32_are_exact() {
    let line = [255u8; 301];
    for arch in ARCHITECTURES {
        let sums = |alpha| product::<u8, i32>(arch, Math::Standard, alpha, [&line, &line], 2);
        assert_eq!((sums(1.0), sums(-3.0)), (vec![19_572_525; 4], vec![-58_717_575; 4]));
    }
}

#[test]
fn narrow_integers_round_to_even_and_saturate_in_every_column() {
    let rows = [
        (100, 2.0, 127),
        (-100, 2.0, -128),
        (1, 0.5, 0),
        (3, 0.5, 2),
        (5, 0.5, 2),
        (-11, 0.25, -3),
    ];
    for (arch, (value, alpha, expected)) in
        ARCHITECTURES.into_iter().flat_map(|arch| rows.map(|row| (arch, row)))
    {
        let d = product::<i8, i8>(arch, Math::Standard, alpha, [&[value], &[1]], 17);
        assert_eq!(d, [expected; 34], "{arch}: {alpha} × {value}");
    }
}
