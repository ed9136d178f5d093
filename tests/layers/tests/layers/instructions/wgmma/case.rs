//! A chain of products, with operands that the host lays out.

use falchion_arch::Kernel;
use falchion_arch::shared::SwizzleMode;
use falchion_core::ElementType::{self, *};
use falchion_core::{Float, bf16, e4m3, e5m2, f16, tf32};
use falchion_runtime::{Buffer, Stream};
use falchion_test_layers::instructions::wgmma::{
    CHAIN_LENGTH, Instance, KERNELS, Operand, Product,
};

use crate::support::{canaries, launch, swizzle, words};

const M: usize = 64;
const DEPTH_BYTES: usize = 32 * CHAIN_LENGTH;

/// The bits of the element nearest to `value`.
pub fn encode(element: ElementType, value: f64) -> u32 {
    match element {
        F16 => <f16 as Float>::from_f64(value).to_bits().into(),
        Bf16 => <bf16 as Float>::from_f64(value).to_bits().into(),
        // The bits that the tensor cores ignore are not zero.
        Tf32 => tf32::from_f64(value).to_bits() | 0x1fff,
        E4m3 => e4m3::from_f64(value).to_bits().into(),
        E5m2 => e5m2::from_f64(value).to_bits().into(),
        _ => panic!("{element} is not a float that `wgmma` multiplies"),
    }
}

/// The value of the element in the low bits of `code`.
pub fn decode(element: ElementType, code: u32) -> f64 {
    match element {
        F16 => f16::from_bits(code as u16).to_f64(),
        Bf16 => bf16::from_bits(code as u16).to_f64(),
        Tf32 => f32::from_bits(code & !0x1fff).into(),
        E4m3 => e4m3::from_bits(code as u8).to_f64(),
        E5m2 => e5m2::from_bits(code as u8).to_f64(),
        S8 => (code as i8).into(),
        U8 => (code as u8).into(),
        _ => panic!("`wgmma` does not multiply {element}"),
    }
}

/// An operand as a grid of atoms, each eight lines as long as the swizzle.
struct Tiling {
    start: usize,
    /// The bytes of an element.
    size: usize,
    is_k_major: bool,
    swizzle: SwizzleMode,
    /// The elements of an atom along MN and along K.
    atom: [usize; 2],
    /// The bytes between atoms along MN and along K.
    distances: [usize; 2],
}

impl Tiling {
    /// The tiling of A for `side` 0, and of B for 1.
    fn new(instance: &Instance, side: usize, swizzle: SwizzleMode, k_first: bool) -> Self {
        let (span, size) = (swizzle.bytes() as usize, instance.elements[side].bits() as usize / 8);
        let (mn, is_k_major) = ([M, instance.n][side], instance.is_k_major[side]);
        let atom = if is_k_major { [8, span / size] } else { [span / size, 8] };
        let atoms =
            if k_first { [DEPTH_BYTES / size / atom[1], 1] } else { [1, mn.div_ceil(atom[0])] };
        let distances = atoms.map(|count| count * 8 * span);
        Self { start: side * M * DEPTH_BYTES, size, is_k_major, swizzle, atom, distances }
    }

    fn unswizzled(&self, mn: usize, k: usize) -> usize {
        let (i, j) = (mn % self.atom[0], k % self.atom[1]);
        let (line, element) = if self.is_k_major { (i, j) } else { (j, i) };
        let atom = mn / self.atom[0] * self.distances[0] + k / self.atom[1] * self.distances[1];
        self.start + atom + line * self.swizzle.bytes() as usize + self.size * element
    }

    fn fill(&self, image: &mut [u8], lines: &[Vec<u32>]) {
        for (mn, line) in lines.iter().enumerate() {
            for (k, code) in line.iter().enumerate() {
                let address = swizzle(self.unswizzled(mn, k), self.swizzle.bytes() as usize);
                image[address..][..self.size].copy_from_slice(&code.to_le_bytes()[..self.size]);
            }
        }
    }

    fn operand(&self) -> Operand {
        let [along_mn, along_k] = self.distances.map(|bytes| bytes as u32);
        let mn_leads = !self.is_k_major && self.swizzle != SwizzleMode::None;
        let (leading, stride) = if mn_leads { (along_mn, along_k) } else { (along_k, along_mn) };
        let starts =
            std::array::from_fn(|product| self.unswizzled(0, 32 / self.size * product) as u32);
        Operand { starts, swizzle: self.swizzle, leading, stride }
    }
}

pub struct Case {
    /// The kernel, and the instance's number in it.
    place: (&'static Kernel<Product>, u32),
    pub instance: &'static Instance,
    /// The bits of the rows of A, and of the columns of B.
    pub lines: [Vec<Vec<u32>>; 2],
    /// The bits that the accumulator starts with, register after register.
    pub registers: Vec<u32>,
    pub swizzles: [SwizzleMode; 2],
    pub k_first: bool,
}

impl Case {
    /// A case of zeros for each instance.
    pub fn all() -> impl Iterator<Item = Self> {
        let instances = KERNELS.iter().flat_map(|&(kernel, instances)| {
            (0..).map(move |number| (kernel, number)).zip(instances)
        });
        instances.map(|(place, instance)| {
            let depth = 8 * DEPTH_BYTES / instance.elements[0].bits() as usize;
            Self {
                place,
                instance,
                lines: [M, instance.n].map(|count| vec![vec![0; depth]; count]),
                registers: vec![0; M * instance.n],
                swizzles: [SwizzleMode::Bytes128; 2],
                k_first: true,
            }
        })
    }

    /// Sets each element of A and B from its type and its K.
    pub fn fill(&mut self, mut code: impl FnMut(ElementType, usize) -> u32) {
        for (lines, element) in self.lines.iter_mut().zip(self.instance.elements) {
            for (k, place) in lines.iter_mut().flat_map(|line| line.iter_mut().enumerate()) {
                *place = code(element, k);
            }
        }
    }

    /// Maps, for each register, the bits that it starts from, its row of A and its column of B.
    pub fn map<T>(&self, result: impl Fn(u32, &[f64], &[f64]) -> T) -> Vec<T> {
        let [a, b] = [0, 1].map(|side| -> Vec<Vec<f64>> {
            let value = |&code: &u32| decode(self.instance.elements[side], code);
            self.lines[side].iter().map(|line| line.iter().map(value).collect()).collect()
        });
        let mut results = Vec::new();
        for (warp, lane) in (0..4).flat_map(|warp| (0..32).map(move |lane| (warp, lane))) {
            // A warp has 16 rows, and repeats the accumulator of a 16×8 `mma` along them.
            let corners = (0..self.instance.n).step_by(8);
            let places = corners.flat_map(|x| [(0, x), (0, x + 1), (8, x), (8, x + 1)]);
            for (register, (y, x)) in places.enumerate() {
                let start = self.registers[128 * register + 32 * warp + lane];
                let start = if self.instance.adds { start } else { 0 };
                results.push(result(start, &a[16 * warp + lane / 4 + y], &b[lane % 4 * 2 + x]));
            }
        }
        results
    }

    /// The bits that the accumulator ends with, thread after thread.
    pub fn run(&self, stream: &Stream) -> Vec<u32> {
        self.run_with(self.place.0, self.place.1, stream)
    }

    /// Like [`run`](Self::run), but gives the operands to this `instance` of another kernel.
    pub fn run_with(&self, kernel: &Kernel<Product>, instance: u32, stream: &Stream) -> Vec<u32> {
        let mut image = vec![0; (M + self.instance.n.next_multiple_of(64)) * DEPTH_BYTES];
        let [a, b] = [0, 1].map(|side| {
            let k_first = self.k_first == (side == 0);
            let tiling = Tiling::new(self.instance, side, self.swizzles[side], k_first);
            tiling.fill(&mut image, &self.lines[side]);
            tiling.operand()
        });
        let mut image = Buffer::from_slice(stream, &image).unwrap();
        let mut start = Buffer::from_slice(stream, &self.registers).unwrap();
        let mut output = canaries(stream, self.registers.len());
        let params = Product {
            image: words(&mut image, stream),
            start: words(&mut start, stream),
            output: words(&mut output, stream),
            a,
            b,
            instance,
        };
        launch(kernel, stream, &params);
        output.to_vec(stream).unwrap()
    }
}
