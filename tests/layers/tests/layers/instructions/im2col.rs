//! TMA's im2col mode: random columns of random images, in each rank and swizzle.

use falchion_arch::tma::{Column, TensorMap};
use falchion_runtime::{Buffer, Im2colAxis, Im2colBuilder};
use falchion_test_layers::instructions::tma::{ColumnCopy, LOAD_COLUMN, UNTOUCHED, WINDOW_BYTES};

use crate::support::{canaries, check, launch, noise, swizzle, words};

const WINDOW: usize = WINDOW_BYTES as usize;
/// The `u16` from one pixel to the next.
const PITCH: usize = 80;
const IMAGES: usize = 2;

#[derive(Debug)]
struct Case {
    channels: usize,
    axes: Vec<Im2colAxis>,
    span: usize,
    pixels: usize,
    at: Column,
    blocks: u16,
}

impl Case {
    fn drawn(seed: usize) -> Self {
        let mut count = 100 * seed;
        let mut below = |limit: usize| {
            count += 1;
            noise(count) as usize % limit
        };
        let (rank, mut pitch) = (1 + seed % 3, PITCH);
        let mut at = Column {
            axes: rank as u32,
            channel: 8 * below(4) as u32,
            position: [0; 3],
            image: below(3) as u32,
            offsets: [0; 3],
        };
        let axes = Vec::from_iter((0..rank).map(|axis| {
            let (extent, lower, stride) = (1 + below(6), 1 - below(5) as i64, 1 + below(3));
            let room = 1 + below(7);
            at.position[axis] = lower as i32 + (below(room) / stride * stride) as i32;
            at.offsets[axis] = below(4) as u16;
            pitch *= extent;
            let upper = lower + room as i64 - extent as i64;
            Im2colAxis { extent, pitch: pitch / extent, lower, upper, stride: stride as u32 }
        }));
        Self {
            channels: 25 + below(50),
            axes,
            span: 16 << below(4),
            pixels: 1 + below(32),
            at,
            blocks: [1, 3, 2][below(3)],
        }
    }

    fn image_pitch(&self) -> usize {
        self.axes.iter().map(|it| it.extent).product::<usize>() * PITCH
    }

    /// The element at which each pixel of the column starts, if it is inside.
    fn walk(&self) -> impl Iterator<Item = Option<usize>> {
        let (mut position, mut image) = (self.at.position.map(i64::from), self.at.image as usize);
        (0..self.pixels).map(move |_| {
            let mut start = (image < IMAGES).then(|| image * self.image_pitch());
            let mut carries = true;
            for ((axis, position), offset) in
                self.axes.iter().zip(&mut position).zip(self.at.offsets)
            {
                let pixel = usize::try_from(*position + i64::from(offset))
                    .ok()
                    .filter(|&it| it < axis.extent);
                start = start.zip(pixel).map(|(start, pixel)| start + pixel * axis.pitch);
                if carries {
                    *position += i64::from(axis.stride);
                    carries = *position >= axis.extent as i64 + axis.upper;
                    *position = if carries { axis.lower } else { *position };
                }
            }
            image += usize::from(carries);
            start
        })
    }
}

#[test]
fn a_column_walks_the_positions_and_has_zeros_outside() {
    for case in (0..300).map(Case::drawn) {
        let memory =
            Vec::from_iter((0..(IMAGES + 1) * case.image_pitch()).map(|at| noise(at) as u16 | 1));
        let mut expected = vec![
            u16::from_ne_bytes([UNTOUCHED; 2]);
            LOAD_COLUMN.resources().cluster[0] as usize * WINDOW / 2
        ];
        for (_, window) in expected
            .chunks_mut(WINDOW / 2)
            .enumerate()
            .filter(|(rank, _)| case.blocks >> rank & 1 == 1)
        {
            for (line, start) in case.walk().enumerate() {
                for (place, channel) in (case.at.channel as usize..).take(case.span / 2).enumerate()
                {
                    let value = start
                        .filter(|_| channel < case.channels)
                        .map_or(0, |it| memory[it + channel]);
                    window[swizzle(line * case.span + 2 * place, case.span) / 2] = value;
                }
            }
        }
        check(&format!("{case:?}"), &expected, |stream| {
            let (images, mut windows) =
                (Buffer::from_slice(stream, &memory).unwrap(), canaries(stream, expected.len()));
            let (start, column) = (
                images.as_slice().device_ptr(stream).unwrap(),
                [case.span as u32 / 2, case.pixels as u32],
            );
            let builder = Im2colBuilder::new(
                start,
                case.channels,
                &case.axes,
                [IMAGES, case.image_pitch()],
                column,
            );
            let map = TensorMap::im2col(stream.device(), &builder.swizzle_bytes(case.span as u32))
                .unwrap();
            let (&Case { at, blocks, .. }, bytes) = (&case, (case.pixels * case.span) as u32);
            launch(
                &LOAD_COLUMN,
                stream,
                &ColumnCopy { map, windows: words(&mut windows, stream), at, bytes, blocks },
            );
            windows.to_vec(stream).unwrap()
        });
    }
}
