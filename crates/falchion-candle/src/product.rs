//! The product as an operation of candle's, and as a call of Falchion's.

use candle_core::backend::BackendStorage;
use candle_core::{CpuStorage, CustomOp2, DType, Layout, Result, Shape, Tensor, bail};
use falchion::numbers::{Element, Stored, bf16, f16};
use falchion::packed::{WeightLayout, WeightView};
use falchion::runtime::{Slice, SliceMut};
use falchion::{Activation, BatchStrides, MatrixView, MatrixViewMut, Stream};

use crate::stack::{Stack, as_stack};
use crate::{Falchion, emulator};

/// D = activation(A·B + bias + residual), or a gate of that.
#[derive(Clone, Debug)]
pub struct Product {
    pub falchion: Falchion,
    /// A contiguous vector.
    pub bias: Option<Tensor>,
    /// A [`Stack`] with the shape of D, which is then one matrix.
    pub residual: Option<Tensor>,
    pub activation: Option<Activation>,
    /// Whether the activation is that of a stacked gate.
    pub is_gated: bool,
    pub is_batch_invariant: bool,
    /// With this, the second input is the bytes of a packed weight W, and B is Wᵀ.
    pub packed: Option<WeightLayout>,
    /// Whether D, the bias and the residual are `f32`, though A is `bf16`.
    pub is_widened: bool,
}

/// The memory of A, B, the bias and the residual, each from its first element on.
pub struct Inputs<'a, A, B, D> {
    pub factors: (Slice<'a, A>, Slice<'a, B>),
    pub addends: [Option<Slice<'a, D>>; 2],
}

/// Calls the generic `function` with the types of the `product`'s A, B and D, where A has this `dtype`.
macro_rules! with_elements {
    ($product:expr, $dtype:expr, $($function:ident)::+($($argument:expr),*)) => {
        match ($dtype, $product.packed.is_some()) {
            (DType::BF16, true) if $product.is_widened => $($function)::+::<bf16, u8, f32>($($argument),*),
            (DType::BF16, true) => $($function)::+::<bf16, u8, bf16>($($argument),*),
            (DType::F16, true) => $($function)::+::<f16, u8, f16>($($argument),*),
            (other, true) => bail!("a packed weight needs an input of bf16, f16 or f32, not {other:?}"),
            (DType::BF16, _) => $($function)::+::<bf16, bf16, bf16>($($argument),*),
            (DType::F16, _) => $($function)::+::<f16, f16, f16>($($argument),*),
            (DType::F32, _) => $($function)::+::<f32, f32, f32>($($argument),*),
            (DType::F64, _) => $($function)::+::<f64, f64, f64>($($argument),*),
            (other, _) => bail!("Falchion multiplies candle's bf16, f16, f32 and f64, but not {other:?}"),
        }
    };
}

impl Product {
    pub fn plain(falchion: &Falchion) -> Self {
        Self {
            falchion: falchion.clone(),
            bias: None,
            residual: None,
            activation: None,
            is_gated: false,
            is_batch_invariant: false,
            packed: None,
            is_widened: false,
        }
    }

    /// Checks the tensors, brings them into stacks with the same batches, and computes the product.
    ///
    /// For a packed weight, `a` must be one matrix of a [`Stack`] already.
    pub fn apply(self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.check_tensors(a, b)?;
        if self.packed.is_some() {
            let is_widened = a.dtype() == DType::F32;
            let a = if is_widened { &a.to_dtype(DType::BF16)? } else { a };
            return a.apply_op2(b, Self { is_widened, ..self });
        }
        let (Some((of_a, &[m, k])), Some((of_b, &[depth, n]))) =
            (a.dims().split_last_chunk(), b.dims().split_last_chunk())
        else {
            bail!("cannot multiply {:?} and {:?}: each needs two dimensions", a.shape(), b.shape())
        };
        if k != depth {
            bail!(
                "cannot multiply {:?} and {:?}: the inner sizes are {k} and {depth}",
                a.shape(),
                b.shape()
            );
        }
        // Batches that share B are more rows of one product.
        if !of_a.is_empty() && of_b.is_empty() && a.is_contiguous() {
            let rows = a.reshape((of_a.iter().product::<usize>() * m, k))?;
            return self.apply(&rows, b)?.reshape([of_a, &[m, n]].concat());
        }
        let batches = Shape::from(of_a).broadcast_shape_binary_op(&of_b.into(), "matmul")?;
        let a = as_stack(a.broadcast_as(batches.clone().extend(&[m, k]))?)?;
        let b = as_stack(b.broadcast_as(batches.extend(&[k, n]))?)?;
        a.apply_op2(&b, self)
    }

    fn check_tensors(&self, a: &Tensor, b: &Tensor) -> Result<()> {
        self.falchion.check_location(a)?;
        let [bias, residual] = self.addends();
        for (name, other) in [("second input", Some(b)), ("bias", bias), ("residual", residual)] {
            let Some(other) = other else { continue };
            if other.dtype() != a.dtype() && !(self.packed.is_some() && other.id() == b.id()) {
                bail!("the {name} is {:?}, but the first input is {:?}", other.dtype(), a.dtype());
            }
            if !other.device().same_device(a.device()) {
                bail!(
                    "the {name} is on {:?}, but the first input is on {:?}",
                    other.device(),
                    a.device()
                );
            }
        }
        Ok(())
    }

    pub fn addends(&self) -> [Option<&Tensor>; 2] {
        [self.bias.as_ref(), self.residual.as_ref()]
    }

    /// The shape of D, for an A and a B with these `layouts`.
    pub fn shape(&self, [a, b]: [&Layout; 2]) -> Shape {
        let (rows, n) = (&a.dims()[..a.dims().len() - 1], b.dims()[b.dims().len() - 1]);
        let n = self.packed.map_or(n, |weight| weight.shape()[0]);
        Shape::from(rows).extend(&[n >> u32::from(self.is_gated)])
    }

    /// Queues the product into the contiguous `d`.
    pub fn queue<A: Stored, B: Stored, D: Element + Stored>(
        &self,
        layouts: [&Layout; 2],
        Inputs { factors, addends: [bias, residual] }: Inputs<'_, A, B, D>,
        d: SliceMut<'_, D>,
        stream: &Stream,
    ) -> std::result::Result<(), falchion::Error> {
        if d.is_empty() {
            return Ok(());
        }
        let stack = |layout| Stack::of(layout).expect("a tensor that is no stack has been copied");
        let (handle, a, shape) = (&self.falchion.handle, stack(layouts[0]), self.shape(layouts));
        let (m, n) = (a.rows, shape.dims()[shape.rank() - 1]);
        let (batches, d) = (d.len() / (m * n), MatrixViewMut::row_major(d, m, n, n)?);

        let mut gemm = match self.packed {
            Some(layout) => {
                let bytes =
                    MatrixView::row_major(factors.1, 1, layout.bytes(), layout.bytes())?.bytes();
                let weight =
                    WeightView::new(layout, bytes).expect("a layer has all of its weight's bytes");
                handle.linear(a.view(factors.0)?, weight, d)
            }
            None => handle.gemm(a.view(factors.0)?, stack(layouts[1]).view(factors.1)?, d),
        };
        if batches > 1 {
            let strides = BatchStrides {
                a: a.batch_stride,
                b: stack(layouts[1]).batch_stride,
                c: m * n,
                d: m * n,
            };
            gemm = gemm.batched(batches, strides);
        }
        if let Some(bias) = bias {
            gemm = gemm.bias(bias);
        }
        if let Some((tensor, slice)) = self.residual.as_ref().zip(residual) {
            gemm = gemm.c(stack(tensor.layout()).view(slice)?);
        }
        gemm = match self.activation {
            Some(gate) if self.is_gated => gemm.gated_stacked(gate),
            Some(activation) => gemm.activation(activation),
            None => gemm,
        };
        if self.is_batch_invariant {
            gemm = gemm.batch_invariant();
        }
        gemm.run(stream).map(drop)
    }
}

impl CustomOp2 for Product {
    fn name(&self) -> &'static str {
        "falchion"
    }

    fn cpu_fwd(
        &self,
        a: &CpuStorage,
        of_a: &Layout,
        b: &CpuStorage,
        of_b: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let d = with_elements!(self, a.dtype(), emulator::run(self, [a, b], [of_a, of_b]))?;
        Ok((d, self.shape([of_a, of_b])))
    }

    #[cfg(feature = "cuda")]
    fn cuda_fwd(
        &self,
        a: &candle_core::CudaStorage,
        of_a: &Layout,
        b: &candle_core::CudaStorage,
        of_b: &Layout,
    ) -> Result<(candle_core::CudaStorage, Shape)> {
        let d = with_elements!(self, a.dtype(), crate::cuda::run(self, [a, b], [of_a, of_b]))?;
        Ok((d, self.shape([of_a, of_b])))
    }

    /// Only a plain product is given tensors that candle tracks.
    fn bwd(
        &self,
        a: &Tensor,
        b: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        if self.packed.is_some() {
            bail!("a product with a packed weight has no gradient");
        }
        let of_a = a.track_op().then(|| self.falchion.matmul(gradient, &b.t()?)).transpose()?;
        let of_b = b.track_op().then(|| self.falchion.matmul(&a.t()?, gradient)).transpose()?;
        Ok((of_a, of_b))
    }
}
