//! Convolutions whose results are known, on every kernel that takes them.

use falchion::conv::Pass::{self, DataGradient, Forward, WeightGradient};
use falchion::{Buffer, Conv, Error, Handle, ImageView, ImageViewMut, Split, bf16};

use crate::matrices::{Number, handle_and_stream, integers};

const NAN: f32 = f32::NAN;

/// A shape with the channels last, and the values in that order.
type Tensor<'a> = (&'a [usize], &'a [f32]);
type Options = for<'a> fn(Conv<'a, &'a Handle>) -> Conv<'a, &'a Handle>;

/// The result of each kernel, if all agree. It starts as these values, and NaN follows each input.
fn run_as<T: Number>(
    pass: Pass,
    inputs: [Tensor; 2],
    result: Tensor,
    options: Options,
) -> Result<Vec<f32>, Error> {
    let (handle, stream) = handle_and_stream();
    let upload = |(shape, values): Tensor| {
        let values = values.iter().cycle().take(shape.iter().product()).chain(&[NAN; 64]);
        Buffer::from_slice(&stream, &Vec::from_iter(values.map(|&it| T::of(it)))).unwrap()
    };
    let (buffers, mut names, mut first) = (inputs.map(upload), Vec::new(), None);
    let views = [0, 1].map(|it| ImageView::packed(buffers[it].as_slice(), inputs[it].0).unwrap());
    let mut memory = upload(result);
    for plan in options(Conv::new(
        &handle,
        pass,
        views,
        ImageViewMut::packed(memory.as_mut_slice(), result.0)?,
    ))
    .rank()?
    {
        if names.contains(&(plan.kernel(), plan.is_folded())) {
            continue;
        }
        names.push((plan.kernel(), plan.is_folded()));
        let mut memory = upload(result);
        let target = ImageViewMut::packed(memory.as_mut_slice(), result.0)?;
        options(Conv::new(&handle, pass, views, target)).run_planned(&plan, &stream)?;
        let mut values = Vec::from_iter(memory.to_vec(&stream)?.into_iter().map(Into::<f32>::into));
        assert!(values.split_off(values.len() - 64).iter().all(|it| it.is_nan()), "{plan:?}");
        let first: &Vec<_> = first.get_or_insert(values.clone());
        assert_eq!(format!("{values:?}"), format!("{first:?}"), "{:?}", plan.kernel());
    }
    Ok(first.expect("a ranking has a plan"))
}

/// The result in `f32`, which `bf16` must give too, but for its last rounding.
fn run(
    pass: Pass,
    inputs: [Tensor; 2],
    result: Tensor,
    options: Options,
) -> Result<Vec<f32>, Error> {
    let exact = run_as::<f32>(pass, inputs, result, options)?;
    let rounded = Vec::from_iter(exact.iter().map(|&it| f32::from(bf16::of(it))));
    assert_eq!(
        format!("{:?}", run_as::<bf16>(pass, inputs, result, options)?),
        format!("{rounded:?}")
    );
    Ok(exact)
}

fn ones(shape: &[usize]) -> Tensor<'_> {
    (shape, &[1.0])
}

fn unset(shape: &[usize]) -> Tensor<'_> {
    (shape, &[NAN])
}

/// A pass on single rows of one channel, whose result starts as `result`.
fn row(pass: Pass, [first, second]: [&[f32]; 2], result: &[f32], options: Options) -> Vec<f32> {
    let [a, b, c] = [first, second, result].map(|it| [1, it.len(), 1]);
    run(pass, [(&a, first), (&b, second)], (&c, result), options).unwrap()
}

#[test]
fn dilation_widens_the_filter() {
    let (x, y) = (ones(&[1, 10, 10, 1]), unset(&[1, 4, 4, 1]));
    assert_eq!(run(Forward, [x, ones(&[1, 3, 3, 1])], y, |it| it.dilation(3)).unwrap(), [9.0; 16]);
    assert_eq!(
        run(Forward, [x, ones(&[1; 4])], unset(x.0), |it| it.dilation(5)).unwrap(),
        [1.0; 100]
    );
    let error =
        run(Forward, [x, ones(&[1, 3, 3, 1])], y, |it| it.dilation(5)).unwrap_err().to_string();
    assert!(
        error.contains("along the width the filter spans 11 pixels, but the padded input has 10"),
        "{error}"
    );
}

#[test]
fn the_three_passes_are_adjoint() {
    let shapes = [[2, 9, 14, 3], [5, 2, 3, 3], [2, 4, 12, 5]];
    let values = [0, 1, 2].map(|it| integers::<f32>(shapes[it].iter().product(), it as u32));
    let [x, w, y] = [0, 1, 2].map(|it| (&shapes[it][..], &values[it][..]));
    let products = [(Forward, [x, w], y), (DataGradient, [w, y], x), (WeightGradient, [x, y], w)]
        .map(|(pass, inputs, own)| {
            let result = run(pass, inputs, unset(own.0), |it| {
                it.stride([2, 1]).dilation([1, 3]).padding([0, 2])
            })
            .unwrap();
            result.iter().zip(own.1).map(|(a, b)| a * b).sum::<f32>()
        });
    assert!(products[0] != 0.0 && products == [products[0]; 3], "{products:?}");
}

#[test]
fn padding_and_strides_of_a_row() {
    let x = &[1.0, 2.0, 3.0, 4.0, 5.0];
    assert_eq!(
        row(Forward, [x, &[1.0; 4]], &[NAN; 5], |it| it.unequal_padding(1, 2)),
        [6.0, 10.0, 14.0, 12.0, 9.0]
    );
    assert_eq!(row(Forward, [x, &[1.0]], &[NAN; 3], |it| it.stride(2)), [1.0, 3.0, 5.0]);
    assert_eq!(
        row(Forward, [x, &[1.0]], &[NAN; 7], |it| it.padding(1)),
        [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 0.0]
    );
}

#[test]
fn a_data_gradient_writes_its_gaps() {
    let dx = [1.0, 10.0, 0.0, 2.0, 20.0, 0.0, 3.0, 30.0, 0.0];
    for width in [8, 9] {
        assert_eq!(
            row(DataGradient, [&[1.0, 10.0], &[1.0, 2.0, 3.0]], &vec![NAN; width], |it| it
                .stride(3)),
            dx[..width]
        );
    }
    let (inputs, dx) = (
        [&[1.0, 10.0, 100.0][..], &[1.0; 3]],
        [1.0, 0.0, 11.0, 0.0, 111.0, 0.0, 110.0, 0.0, 100.0],
    );
    assert_eq!(row(DataGradient, inputs, &[NAN; 9], |it| it.stride(2).dilation(2)), dx);
    assert_eq!(
        row(DataGradient, inputs, &[7.0; 9], |it| it.stride(2).dilation(2).beta(1)),
        dx.map(|it| it + 7.0)
    );
}

#[test]
fn views_give_what_packed_tensors_do() -> Result<(), Error> {
    let (x, w) = (integers::<f32>(4 * 6 * 3, 1), integers::<f32>(5 * 2 * 2 * 3, 2));
    let packed =
        run(Forward, [(&[1, 4, 6, 3], &x), (&[5, 2, 2, 3], &w)], unset(&[1, 3, 5, 5]), |it| it)?;
    let (handle, stream) = handle_and_stream();
    let turned = Vec::from_iter((0..60).map(|at| w[at % 5 * 12 + at / 5 % 4 * 3 + at / 20]));
    let upload = |values: &[f32]| {
        Buffer::from_slice(&stream, &Vec::from_iter(values.iter().map(|&it| bf16::of(it))))
    };
    let (x, w, mut y) = (upload(&x)?, upload(&turned)?, upload(&[99.0; 3 * 96])?);
    let (x, w) = (
        ImageView::packed(x.as_slice(), &[1, 4, 6, 3])?,
        ImageView::strided(w.as_slice(), &[5, 2, 2, 3], &[1, 10, 5, 20])?,
    );
    handle
        .conv(x, w, ImageViewMut::strided(y.as_mut_slice(), &[1, 3, 5, 5], &[0, 96, 16, 1])?)
        .run(&stream)?;
    for (at, value) in y.to_vec(&stream)?.into_iter().enumerate() {
        let (h, w, k) = (at / 96, at % 96 / 16, at % 16);
        assert_eq!(
            f32::from(value),
            if w < 5 && k < 5 { packed[(h * 5 + w) * 5 + k] } else { 99.0 }
        );
    }
    Ok(())
}

#[test]
fn a_pointwise_convolution_of_planes_is_a_batch_of_products() -> Result<(), Error> {
    let (x, w, bias) =
        (integers::<f32>(2 * 16 * 3, 1), integers::<f32>(5 * 3, 2), integers::<f32>(5, 3));
    let (handle, stream) = handle_and_stream();
    let [of_x, of_w, of_bias] = [&x, &w, &bias].map(|it| Buffer::from_slice(&stream, it).unwrap());
    let (mut y, of_x) = (
        Buffer::<f32>::zeros(&stream, 160)?,
        ImageView::strided(of_x.as_slice(), &[2, 4, 4, 3], &[48, 4, 1, 16])?,
    );
    let target = ImageViewMut::strided(y.as_mut_slice(), &[2, 4, 4, 5], &[80, 4, 1, 16])?;
    let plan = handle
        .conv(of_x, ImageView::packed(of_w.as_slice(), &[5, 1, 1, 3])?, target)
        .bias(&of_bias)
        .run(&stream)?;
    assert!(!plan.kernel().unwrap().contains("conv"), "{plan:?}");
    let sum = |at: usize| {
        (0..3).map(|c| x[at / 80 * 48 + c * 16 + at % 16] * w[at / 16 % 5 * 3 + c]).sum::<f32>()
    };
    assert_eq!(y.to_vec(&stream)?, Vec::from_iter((0..160).map(|at| sum(at) + bias[at / 16 % 5])));
    Ok(())
}

#[test]
fn few_channels() {
    for c in [1, 3, 45] {
        let (x, w, y, options): (_, _, _, Options) =
            ([1, 9, 9, c], [5, 7, 7, c], [1, 5, 5, 5], |it| it.stride(2).padding(3));
        let sums = run(Forward, [ones(&x), ones(&w)], unset(&y), options).unwrap();
        assert_eq!([sums[0], sums[62], sums[124]], [16, 49, 16].map(|it| (it * c) as f32));
        let dx = run(DataGradient, [ones(&w), ones(&y)], unset(&x), options).unwrap();
        assert_eq!([dx[0], dx[40 * c], dx[30 * c]], [20.0, 45.0, 80.0]);
    }
}

#[test]
fn groups_keep_to_their_channels() {
    let grouped = |first, k| {
        run(
            Forward,
            [(&[1, 1, 6], &[first, 2.0, 3.0, 4.0, 5.0, 6.0]), ones(&[k, 1, 2])],
            unset(&[1, 1, k]),
            |it| it.groups(3),
        )
    };
    let sums = [3.0, 3.0, 3.0, 7.0, 7.0, 7.0, 11.0, 11.0, 11.0];
    assert_eq!(grouped(1.0, 9).unwrap(), sums);
    let spoilt = grouped(NAN, 9).unwrap();
    assert!(spoilt[..3].iter().all(|it| it.is_nan()) && spoilt[3..] == sums[3..], "{spoilt:?}");
    assert!(
        grouped(1.0, 8).unwrap_err().to_string().contains("3 groups do not divide the 8 channels")
    );
}

#[test]
fn a_nan_or_an_infinity_reaches_only_its_own_sums() {
    let cases: [([usize; 2], Options); 3] = [
        ([8, 1], |it| it.stride(2).groups(8)),
        ([8, 4], |it| it.stride(2).groups(2)),
        ([3, 3], |it| it.stride(2)),
    ];
    for (([c, of_group], options), odd) in
        cases.into_iter().flat_map(|it| [(it, NAN), (it, f32::INFINITY)])
    {
        // Channel 0 of the last pixel of the last row, which only the last tap of the last window meets.
        let (mut x, shape) = (vec![1.0; 25 * c], [1, 5, 5, c]);
        x[24 * c] = odd;
        let (w, y) = ([c, 3, 3, of_group], [1, 2, 2, c]);
        let spoilt = |sums: Vec<f32>| {
            Vec::from_iter(
                (0..sums.len())
                    .filter(|&at| !sums[at].is_finite() && sums[at].is_nan() == odd.is_nan()),
            )
        };
        let sums = run(Forward, [(&shape, &x), ones(&w)], unset(&y), options).unwrap();
        assert_eq!(spoilt(sums), Vec::from_iter(3 * c..3 * c + of_group));
        let sums = run(WeightGradient, [(&shape, &x), ones(&y)], unset(&w), options).unwrap();
        assert_eq!(spoilt(sums), Vec::from_iter((0..of_group).map(|k| (9 * k + 8) * of_group)));
    }
}

/// Sliding kernels, and depthwise columns, also work on windows past the end of a line.
#[test]
fn a_nan_does_not_cross_from_one_line_to_the_next() {
    let cases: [(usize, Options); 2] = [(8, |it| it), (1, |it| it.groups(8))];
    for (of_group, options) in cases {
        // Channel 0 of the last pixel of the first row, which only the first tap row's last tap meets.
        let (mut x, shape) = (vec![1.0; 4 * 5 * 8], [1, 4, 5, 8]);
        x[4 * 8] = NAN;
        let (w, y) = ([8, 3, 3, of_group], [1, 2, 3, 8]);
        let spoilt =
            |sums: Vec<f32>| Vec::from_iter((0..sums.len()).filter(|&at| sums[at].is_nan()));
        let sums = run(Forward, [(&shape, &x), ones(&w)], unset(&y), options).unwrap();
        assert_eq!(spoilt(sums), Vec::from_iter(16..16 + of_group));
        let sums = run(WeightGradient, [(&shape, &x), ones(&y)], unset(&w), options).unwrap();
        assert_eq!(spoilt(sums), Vec::from_iter((0..of_group).map(|k| (9 * k + 2) * of_group)));
    }
}

#[test]
fn a_weight_gradient_in_slices() {
    let slices: [Options; 3] = [
        |it| it.groups(5).padding(1).split(Split::None),
        |it| it.groups(5).padding(1).split(Split::Parallel(2)),
        |it| it.groups(5).padding(1).split(Split::Parallel(7)),
    ];
    let expected =
        [1083.0, 1140.0, 1083.0, 1140.0, 1200.0, 1140.0, 1083.0, 1140.0, 1083.0].repeat(5);
    for options in slices {
        assert_eq!(
            run(WeightGradient, [ones(&[3, 20, 20, 5]); 2], unset(&[5, 3, 3, 1]), options).unwrap(),
            expected
        );
    }
}

#[test]
fn groups_times_slices_may_pass_a_grids_limit() -> Result<(), Error> {
    let ((handle, stream), shape) = (handle_and_stream(), [1, 56, 10_000]);
    let (x, mut dw) = (
        Buffer::from_slice(&stream, &vec![bf16::ONE; 560_000])?,
        Buffer::<bf16>::zeros(&stream, 10_000)?,
    );
    let x = ImageView::packed(x.as_slice(), &shape)?;
    let call = handle.conv_wgrad(x, x, ImageViewMut::packed(dw.as_mut_slice(), &[10_000, 1, 1])?);
    assert_eq!(
        call.groups(10_000).split(Split::Parallel(7)).run(&stream)?.split(),
        Split::Parallel(7)
    );
    assert_eq!(dw.to_vec(&stream)?, vec![bf16::of(56.0); 10_000]);
    Ok(())
}

#[test]
fn windows_past_the_limits_of_tma() {
    let cases: [([&[usize]; 3], Options, f32); 5] = [
        ([&[1, 2, 2, 8], &[8, 1, 1, 8], &[1, 2, 260, 8]], |it| it.padding([0, 129]), 256.0),
        (
            [&[1, 2, 1, 1, 8], &[8, 1, 1, 1, 8], &[1, 36, 1, 1, 8]],
            |it| it.padding([17, 0, 0]),
            128.0,
        ),
        ([&[1, 1, 259, 8], &[8, 1, 2, 8], &[1, 1, 3, 8]], |it| it.dilation([1, 256]), 384.0),
        ([&[1, 2, 20, 8], &[8, 1, 2, 8], &[1, 2, 3, 8]], |it| it.stride([1, 9]), 768.0),
        ([&[1, 2, 2, 128], &[8, 2, 1, 128], &[1, 1, 2, 8]], |it| it, 4096.0),
    ];
    for ([x, w, y], options, total) in cases {
        for (pass, inputs, result) in
            [(Forward, [x, w], y), (DataGradient, [w, y], x), (WeightGradient, [x, y], w)]
        {
            let sums = run(pass, inputs.map(ones), unset(result), options).unwrap();
            assert_eq!(sums.iter().sum::<f32>(), total, "{pass:?} of {x:?}");
        }
    }
}
