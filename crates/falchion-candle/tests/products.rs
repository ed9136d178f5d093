//! Falchion's products beside candle's own: on the emulator, or with the feature `cuda` on a GPU.

use std::sync::LazyLock;

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{D, DType, Device, Module, Result, Tensor, Var};
use falchion_candle::packed::{GgufKind, PackedWeight};
use falchion_candle::{Activation, Falchion, Linear, Moe};
use fastrand::Rng;

const DTYPES: [DType; 4] = [DType::BF16, DType::F16, DType::F32, DType::F64];

static DEVICE: LazyLock<Device> =
    LazyLock::new(
        || if cfg!(feature = "cuda") { Device::new_cuda(0).unwrap() } else { Device::Cpu },
    );

fn kernels() -> Result<Falchion> {
    if DEVICE.is_cpu() { Falchion::emulator() } else { Falchion::new(&DEVICE) }
}

/// Small integers, whose products are exact in every type.
fn whole(random: &mut Rng, shape: &[usize], dtype: DType) -> Result<Tensor> {
    let values = (0..shape.iter().product()).map(|_| f32::from(random.i8(-2..=2)));
    Tensor::from_iter(values, &DEVICE)?.reshape(shape)?.to_dtype(dtype)
}

/// As `whole`, but a window of a larger tensor, with two axes exchanged in memory and now and then one broadcast.
fn strided(random: &mut Rng, shape: &[usize], dtype: DType) -> Result<Tensor> {
    let [first, second] = [(); 2].map(|()| random.usize(..shape.len()));
    let mut outer = Vec::from_iter(shape.iter().map(|len| len + random.usize(..2)));
    outer.swap(first, second);
    let mut tensor = whole(random, &outer, dtype)?.transpose(first, second)?;
    for (axis, &len) in shape.iter().enumerate() {
        let len = if random.u8(..8) == 0 { 1 } else { len };
        tensor = tensor.narrow(axis, tensor.dim(axis)? - len, len)?;
    }
    tensor.broadcast_as(shape)
}

fn wide(tensor: &Tensor) -> Result<Tensor> {
    tensor.to_device(&Device::Cpu)?.to_dtype(DType::F64)?.contiguous()
}

fn assert_near(result: &Tensor, expected: &Tensor, tolerance: f64) -> Result<()> {
    assert_eq!(result.dims(), expected.dims());
    let values = |tensor| wide(tensor)?.flatten_all()?.to_vec1::<f64>();
    for (has, needs) in values(result)?.into_iter().zip(values(expected)?) {
        assert!((has - needs).abs() <= tolerance * (1.0 + needs.abs()), "{has} is not {needs}");
    }
    Ok(())
}

#[test]
fn matmul_takes_any_strides_and_broadcasts_batches() -> Result<()> {
    let (falchion, random) = (kernels()?, &mut Rng::with_seed(1));
    let batches: [&[usize]; 5] = [&[], &[1], &[3], &[2, 1], &[2, 3]];
    for dtype in DTYPES.repeat(25) {
        let [m, n, k] = [(); 3].map(|()| [1, 5, 16, 33][random.usize(..4)]);
        let [of_a, of_b] = [(); 2].map(|()| batches[random.usize(..batches.len())]);
        let a = strided(random, &[of_a, &[m, k]].concat(), dtype)?;
        let b = strided(random, &[of_b, &[k, n]].concat(), dtype)?;
        let product = falchion.matmul(&a, &b)?;
        assert_eq!(product.dtype(), dtype);
        assert_near(&product, &wide(&a)?.broadcast_matmul(&wide(&b)?)?, 0.0)?;
    }
    Ok(())
}

#[test]
fn an_empty_sum_is_zero_and_an_empty_result_has_its_shape() -> Result<()> {
    let (falchion, random) = (kernels()?, &mut Rng::with_seed(2));
    for [m, n, k] in [[2, 3, 0], [0, 3, 4], [2, 0, 4]] {
        let (a, b) =
            (whole(random, &[2, m, k], DType::F32)?, whole(random, &[2, k, n], DType::F32)?);
        let zeros = Tensor::zeros((2, m, n), DType::F32, &DEVICE)?;
        assert_near(&falchion.matmul(&a, &b)?, &zeros, 0.0)?;
    }
    Ok(())
}

#[test]
fn a_layer_adds_its_bias_and_residual_before_the_activation() -> Result<()> {
    let (falchion, random) = (kernels()?, &mut Rng::with_seed(3));
    for (dtype, rows) in
        DTYPES.into_iter().flat_map(|it| [&[][..], &[33], &[2, 5]].map(|rows| (it, rows)))
    {
        let x = strided(random, &[rows, &[24]].concat(), dtype)?;
        let residual = strided(random, &[rows, &[40]].concat(), dtype)?;
        let (weight, bias) = (strided(random, &[40, 24], dtype)?, strided(random, &[40], dtype)?);
        let terms = wide(&x)?.unsqueeze(x.rank() - 1)?.broadcast_mul(&wide(&weight)?)?;
        let sums = terms.sum(D::Minus1)?.broadcast_add(&wide(&bias)?)?;

        let layer = Linear::new(&falchion, weight, Some(bias));
        assert_near(&layer.forward(&x)?, &sums, 0.0)?;
        let result =
            layer.clone().activation(Activation::Relu).forward_with_residual(&x, &residual)?;
        assert_near(&result, &(&sums + wide(&residual)?)?.relu()?, 0.0)?;
        let halves = sums.chunk(2, D::Minus1)?;
        let result = layer.gated(Activation::Silu).batch_invariant().forward(&x)?;
        assert_near(&result, &(halves[0].silu()? * &halves[1])?, 1.0 / 256.0)?;
    }
    Ok(())
}

#[test]
fn a_quantised_tensor_gives_the_product_of_its_values() -> Result<()> {
    let (falchion, random) = (kernels()?, &mut Rng::with_seed(5));
    let kinds = [GgmlDType::Q4_0, GgmlDType::Q8_0, GgmlDType::Q4K, GgmlDType::Q6K];
    for (kind, dtype) in kinds.into_iter().zip([DType::F16, DType::BF16, DType::F32, DType::F32]) {
        let values = Tensor::from_iter((0..44 * 512).map(|_| (random.f32() - 0.5) / 8.0), &DEVICE)?;
        let weight = QTensor::quantize(&values.reshape((44, 512))?, kind)?;
        let (x, bias) = (strided(random, &[2, 3, 512], dtype)?, whole(random, &[44], dtype)?);
        let sums = wide(&x)?.broadcast_matmul(&wide(&weight.dequantize(&DEVICE)?)?.t()?)?;
        let sums = sums.broadcast_add(&wide(&bias)?)?;

        let layer = Linear::quantized(&falchion, &weight, Some(bias))?;
        assert_eq!(layer.forward(&x)?.dtype(), dtype);
        assert_near(&layer.forward(&x)?, &sums, 1.0 / 64.0)?;
        let halves = sums.chunk(2, D::Minus1)?;
        assert_near(
            &layer.gated(Activation::Relu).forward(&x)?,
            &(halves[0].relu()? * &halves[1])?,
            1.0 / 16.0,
        )?;
    }
    let other = QTensor::quantize(&whole(random, &[2, 32], DType::F32)?, GgmlDType::Q5_1)?;
    assert!(
        Linear::quantized(&falchion, &other, None)
            .unwrap_err()
            .to_string()
            .contains("but not Q5_1")
    );
    Ok(())
}

#[test]
fn gradients_are_those_of_candle() -> Result<()> {
    let (falchion, random) = (kernels()?, &mut Rng::with_seed(4));
    let mut variable = |shape| Var::from_tensor(&whole(random, shape, DType::F32)?);
    let (x, weight, bias, b) =
        (variable(&[2, 5, 8])?, variable(&[12, 8])?, variable(&[12])?, variable(&[3, 1, 6, 4])?);

    let layer = Linear::new(&falchion, (*weight).clone(), Some((*bias).clone()));
    let ours = falchion.matmul(&layer.gated(Activation::Silu).forward(&x)?, &b)?;
    let halves = x.broadcast_matmul(&weight.t()?)?.broadcast_add(&bias)?.chunk(2, 2)?;
    let theirs = (halves[0].silu()? * &halves[1])?.broadcast_matmul(&b)?;

    let [ours, theirs] = [ours.sqr()?.sum_all()?.backward()?, theirs.sqr()?.sum_all()?.backward()?];
    for variable in [x, weight, bias, b] {
        assert_near(ours.get(&variable).unwrap(), theirs.get(&variable).unwrap(), 1e-3)?;
    }
    Ok(())
}

/// The result of a layer with ReLU for `x` of shape (tokens, hidden), from the results of all experts.
fn mixture(
    x: &Tensor,
    [gate_up, down]: [&Tensor; 2],
    biases: [&Tensor; 2],
    [ids, weights]: [&Tensor; 2],
) -> Result<Tensor> {
    let linear = |x: &Tensor, weight, bias| {
        x.broadcast_matmul(&wide(weight)?.t()?)?.broadcast_add(&wide(bias)?.unsqueeze(1)?)
    };
    let halves = linear(&wide(x)?, gate_up, biases[0])?.chunk(2, 2)?;
    let results = linear(&(halves[0].relu()? * &halves[1])?, down, biases[1])?;
    let numbers = Tensor::arange(0.0, down.dim(0)? as f64, &Device::Cpu)?.reshape(((), 1, 1))?;
    let is_chosen = wide(&wide(ids)?.broadcast_eq(&numbers)?)?;
    results.broadcast_mul(&is_chosen.broadcast_mul(&wide(weights)?)?.sum_keepdim(2)?)?.sum(0)
}

#[test]
fn a_layer_of_experts_adds_up_those_that_were_chosen() -> Result<()> {
    let (falchion, random) = (kernels()?, &mut Rng::with_seed(6));
    for id_type in [DType::I64, DType::U32, DType::U8] {
        let (gate_up, down) =
            (strided(random, &[3, 10, 8], DType::F32)?, strided(random, &[3, 8, 5], DType::F32)?);
        let biases =
            [strided(random, &[3, 10], DType::F32)?, strided(random, &[3, 8], DType::F32)?];
        let (x, weights) =
            (strided(random, &[6, 8], DType::F32)?, strided(random, &[6, 2], DType::BF16)?);
        let ids = (strided(random, &[6, 2], DType::F32)?
            + if id_type == DType::I64 { 1.0 } else { 2.0 })?
        .to_dtype(id_type)?;
        let expected = mixture(&x, [&gate_up, &down], biases.each_ref(), [&ids, &weights])?;

        let layer = Moe::new(&falchion, gate_up, down)?
            .bias(&biases[0], &biases[1])?
            .activation(Activation::Relu);
        assert_near(&layer.forward(&x, &ids, &weights)?, &expected, 0.0)?;
        assert_near(
            &layer.forward(&x.get(1)?, &ids.get(1)?, &weights.get(1)?)?,
            &expected.get(1)?,
            0.0,
        )?;
        let message = layer.forward(&x, &ids.t()?, &weights).unwrap_err().to_string();
        assert!(message.contains("[6, 8], but the ids [2, 6]"), "{message}");
        let tracked = layer.forward(&x, &ids, &Var::from_tensor(&weights)?.as_tensor().clone())?;
        assert!(tracked.backward().unwrap_err().to_string().contains("falchion-moe"));
    }
    Ok(())
}

#[test]
fn quantised_experts_give_the_layer_of_their_values() -> Result<()> {
    let (falchion, random) = (kernels()?, &mut Rng::with_seed(7));
    let mut experts = |shape @ [n, k]: [usize; 2]| -> Result<_> {
        let mut expert = || {
            let bytes = Vec::from_iter(
                (0..n * k / 32 * 17).map(|at| if at % 17 == 0 { 122 } else { random.u8(..) }),
            );
            PackedWeight::from_gguf(&bytes, GgufKind::MXFP4, shape).unwrap()
        };
        let packed = [expert(), expert()];
        let values = Tensor::from_iter(packed.iter().flat_map(PackedWeight::unpack), &DEVICE)?
            .reshape((2, n, k))?;
        Ok((packed, values))
    };
    let (gate_up, down) = (experts([64, 32])?, experts([32, 32])?);
    let biases = [whole(random, &[2, 64], DType::F16)?, whole(random, &[2, 32], DType::F16)?];
    let (x, weights) = (whole(random, &[3, 32], DType::F16)?, whole(random, &[3, 1], DType::F32)?);
    let ids = Tensor::new(&[[1u32], [0], [1]], &DEVICE)?;
    let layer =
        Moe::packed(&falchion, &gate_up.0, &down.0, &DEVICE)?.bias(&biases[0], &biases[1])?;
    let expected = mixture(&x, [&gate_up.1, &down.1], biases.each_ref(), [&ids, &weights])?;
    assert_near(
        &layer.activation(Activation::Relu).forward(&x, &ids, &weights)?,
        &expected,
        1.0 / 128.0,
    )
}

#[test]
fn what_does_not_fit_is_named() -> Result<()> {
    let falchion = kernels()?;
    let ones = |shape: &[usize], dtype| Tensor::ones(shape, dtype, &DEVICE).unwrap();
    let [x, weight] = [[2, 4], [5, 4]].map(|shape| ones(&shape, DType::F32));
    let layer = |bias| Linear::new(&falchion, weight.clone(), bias);
    let bytes = ones(&[2, 2], DType::U8);
    let failures = [
        (falchion.matmul(&x, &weight), "the inner sizes are 4 and 5"),
        (falchion.matmul(&x, &ones(&[4], DType::F32)), "each needs two dimensions"),
        (falchion.matmul(&x, &ones(&[4, 4], DType::F16)), "is F16, but the first input is F32"),
        (falchion.matmul(&bytes, &bytes), "but not U8"),
        (layer(None).forward(&weight.t()?), "x of shape [4, 5] and a weight of shape [5, 4]"),
        (
            layer(Some(ones(&[4], DType::F32))).forward(&x),
            "the bias has shape [4], but the weight has 5",
        ),
        (layer(Some(ones(&[5], DType::F16))).forward(&x), "the bias is F16"),
        (
            layer(None).forward_with_residual(&x, &x),
            "the residual has shape [2, 4], but the result [2, 5]",
        ),
        (layer(None).gated(Activation::Silu).forward(&x), "an even number of rows, but it has 5"),
    ];
    for (result, cause) in failures {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(Falchion::new(&Device::Cpu).unwrap_err().to_string().contains("Falchion::emulator"));
    Ok(())
}
