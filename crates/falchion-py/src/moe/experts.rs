//! The arguments that make up one product's experts.

use falchion::numbers::ElementType::{E4m3, F32, U8};
use falchion::numbers::{Element, Stored};
use falchion::packed::{WeightLayout, WeightView};
use falchion::{Error, Experts};
use pyo3::prelude::*;

use crate::array::Array;
use crate::dtype::Dtype;
use crate::error::{require, tuple};
use crate::job::{Span, elements};
use crate::library::Library;
use crate::stack::Stack;
use crate::weights::BLOCK;

/// The weights, their bias and their scales.
pub type Arrays<'py> = (Array<'py>, [Option<Array<'py>>; 2]);

/// How those lie.
pub struct Placed {
    /// The experts, and the n and k of each.
    pub shape: [usize; 3],
    weights: Weights,
    bias: Option<Stack>,
}

enum Weights {
    Dense(Stack),
    /// The rows of all codes, and those of all scales.
    BlockFp8([Stack; 2]),
    Packed(WeightLayout),
}

impl Placed {
    /// Checks the arrays against tokens of the dtype `x`, and copies those that kernels cannot take as they lie.
    pub fn new<'py>(
        (weights, [bias, scales]): Arrays<'py>,
        layout: Option<WeightLayout>,
        x: Dtype,
        library: &Library<'py>,
    ) -> PyResult<(Arrays<'py>, Self)> {
        let (name, given) = (weights.name, weights.shape());
        let shape @ [count, n, k] = match (layout.map(|it| it.shape()), &given[..]) {
            (Some([n, k]), &[count, _]) | (None, &[count, n, k]) => [count, n, k],
            _ => {
                let cause = format!(
                    "{name} has shape {}, but needs three axes: experts, rows and columns",
                    tuple(&given)
                );
                return Err(pyo3::exceptions::PyValueError::new_err(cause));
            }
        };
        let is_fp8 = layout.is_none() && weights.dtype.element == E4m3;
        require!(
            is_fp8 == scales.is_some(),
            PyValueError,
            "{name}_scale goes with a {name} of float8_e4m3fn, and only with that"
        );
        let reason = format!("for {name} of shape {}", tuple(&shape));
        let bias = bias.map(|bias| {
            bias.require_dtype(&[x])?;
            bias.require_shape(&[count, n], &reason)?;
            Stack::of(bias, library)
        });
        let (bias, of_bias) = bias.transpose()?.unzip();
        let (weights, scales, placed) = match (layout, scales) {
            (Some(layout), _) => {
                weights.require_dtype(&[Dtype::of(U8)])?;
                weights.require_shape(&[count, layout.bytes()], "for its packing")?;
                (library.dense(weights)?, None, Weights::Packed(layout))
            }
            (None, Some(scales)) => {
                scales.require_dtype(&[Dtype::of(F32)])?;
                scales.require_shape(&[count, n.div_ceil(BLOCK), k.div_ceil(BLOCK)], &reason)?;
                let ((codes, of_codes), (scales, of_scales)) =
                    (Stack::rows(weights, library)?, Stack::rows(scales, library)?);
                (codes, Some(scales), Weights::BlockFp8([of_codes, of_scales]))
            }
            (None, None) => {
                weights.require_dtype(&[x])?;
                let (weights, stack) = Stack::of(weights, library)?;
                (weights, None, Weights::Dense(stack))
            }
        };
        Ok(((weights, [bias, scales]), Self { shape, weights: placed, bias: of_bias }))
    }

    /// The experts whose weights, bias and scales have these `spans`.
    ///
    /// # Safety
    /// If they are used, those must be the memory of the arrays that this was made from, for tokens of `T`.
    pub unsafe fn experts<'a, T: Element + Stored>(
        &self,
        spans: &[Option<Span>],
    ) -> Result<Experts<'a, T>, Error> {
        let (span, count) =
            (|index: usize| spans[index].expect("the experts have this array"), self.shape[0]);
        // SAFETY: the conditions are the same.
        unsafe {
            let experts = match self.weights {
                Weights::Dense(stack) => {
                    Experts::strided(stack.view(elements(span(0)))?, count, stack.members.stride)
                }
                Weights::BlockFp8([codes, scales]) => Experts::block_fp8(
                    codes.view(elements(span(0)))?,
                    scales.view(elements(span(2)))?,
                    count,
                )?,
                Weights::Packed(layout) => Experts::packed(
                    WeightView::new(layout, elements(span(0))).expect("there is an expert"),
                    count,
                ),
            };
            Ok(match self.bias {
                Some(bias) => experts.bias(bias.view(elements(span(1)))?),
                None => experts,
            })
        }
    }
}
