//! One call of `moe`.

mod experts;

use falchion::numbers::ElementType::{Bf16, F16, F32, S32};
use falchion::numbers::{Element, Stored, bf16, f16};
use falchion::runtime::SliceMut;
use falchion::{Activation, Error, MatrixViewMut, Moe, Routing};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use self::experts::Placed;
use crate::call::Output;
use crate::dtype::Dtype;
use crate::error::{require, tuple};
use crate::job::{self, Job, Site, Span, elements, elements_mut};
use crate::library::{Library, Object};
use crate::stack::Stack;
use crate::{checks, options, weights};

/// `activation`, `interleaved`, `weights_on_input`, and the `packing` of `gate_up` and of `down`.
type MoeOptions<'py> = (Option<Object<'py>>, bool, bool, Option<PyBackedStr>, Option<PyBackedStr>);

/// The layer. Its inputs are x, the ids, their weights and their map, and then the three arrays of each product.
struct Layer {
    x: Stack,
    ids: Stack,
    has_wide_ids: bool,
    weights: Stack,
    experts: [Placed; 2],
    activation: Activation,
    is_interleaved: bool,
    has_weights_on_input: bool,
}

/// Calls the generic `function` with the float type of this `element`.
macro_rules! with_float {
    ($element:expr, $receiver:ident.$function:ident($($argument:expr),*)) => {
        match $element {
            F16 => $receiver.$function::<f16>($($argument),*),
            Bf16 => $receiver.$function::<bf16>($($argument),*),
            _ => $receiver.$function::<f32>($($argument),*),
        }
    };
}

/// The result of a mixture-of-experts layer.
#[pyfunction]
pub fn moe<'py>(
    library: Library<'py>,
    inputs: [Object<'py>; 10],
    output: Output<'py>,
    device: Option<Object<'py>>,
    options: MoeOptions<'py>,
) -> PyResult<Object<'py>> {
    let [x, gate_up, down, ids, weights, gate_up_bias, down_bias, gate_up_scale, down_scale, map] =
        &inputs;
    let (activation, is_interleaved, has_weights_on_input, of_gate_up, of_down) = options;
    let (x, ids, weights) = (
        library.input("x", x)?,
        library.input("expert_ids", ids)?,
        library.input("expert_weights", weights)?,
    );
    let map = library.optional("expert_map", map)?;
    let gate_up = (
        library.input("gate_up", gate_up)?,
        [
            library.optional("gate_up_bias", gate_up_bias)?,
            library.optional("gate_up_scale", gate_up_scale)?,
        ],
    );
    let down = (
        library.input("down", down)?,
        [library.optional("down_bias", down_bias)?, library.optional("down_scale", down_scale)?],
    );
    let optional = gate_up.1.iter().chain(&down.1).chain([&map]).flatten();
    checks::places(
        &x,
        [&gate_up.0, &down.0, &ids, &weights].into_iter().chain(optional),
        device.as_ref(),
    )?;

    let floats = [F16, Bf16, F32].map(Dtype::of);
    x.require_dtype(&floats)?;
    x.require_dtype(&[output.1.map_or(Ok(x.dtype), |dtype| library.dtype(&dtype))?])?;
    weights.require_dtype(&floats)?;
    ids.require_dtype(&[Dtype::of(S32), Dtype::INT64])?;
    let shape = x.shape();
    require!(!shape.is_empty(), PyValueError, "x has no dimensions");
    let (tokens, hidden) = (&shape[..shape.len() - 1], shape[shape.len() - 1]);
    let (choices, of_x) = (
        [tokens, &[ids.axes.last().map_or(1, |it| it.len)]].concat(),
        format!("for x of shape {}", tuple(&shape)),
    );
    ids.require_shape(&choices, &of_x)?;
    weights.require_shape(&choices, "as expert_ids has")?;
    if let Some(map) = &map {
        map.require_dtype(&[Dtype::of(S32)])?;
        map.require_shape(&[map.len()], "for an expert of each id")?;
    }
    let place = |arrays, packing: Option<PyBackedStr>| {
        Placed::new(arrays, packing.map(|it| weights::layout(&it)).transpose()?, x.dtype, &library)
    };
    let ((gate_up, first), (down, second)) = (place(gate_up, of_gate_up)?, place(down, of_down)?);
    let [count, _, width] = second.shape;
    require!(
        count > 0 && first.shape == [count, 2 * width, hidden] && second.shape[1] == hidden,
        PyValueError,
        "gate_up has shape {} and down {}, but {of_x} they need (experts, 2 * width, {hidden}) and (experts, {hidden}, width), \
         with at least one expert",
        tuple(&first.shape),
        tuple(&second.shape)
    );

    let activation = activation.map_or(Ok(Activation::Silu), |name| options::gate(&name))?;
    let (y, has_wide_ids) = (library.empty(&x.object, &shape, x.dtype)?, ids.dtype == Dtype::INT64);
    let [x, ids, weights] = [x, ids, weights].map(|it| {
        if it.axes.len() == 2 { Stack::of(it, &library) } else { Stack::rows(it, &library) }
    });
    let ((x, ids, weights), map) =
        ((x?, ids?, weights?), map.map(|it| library.dense(it)).transpose()?);
    let experts = [first, second];
    let layer = Layer {
        x: x.1,
        ids: ids.1,
        has_wide_ids,
        weights: weights.1,
        experts,
        activation,
        is_interleaved,
        has_weights_on_input,
    };
    let of_experts = [&gate_up, &down]
        .map(|(weights, [bias, scales])| [Some(weights), bias.as_ref(), scales.as_ref()]);
    let inputs =
        [&[Some(&x.0), Some(&ids.0), Some(&weights.0), map.as_ref()], of_experts.as_flattened()]
            .concat();
    // SAFETY: the arrays are all in one place, and y is new.
    unsafe { job::run(&layer, &library, &inputs, &[&y]) }?;
    Ok(y.object)
}

impl Layer {
    /// # Safety
    /// If it runs, as for [`Job::run`], with tokens of `T`.
    unsafe fn call<'a, T: Element + Stored>(&self, site: Site<'a>) -> Result<Moe<'a, T>, Error> {
        let [x, ids, weights] =
            [0, 1, 2].map(|index| site.inputs[index].expect("every layer has this input"));
        let [tokens, hidden] = self.x.extent;
        // SAFETY: the caller vouches for the arrays, which have these types and lie so.
        let layer = unsafe {
            let routing = with_float!(self.weights.element, self.routing(ids, weights))?;
            let routing = site.inputs[3].map_or(routing, |map| routing.mapped(elements(map)));
            let experts = [
                self.experts[0].experts(&site.inputs[4..])?,
                self.experts[1].experts(&site.inputs[7..])?,
            ];
            let y =
                MatrixViewMut::row_major(elements_mut(site.results[0]), tokens, hidden, hidden)?;
            site.handle
                .moe(self.x.view(elements(x))?, experts, routing, y)
                .activation(self.activation)
        };
        let layer = if self.is_interleaved { layer.interleaved() } else { layer };
        Ok(if self.has_weights_on_input { layer.weights_on_input() } else { layer })
    }

    /// # Safety
    /// If it is used, the spans must be those of the ids, and of weights of `W`.
    unsafe fn routing<'a, W: Stored>(
        &self,
        ids: Span,
        weights: Span,
    ) -> Result<Routing<'a>, Error> {
        // SAFETY: the conditions are the same.
        unsafe {
            let weights = self.weights.view::<W>(elements(weights))?;
            Ok(match self.has_wide_ids {
                true => Routing::new(self.ids.view::<i64>(elements(ids))?, weights),
                false => Routing::new(self.ids.view::<i32>(elements(ids))?, weights),
            })
        }
    }

    fn bytes<T: Element + Stored>(&self, site: Site<'_>) -> Result<usize, Error> {
        // SAFETY: it is only planned.
        unsafe { self.call::<T>(site) }?.workspace_bytes(site.stream)
    }

    /// # Safety
    /// As for [`Job::run`], with tokens of `T`.
    unsafe fn queue<T: Element + Stored>(
        &self,
        site: Site<'_>,
        workspace: Option<SliceMut<'_, u8>>,
    ) -> Result<(), Error> {
        // SAFETY: the conditions are the same.
        workspace
            .into_iter()
            .fold(unsafe { self.call::<T>(site) }?, Moe::workspace)
            .run(site.stream)
            .map(drop)
    }
}

impl Job for Layer {
    fn workspace_bytes(&self, site: Site<'_>) -> Result<usize, Error> {
        with_float!(self.x.element, self.bytes(site))
    }

    unsafe fn run(&self, site: Site<'_>, workspace: Option<SliceMut<'_, u8>>) -> Result<(), Error> {
        // SAFETY: the conditions are the same.
        unsafe { with_float!(self.x.element, self.queue(site, workspace)) }
    }
}
