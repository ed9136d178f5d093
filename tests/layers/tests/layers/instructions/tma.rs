//! TMA copies, in every swizzle and size of element, inside the tensor and past its edges.

use falchion_arch::Kernel;
use falchion_arch::tma::TensorMap;
use falchion_runtime::{Buffer, Stream, TensorMapBuilder};
use falchion_test_layers::instructions::tma::{
    BoxCopy, LOAD, LOAD_BYTES, MULTICAST, RunCopy, STORE, UNTOUCHED, WINDOW_BYTES,
};

use crate::support::{CANARY, canaries, check, launch, noise, swizzle, words};

const WINDOW: usize = WINDOW_BYTES as usize;
const PITCH: usize = 512;
const LINES: usize = 20;
const PLANES: usize = 2;
const BOX_LINES: usize = 11;
/// The memory beneath the tensor goes on past its last line.
const MEMORY: usize = 2 * LINES * PITCH;

/// One copy. Lengths and positions along a line are in bytes.
#[derive(Clone, Copy, Debug)]
struct Case {
    element: usize,
    span: usize,
    width: usize,
    at: [i32; 2],
    offset: usize,
    plane: Option<Plane>,
}

/// The box's first plane and its `depth`, in a tensor that has [`PLANES`] of them `stride` bytes apart.
#[derive(Clone, Copy, Debug)]
struct Plane {
    index: i32,
    depth: usize,
    stride: usize,
}

/// Every size of element and swizzle, at each place, in a tensor whose lines have this `width`.
fn cases(width: fn(usize) -> usize, places: &[[i32; 2]]) -> Vec<Case> {
    let mut cases = Vec::new();
    for (element, span) in [1, 2, 4, 8].into_iter().flat_map(|e| [16, 32, 64, 128].map(|s| (e, s)))
    {
        for (&at, offset) in places.iter().zip([0, 1024, 384].into_iter().cycle()) {
            cases.push(Case { element, span, width: width(element), at, offset, plane: None });
        }
    }
    cases
}

/// Boxes inside and over the edges, from each of these planes on.
fn sliced_cases(stride: usize, depth: usize, indices: &[i32]) -> Vec<Case> {
    let cases = cases(ragged, &[[16, 1], [176, 15]]);
    let in_slice = |&index| {
        cases.iter().map(move |&case| Case { plane: Some(Plane { index, depth, stride }), ..case })
    };
    indices.iter().flat_map(in_slice).collect()
}

fn whole(_element: usize) -> usize {
    208
}

fn ragged(element: usize) -> usize {
    192 + element
}

const INSIDE: &[[i32; 2]] = &[[0, 0], [48, 3], [16, 9]];
const OVERHANGING: &[[i32; 2]] = &[[192, 2], [32, 15], [176, 19]];
const OUTSIDE: &[[i32; 2]] = &[[208, 0], [0, 20], [4096, 1000]];
const NEGATIVE: &[[i32; 2]] = &[[-16, 0], [0, -3], [-256, -40]];

impl Case {
    fn box_width(self) -> usize {
        if self.span == 16 { 48 } else { self.span }
    }

    fn box_bytes(self) -> usize {
        self.plane.map_or(1, |plane| plane.depth) * BOX_LINES * self.box_width()
    }

    /// Each byte of the box: its place in the window, and in memory unless it is past an edge.
    fn bytes(self) -> impl Iterator<Item = (usize, Option<usize>)> {
        let within = |start: i32, step: usize, end: usize| {
            step.checked_add_signed(start as isize).filter(|&place| place < end)
        };
        (0..self.box_bytes()).map(move |byte| {
            let line = byte / self.box_width();
            let x = within(self.at[0], byte % self.box_width(), self.width);
            let y = within(self.at[1], line % BOX_LINES, LINES);
            let start = self.plane.map_or(Some(0), |Plane { index, stride, .. }| {
                Some(within(index, line / BOX_LINES, PLANES)? * stride)
            });
            let place = x.zip(y).zip(start).map(|((x, y), start)| start + y * PITCH + x);
            (swizzle(self.offset + byte, self.span), place)
        })
    }

    fn describe<T>(self, address: *mut u8) -> TensorMapBuilder {
        let [width, ld, box_width] =
            [self.width, PITCH, self.box_width()].map(|b| b / self.element);
        let box_extent = [box_width as u32, BOX_LINES as u32];
        let builder = TensorMapBuilder::new(address.cast::<T>(), [width, LINES], ld, box_extent)
            .swizzle_bytes(self.span as u32);
        self.plane.map_or(builder, |plane| {
            builder.slices(PLANES, plane.stride / self.element).box_planes(plane.depth as u32)
        })
    }

    /// Returns the memory and the windows as the kernel leaves them.
    fn run(
        self,
        (kernel, blocks): (&Kernel<BoxCopy>, u16),
        stream: &Stream,
        contents: [&[u8]; 2],
    ) -> [Vec<u8>; 2] {
        let [mut memory, mut windows] = contents.map(|b| Buffer::from_slice(stream, b).unwrap());
        let address = memory.as_mut_slice().device_ptr_mut(stream).unwrap();
        let builder = match self.element {
            1 => self.describe::<u8>(address),
            2 => self.describe::<u16>(address),
            4 => self.describe::<u32>(address),
            _ => self.describe::<u64>(address),
        };
        let params = BoxCopy {
            map: TensorMap::new(stream.device(), &builder).unwrap(),
            windows: words(&mut windows, stream),
            at: [self.at[0] / self.element as i32, self.at[1]].map(i32::cast_unsigned),
            plane: self.plane.map(|plane| plane.index.cast_unsigned()),
            offset: self.offset as u32,
            bytes: self.box_bytes() as u32,
            blocks,
        };
        launch(kernel, stream, &params);
        [memory, windows].map(|buffer| buffer.to_vec(stream).unwrap())
    }
}

/// Bytes that are neither zero nor a canary.
fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|index| (noise(index) % 199 + 1) as u8).collect()
}

fn check_loads(kernel: &Kernel<BoxCopy>, blocks: u16, cases: Vec<Case>) {
    let memory = pattern(MEMORY);
    let blank = vec![CANARY; kernel.resources().cluster[0] as usize * WINDOW];
    for case in cases {
        let mut expected = vec![UNTOUCHED; blank.len()];
        let windows = expected.chunks_mut(WINDOW).enumerate();
        for (_, window) in windows.filter(|(rank, _)| blocks >> rank & 1 == 1) {
            case.bytes().for_each(|(to, from)| window[to] = from.map_or(0, |from| memory[from]));
        }
        check(&format!("{case:?}"), &expected, |stream| {
            let [_, windows] = case.run((kernel, blocks), stream, [&memory, &blank]);
            windows
        });
    }
}

fn check_stores(cases: Vec<Case>) {
    let (blank, window) = (vec![CANARY; MEMORY], pattern(WINDOW));
    for case in cases {
        let mut expected = blank.clone();
        let written = Case { width: case.width.next_multiple_of(16), ..case };
        for (from, to) in written.bytes().filter_map(|(from, to)| Some((from, to?))) {
            expected[to] = window[from];
        }
        check(&format!("{case:?}"), &expected, |stream| {
            let [memory, _] = case.run((&STORE, 0), stream, [&blank, &window]);
            memory
        });
    }
}

#[test]
fn a_load_swizzles_by_the_shared_address() {
    check_loads(&LOAD, 1, cases(whole, INSIDE));
}

#[test]
fn a_load_gives_zeros_past_every_edge() {
    check_loads(&LOAD, 1, cases(whole, &[OVERHANGING, OUTSIDE, NEGATIVE].concat()));
    check_loads(&LOAD, 1, cases(ragged, OVERHANGING));
}

#[test]
fn a_multicast_reaches_the_named_blocks_alone() {
    check_loads(&MULTICAST, 0b1111, cases(ragged, &[[176, 15]]));
    check_loads(&MULTICAST, 0b1010, cases(whole, &[[16, 1]]));
}

#[test]
fn a_store_unswizzles_by_the_shared_address() {
    check_stores(cases(whole, INSIDE));
}

#[test]
fn a_store_writes_nothing_past_an_edge() {
    check_stores(cases(whole, &[OVERHANGING, OUTSIDE].concat()));
}

#[test]
fn a_store_fills_a_ragged_line_up_to_a_multiple_of_16_bytes() {
    check_stores(cases(ragged, OVERHANGING));
}

fn check_slices(stride: usize) {
    check_loads(&LOAD, 1, sliced_cases(stride, 1, &[-1, 0, 1, 2]));
    check_loads(&MULTICAST, 0b0110, sliced_cases(stride, 1, &[1]));
    check_stores(sliced_cases(stride, 1, &[0, 1, 2]));
}

#[test]
fn a_box_stays_in_its_slice() {
    check_slices(LINES * PITCH);
}

#[test]
fn planes_may_be_interleaved_within_a_line() {
    check_slices(208);
}

#[test]
fn planes_may_coincide() {
    check_slices(0);
}

#[test]
fn the_planes_of_a_box_follow_each_other_in_shared_memory() {
    for stride in [LINES * PITCH, 208] {
        check_loads(&LOAD, 1, sliced_cases(stride, 2, &[-1, 0, 1]));
    }
}

#[test]
fn a_run_of_bytes_reaches_its_place_in_the_named_blocks_alone() {
    for (blocks, offset, len) in
        [(1, 0, WINDOW), (1, 48, 16), (0b1111, 16, 1008), (0b0110, 4000, 96)]
    {
        let (run, mut expected) = (pattern(len), vec![UNTOUCHED; 4 * WINDOW]);
        for rank in (0..4).filter(|rank| blocks >> rank & 1 == 1) {
            expected[rank * WINDOW + offset..][..len].copy_from_slice(&run);
        }
        check(&format!("{len} bytes at {offset} in {blocks:#b}"), &expected, |stream| {
            let mut source = Buffer::from_slice(stream, &run).unwrap();
            let mut seen = canaries(stream, expected.len());
            let (source, windows) = (words(&mut source, stream), words(&mut seen, stream));
            launch(
                &LOAD_BYTES,
                stream,
                &RunCopy { source, windows, offset: offset as u32, blocks },
            );
            seen.to_vec(stream).unwrap()
        });
    }
}

/// Loads, or stores, a window of words through a map that rounds, and returns where they arrive.
fn copy_rounding(kernel: &Kernel<BoxCopy>, stream: &Stream, values: &[u32]) -> Vec<u32> {
    let is_store = std::ptr::eq(kernel, &STORE);
    let (source, blank) =
        (Buffer::from_slice(stream, values).unwrap(), canaries(stream, values.len()));
    let (mut memory, mut window) = if is_store { (blank, source) } else { (source, blank) };
    let address = memory.as_mut_slice().device_ptr_mut(stream).unwrap();
    let builder = TensorMapBuilder::new(address, [32, 32], 32, [32, 32]).round_to_tf32();
    let map = TensorMap::new(stream.device(), &builder).unwrap();
    let windows = words(&mut window, stream);
    let params = BoxCopy {
        map,
        windows,
        at: [0, 0],
        plane: None,
        offset: 0,
        bytes: WINDOW_BYTES,
        blocks: 1,
    };
    launch(kernel, stream, &params);
    if is_store { memory } else { window }.to_vec(stream).unwrap()
}

/// A window of `f32` bits: ties and their neighbours at every kind of exponent, then noise.
fn floats_to_round() -> Vec<u32> {
    let mut floats = Vec::new();
    for sign_and_exponent in
        [0, 1, 127, 254, 255].into_iter().flat_map(|field| [field, 256 + field])
    {
        for kept in [0, 1, 2, 0x1ff, 0x200, 0x3fe, 0x3ff] {
            let dropped = [0, 1, 0xfff, 0x1000, 0x1001, 0x1fff];
            floats.extend(dropped.map(|dropped| sign_and_exponent << 23 | kept << 13 | dropped));
        }
    }
    floats.extend((floats.len()..WINDOW / 4).map(noise));
    floats
}

#[test]
fn a_load_rounds_to_tf32_when_the_map_says_so() {
    let floats = floats_to_round();
    let round = |&bits: &u32| match f32::from_bits(bits).is_nan() {
        true => 0x7fff_e000,
        false => (bits + 0xfff + (bits >> 13 & 1)) & !0x1fff,
    };
    let expected: Vec<_> = floats.iter().map(round).collect();
    check("a rounding load", &expected, |stream| copy_rounding(&LOAD, stream, &floats));
}

#[test]
fn a_store_does_not_round_to_tf32() {
    let floats = floats_to_round();
    check("a store", &floats, |stream| copy_rounding(&STORE, stream, &floats));
}

#[test]
fn only_elements_of_4_bytes_round_to_tf32() {
    let builder = TensorMapBuilder::new(std::ptr::null::<u16>(), [8, 8], 8, [8, 8]).round_to_tf32();
    let error = builder.encode(&falchion_test_support::device()).unwrap_err();
    assert!(error.to_string().contains("elements of 4 bytes to round to tf32"), "{error}");
}
