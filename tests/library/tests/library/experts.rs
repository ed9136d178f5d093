//! The mixture-of-experts layer, with experts whose results are known.

use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::{Activation, Buffer, DeviceMatrix, Error, Experts, MatrixView, Routing, bf16};

use crate::matrices::{Packed, handle_and_stream, integers, product};

const NAN: f32 = f32::NAN;

/// Four experts of width 1, of which number e multiplies by e + 1.
#[derive(Clone, Copy, Default)]
struct Layer<'a> {
    map: Option<&'a [i32]>,
    has_bias: bool,
    has_weights_on_input: bool,
    /// An expert whose weights are NaN.
    spoilt: Option<usize>,
}

impl Layer<'_> {
    /// The results for tokens that are 1, and each have two of the `choices`.
    fn run(self, choices: &[(i32, f32)]) -> Vec<f32> {
        let ((handle, stream), tokens) = (handle_and_stream(), choices.len() / 2);
        let matrix = |rows, columns, values: &[f32]| {
            DeviceMatrix::from_slice(&stream, rows, columns, values).unwrap()
        };
        let factors =
            [0, 1, 2, 3].map(|it| if self.spoilt == Some(it) { NAN } else { it as f32 + 1.0 });
        // The gate is its bias alone, so an expert is linear.
        let (gate_up, opening) =
            (matrix(8, 1, &[0.0, 1.0].repeat(4)), matrix(4, 2, &[1.0, 0.0].repeat(4)));
        let (down, bias) =
            (matrix(4, 1, &factors), matrix(4, 1, &[if self.has_bias { 8.0 } else { 0.0 }; 4]));
        let experts = [(&gate_up, &opening), (&down, &bias)]
            .map(|(all, bias)| Experts::new(all.view(), 4).unwrap().bias(bias.view()));

        let (ids, weights): (Vec<_>, Vec<_>) = choices.iter().copied().unzip();
        let (ids, weights) = (
            DeviceMatrix::from_slice(&stream, tokens, 2, &ids).unwrap(),
            matrix(tokens, 2, &weights),
        );
        let map = self.map.map(|map| Buffer::from_slice(&stream, map).unwrap());
        let routing = map
            .iter()
            .fold(Routing::new(ids.view(), weights.view()), |it, map| it.mapped(map.as_slice()));
        let [x, mut y] = [1.0, NAN].map(|value| matrix(tokens, 1, &vec![value; tokens]));
        let layer =
            handle.moe(x.view(), experts, routing, y.view_mut()).activation(Activation::Relu);
        if self.has_weights_on_input { layer.weights_on_input() } else { layer }
            .run(&stream)
            .unwrap();
        y.to_vec(&stream).unwrap()
    }
}

#[test]
fn experts_may_be_empty() {
    assert_eq!(Layer::default().run(&[(2, 0.5); 10]), [3.0; 5]);
    assert_eq!(Layer::default().run(&[]), []);
}

#[test]
fn an_id_of_no_expert_adds_nothing() {
    let layer = Layer { spoilt: Some(0), ..Layer::default() };
    for none in [-1, 4, i32::MAX, i32::MIN] {
        assert_eq!(layer.run(&[(2, 0.5), (none, NAN), (none, 1.0), (none, NAN)]), [1.5, 0.0]);
    }
    let layer = Layer { map: Some(&[-1, 7, -1, -1, -1, 2]), ..layer };
    assert_eq!(
        layer.run(&[(5, 0.5), (0, NAN), (-1, 1.0), (1, NAN), (6, 1.0), (2, 1.0)]),
        [1.5, 0.0, 0.0]
    );
    assert_eq!(Layer { map: Some(&[]), ..layer }.run(&[(2, 1.0); 2]), [0.0]);
}

#[test]
fn a_token_may_choose_one_expert_twice() {
    assert_eq!(Layer::default().run(&[(1, 0.25), (1, 0.5)].repeat(200)), [1.5; 200]);
}

#[test]
fn nan_weights_spoil_only_their_token() {
    for has_weights_on_input in [false, true] {
        let y = Layer { has_weights_on_input, ..Layer::default() }.run(&[
            (0, 1.0),
            (1, 1.0),
            (0, NAN),
            (1, NAN),
            (1, 2.0),
            (0, 1.0),
        ]);
        assert!(y[0] == 3.0 && y[1].is_nan() && y[2] == 5.0, "{y:?}");
    }
}

#[test]
fn weights_act_once_and_are_not_normalised() {
    let (layer, choices) = (Layer { has_bias: true, ..Layer::default() }, [(0, 0.25), (3, 0.5)]);
    assert_eq!(layer.run(&choices), [8.25]);
    assert_eq!(Layer { has_weights_on_input: true, ..layer }.run(&choices), [18.25]);
}

#[test]
fn a_layer_of_512_experts_is_two_rounded_products_and_a_sum() {
    let ((handle, stream), [tokens, top_k, count, width, hidden]) =
        (handle_and_stream(), [12, 3, 512, 8, 24]);
    let (x, gate_up, down) = (
        Packed::<bf16>::new(&stream, [tokens, hidden], ColumnMajor, 1),
        Packed::<bf16>::new(&stream, [count * 2 * width, hidden], RowMajor, 0),
        Packed::<bf16>::new(&stream, [count * hidden, width], RowMajor, 0),
    );
    let ids = Vec::from_iter((0..tokens * top_k).map(|at| (at % 17 * 511 / 16) as i64));
    let weights = integers::<bf16>(tokens * top_k, 1);
    let on_device = (
        Buffer::from_slice(&stream, &ids).unwrap(),
        DeviceMatrix::from_slice(&stream, tokens, top_k, &weights).unwrap(),
    );
    let routing = Routing::new(
        MatrixView::row_major(on_device.0.as_slice(), tokens, top_k, top_k).unwrap(),
        on_device.1.view(),
    );
    let mut y = Packed::<bf16>::new(&stream, [tokens, hidden], ColumnMajor, 1);
    let experts = [&gate_up, &down].map(|it| Experts::new(it.view(), count).unwrap());
    let layer = handle.moe(x.view(), experts, routing, y.view_mut()).activation(Activation::Relu);
    let mut workspace =
        Buffer::from_slice(&stream, &vec![0xff; layer.workspace_bytes(&stream).unwrap()]).unwrap();
    layer.workspace(workspace.as_mut_slice()).run(&stream).unwrap();

    let ([x, gate_up, down], mut expected) =
        ([x, gate_up, down].map(|it| it.to_vec(&stream)), vec![0.0; tokens * hidden]);
    for (at, (&id, weight)) in ids.iter().zip(weights).enumerate() {
        let (row, id) = (at / top_k * hidden, id as usize);
        let sums = product(&gate_up[id * 2 * width * hidden..], &x[row..], [2 * width, 1, hidden]);
        let gated =
            Vec::from_iter((0..width).map(|j| bf16::from_f32(sums[j].max(0.0) * sums[width + j])));
        for (total, sum) in expected[row..].iter_mut().zip(product(
            &down[id * hidden * width..],
            &gated,
            [hidden, 1, width],
        )) {
            *total += weight.to_f32() * bf16::from_f32(sum).to_f32();
        }
    }
    assert!(expected.into_iter().map(bf16::from_f32).eq(y.to_vec(&stream)));
}

#[test]
fn what_does_not_fit_is_named_and_nothing_is_written() {
    let (handle, stream) = handle_and_stream();
    let matrix = |extent| Packed::<f32>::new(&stream, extent, RowMajor, 0);
    let (ids, mut y) = (DeviceMatrix::<i32>::zeros(&stream, 3, 2).unwrap(), matrix([3, 8]));
    let (before, mut short) = (y.to_vec(&stream), Buffer::<u8>::zeros(&stream, 16).unwrap());
    let mut refusal = |shapes: [[usize; 2]; 4], counts: [usize; 2]| {
        let [x, gate_up, down, weights] = shapes.map(matrix);
        let mut run = || -> Result<_, Error> {
            let experts =
                [Experts::new(gate_up.view(), counts[0])?, Experts::new(down.view(), counts[1])?];
            let layer = handle.moe(
                x.view(),
                experts,
                Routing::new(ids.view(), weights.view()),
                y.view_mut(),
            );
            layer.workspace(short.as_mut_slice()).run(&stream)
        };
        run().unwrap_err().to_string()
    };
    let [x, gate_up, down, weights] = [[3, 8], [16, 8], [16, 4], [3, 2]];
    for (shapes, counts, words) in [
        ([x, gate_up, down, weights], [2, 2], ["workspace", "16"]),
        ([x, gate_up, down, weights], [0, 0], ["at least one", "expert"]),
        ([x, gate_up, down, weights], [3, 3], ["16", "18"]),
        ([x, gate_up, [8, 4], weights], [2, 1], ["`down`", "number of experts"]),
        ([x, [12, 8], down, weights], [2, 2], ["6×8", "8×8"]),
        ([[3, 9], gate_up, down, weights], [2, 2], ["8×4", "9×4"]),
        ([[4, 8], gate_up, down, weights], [2, 2], ["3×2", "4×2"]),
        ([x, gate_up, down, [3, 1]], [2, 2], ["[3, 1]", "[3, 2]"]),
    ] {
        let message = refusal(shapes, counts);
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
    assert_eq!(y.to_vec(&stream), before);
}
