//! Attention against a reference in `f64`.

mod reference;

use falchion::runtime::{EmulatorOptions, Result};
use falchion::{Buffer, Device, bf16};
use falchion_examples::attention::{Shape, attention};
use falchion_reference::fill;
use falchion_test_support::{device, device_with, is_gpu_run};

/// The elements on each side of every tensor. They are NaN, so reading one shows as writing one does.
const MARGIN: usize = 64 * 128;

/// Normal inputs, with scores whose standard deviation is `spread`.
fn inputs(shape: Shape, spread: f32) -> [Vec<bf16>; 3] {
    let len = shape.batches * shape.heads * shape.length * shape.head_size;
    let q = fill::normal::<f32>(len, 1).iter().map(|x| bf16::from_f32(x * spread)).collect();
    [q, fill::normal(len, 2), fill::normal(len, 3)]
}

fn run(device: &Device, shape: Shape, [q, k, v]: &[Vec<bf16>; 3]) -> Result<Vec<bf16>> {
    let (stream, inside) = (device.new_stream()?, MARGIN..MARGIN + q.len());
    let margin = [bf16::NAN; MARGIN];
    let framed = |data: &[bf16]| Buffer::from_slice(&stream, &[&margin, data, &margin].concat());
    let mut o = framed(&vec![bf16::NAN; q.len()])?;
    let buffers = [framed(q)?, framed(k)?, framed(v)?];
    let [q, k, v] = buffers.each_ref().map(|buffer| buffer.as_slice().range(inside.clone()));
    attention(&stream, shape, q?, k?, v?, o.as_mut_slice().range(inside.clone())?)?;

    let mut margins = o.to_vec(&stream)?;
    let o = margins.drain(inside).collect();
    assert!(margins.iter().all(|x| x.to_bits() == bf16::NAN.to_bits()), "{shape:?} wrote outside");
    Ok(o)
}

/// Checks every `step`th query.
fn check(device: &Device, shape: Shape, inputs: &[Vec<bf16>; 3], step: usize) {
    let ([q, k, v], o) = (inputs, run(device, shape, inputs).unwrap());
    for query in (0..o.len() / shape.head_size).step_by(step) {
        reference::check_query(shape, [q, k, v, &o], query).unwrap();
    }
}

#[test]
fn lengths_around_the_edges_of_tiles() {
    for head_size in [64, 128] {
        for length in [1, 63, 64, 65, 127, 128, 129, 300] {
            let shape = Shape { batches: 1, heads: 2, length, head_size };
            check(&device(), shape, &inputs(shape, 2.0), 1);
        }
    }
}

#[test]
fn blocks_go_on_from_head_to_head() {
    let heads = if is_gpu_run() { 150 } else { 2 };
    for (seed, head_size, length) in [(1, 64, 520), (2, 128, 385)] {
        let device = device_with(EmulatorOptions::default().multiprocessors(3).seed(seed));
        let shape = Shape { batches: 2, heads, length, head_size };
        check(&device, shape, &inputs(shape, 2.0), if is_gpu_run() { 61 } else { 5 });
    }
}

#[test]
fn long_sequences() {
    let length = if is_gpu_run() { 4096 } else { 900 };
    for head_size in [64, 128] {
        let shape = Shape { batches: 1, heads: 1, length, head_size };
        check(&device(), shape, &inputs(shape, 3.0), 7);
    }
}

/// At a spread of 8 many rows are corrected while their earlier weights still count. At 60 the
/// scores' own exponentials would overflow.
#[test]
fn large_scores() {
    for (head_size, spread) in [(64, 8.0), (128, 8.0), (64, 60.0), (128, 60.0)] {
        let shape = Shape { batches: 1, heads: 1, length: 300, head_size };
        check(&device(), shape, &inputs(shape, spread), 1);
    }
}

/// The scores are all 0, or all so far below it that their own exponentials would vanish.
#[test]
fn equal_scores_give_the_mean() {
    let shape = Shape { batches: 1, heads: 1, length: 200, head_size: 64 };
    let constant = |value| vec![bf16::from_f32(value); 200 * 64];
    let ramp: Vec<_> = (0..200 * 64).map(|index| bf16::from_f32((index / 64) as f32)).collect();
    for key in [0.0, -1.0] {
        let o = run(&device(), shape, &[constant(32.0), constant(key), ramp.clone()]).unwrap();
        assert!(o.iter().zip(&ramp).all(|(o, last)| o.to_f32() == last.to_f32() / 2.0));
    }
}

#[test]
fn empty_problems_do_nothing() {
    for (batches, length) in [(0, 5), (5, 0)] {
        let shape = Shape { batches, heads: 2, length, head_size: 64 };
        assert_eq!(run(&device(), shape, &inputs(shape, 1.0)).unwrap(), []);
    }
}

#[test]
fn bad_problems_are_refused() -> Result<()> {
    let stream = device().new_stream()?;
    let (input, mut o) = (Buffer::zeros(&stream, 200)?, Buffer::zeros(&stream, 128)?);
    let mut refusal = |length, head_size, k| {
        let shape = Shape { batches: 1, heads: 1, length, head_size };
        let [q, k] = [0..128, k].map(|range| input.as_slice().range(range).unwrap());
        attention(&stream, shape, q, k, q, o.as_mut_slice()).unwrap_err().to_string()
    };
    assert_eq!(refusal(4, 32, 0..128), "the head size is 32, but must be 64 or 128");
    assert!(refusal(2, 64, 0..192).starts_with("K has 192 elements, but Shape {"));
    assert!(refusal(usize::MAX, 64, 0..128).ends_with("has more than 1073741824 queries"));
    assert_eq!(refusal(2, 64, 1..129), "K must have rows that start at multiples of 16 bytes");
    Ok(())
}
