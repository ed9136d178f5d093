//! Products of operands that the host lays out, against sums in `f64`.

use falchion_arch::shared::SwizzleMode;
use falchion_core::{ElementType, Float, bf16, f16};
use falchion_runtime::{Buffer, Stream};
use falchion_test_instructions::wgmma::{INSTANCES, Instance, Operand, Product, STEPS};

use crate::support::{canaries, check, launch, noise, on_both, swizzle, words};

const M: usize = 64;
const K: usize = 16 * STEPS;
const SWIZZLES: [SwizzleMode; 4] =
    [SwizzleMode::None, SwizzleMode::Bytes32, SwizzleMode::Bytes64, SwizzleMode::Bytes128];

/// An operand as a grid of atoms, each eight lines as long as the swizzle.
struct Tiling {
    start: usize,
    is_k_major: bool,
    swizzle: SwizzleMode,
    /// The elements of an atom along MN and along K.
    atom: [usize; 2],
    /// The bytes between atoms along MN and along K.
    distances: [usize; 2],
}

impl Tiling {
    fn new(start: usize, mn: usize, is_k_major: bool, swizzle: SwizzleMode, k_first: bool) -> Self {
        let span = swizzle.bytes() as usize;
        let atom = if is_k_major { [8, span / 2] } else { [span / 2, 8] };
        let atoms = if k_first { [K / atom[1], 1] } else { [1, mn.div_ceil(atom[0])] };
        Self { start, is_k_major, swizzle, atom, distances: atoms.map(|count| count * 8 * span) }
    }

    fn unswizzled(&self, mn: usize, k: usize) -> usize {
        let (i, j) = (mn % self.atom[0], k % self.atom[1]);
        let (line, element) = if self.is_k_major { (i, j) } else { (j, i) };
        let atom = mn / self.atom[0] * self.distances[0] + k / self.atom[1] * self.distances[1];
        self.start + atom + line * self.swizzle.bytes() as usize + 2 * element
    }

    /// The index of an element in shared memory.
    fn index(&self, mn: usize, k: usize) -> usize {
        swizzle(self.unswizzled(mn, k), self.swizzle.bytes() as usize) / 2
    }

    fn operand(&self) -> Operand {
        let [along_mn, along_k] = self.distances.map(|bytes| bytes as u32);
        let mn_leads = !self.is_k_major && self.swizzle != SwizzleMode::None;
        let (leading, stride) = if mn_leads { (along_mn, along_k) } else { (along_k, along_mn) };
        let starts = std::array::from_fn(|step| self.unswizzled(0, 16 * step) as u32);
        Operand { starts, swizzle: self.swizzle, leading, stride }
    }
}

struct Case {
    instance: &'static Instance,
    a: Tiling,
    b: Tiling,
    /// Each element of shared memory as bits, and as a number.
    image: (Vec<u16>, Vec<f64>),
}

impl Case {
    fn new(
        instance: &'static Instance,
        swizzles: [SwizzleMode; 2],
        k_first: bool,
        value: fn(u32) -> f64,
    ) -> Self {
        fn round<T: Float>(value: f64) -> (u16, f64) {
            (bytemuck::cast(T::from_f64(value)), T::from_f64(value).to_f64())
        }
        let round = if instance.element == ElementType::F16 { round::<f16> } else { round::<bf16> };
        let elements = (M + instance.n.next_multiple_of(64)) * K;
        Self {
            instance,
            a: Tiling::new(0, M, instance.is_k_major[0], swizzles[0], k_first),
            b: Tiling::new(2 * M * K, instance.n, instance.is_k_major[1], swizzles[1], !k_first),
            image: (0..elements).map(|index| round(value(noise(index)))).unzip(),
        }
    }

    /// Each register's sum of `term`, over its first value and its products.
    fn sums(&self, term: fn(f64) -> f64) -> Vec<f64> {
        let lines = |tiling: &Tiling, count| -> Vec<[f64; K]> {
            (0..count).map(|i| std::array::from_fn(|k| self.image.1[tiling.index(i, k)])).collect()
        };
        let (a, b) = (lines(&self.a, M), lines(&self.b, self.instance.n));
        let mut sums = Vec::new();
        for (warp, lane) in (0..4).flat_map(|warp| (0..32).map(move |lane| (warp, lane))) {
            // A warp has 16 rows, and repeats the accumulator of a 16×8 `mma` along them.
            let corners = (0..self.instance.n).step_by(8);
            let places = corners.flat_map(|x| [(0, x), (0, x + 1), (8, x), (8, x + 1)]);
            for (register, (y, x)) in places.enumerate() {
                let (row, column) = (&a[16 * warp + lane / 4 + y], &b[lane % 4 * 2 + x]);
                let products = row.iter().zip(column).map(|(a, b)| term(a * b));
                sums.push(register as f64 + products.sum::<f64>());
            }
        }
        sums
    }

    fn run(&self, stream: &Stream) -> Vec<f64> {
        let mut image = Buffer::from_slice(stream, &self.image.0).unwrap();
        let mut registers = canaries::<f32>(stream, M * self.instance.n);
        let (image, output) = (words(&mut image, stream), words(&mut registers, stream));
        let params = Product { image, output, a: self.a.operand(), b: self.b.operand() };
        launch(self.instance.kernel, stream, &params);
        registers.to_vec(stream).unwrap().into_iter().map(f64::from).collect()
    }
}

#[test]
fn products_of_small_integers_are_exact_in_every_layout() {
    for instance in INSTANCES {
        for (index, k_first) in (0..4).flat_map(|index| [(index, false), (index, true)]) {
            let swizzles = [SWIZZLES[index], SWIZZLES[(index + usize::from(k_first)) % 4]];
            let case = Case::new(instance, swizzles, k_first, |noise| f64::from(noise % 15) - 7.0);
            let name = format!("{} {swizzles:?}, K first: {k_first}", instance.kernel.name());
            check(&name, &case.sums(|term| term), |stream| case.run(stream));
        }
    }
}

#[test]
fn products_of_fractions_are_within_the_bound_of_any_order() {
    for instance in INSTANCES {
        let fraction = |noise: u32| f64::from(noise.cast_signed()) / f64::from(1 << 29);
        let case = Case::new(instance, [SwizzleMode::Bytes128; 2], true, fraction);
        let (exact, magnitudes) = (case.sums(|term| term), case.sums(f64::abs));
        for results in on_both(|stream| case.run(stream)) {
            for (index, result) in results.iter().enumerate() {
                // Each of the K additions may truncate.
                let bound = K as f64 * f64::from(f32::EPSILON) * magnitudes[index];
                let (name, exact) = (instance.kernel.name(), exact[index]);
                assert!((result - exact).abs() <= bound, "{name}[{index}]: {result}, not {exact}");
            }
        }
    }
}
