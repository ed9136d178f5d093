//! The forms in which a kernel is loaded, each without the code that its launches do not reach.
//!
//! All forms of a kernel give the same bits. The general one runs any problem.

use std::iter;

use falchion_arch::constant::Constant;
use falchion_core::{ElementType, c64};
use falchion_epilogue::internal::{FORM, Form, Layer, Mask, Operand};
use falchion_packed::{Encoding, Format};
use falchion_routing::Grouping;
use falchion_threadblock::scheduler::{Domain, Items};

use super::checks::RawProblem;
use super::scalar::RawScalar;
use super::{Description, Features, OutputKind, Split, VECTOR_BYTES};

/// What a kernel is told about its launches when it is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Known {
    pub form: Form,
    /// With any but [`Items::Any`], the kernel is also promised whole rows.
    pub items: Items,
    pub weight: KnownWeight,
    /// Whether groups have their own shapes.
    pub has_shapes: bool,
    pub blas: KnownBlas,
}

/// What a kernel is told about triangles and conjugates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct KnownBlas {
    pub domain: Domain,
    pub mask: Mask,
    pub is_hermitian: bool,
    pub conjugated: [bool; 2],
}

impl KnownBlas {
    const PLAIN: Self = Self {
        domain: Domain::Dense,
        mask: Mask::ALL,
        is_hermitian: false,
        conjugated: [false; 2],
    };

    fn of(problem: &RawProblem, kernel: &Description) -> Self {
        Self {
            domain: problem.triangular(kernel).map_or(Domain::Dense, |it| it.domain()),
            mask: problem.triangles.result.map_or(Mask::ALL, Mask::of),
            is_hermitian: problem.triangles.is_hermitian,
            conjugated: problem.inputs.map(|input| input.is_conjugated && kernel.layouts.is_some()),
        }
    }
}

/// What a kernel's parts are told about B.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct KnownWeight {
    pub encoding: Option<Encoding>,
    pub is_stacked: bool,
}

impl KnownWeight {
    fn of(problem: &RawProblem) -> Self {
        let encoding = match problem.weight.map(|weight| weight.format()) {
            Some(Format::Quantized(encoding)) => Some(encoding),
            _ => None,
        };
        Self { encoding, is_stacked: problem.is_stacked }
    }
}

impl Description {
    /// The form that runs any problem with this `weight`, and these triangles and conjugates.
    fn general_form(&self, weight: KnownWeight, blas: KnownBlas) -> Known {
        let is_linear = self.output_kind == OutputKind::LinearCombination
            && !self.supports.contains(Features::BIAS);
        Known {
            form: if is_linear { Form::LINEAR } else { Form::OPEN },
            items: Items::Any,
            weight,
            has_shapes: false,
            blas,
        }
    }

    /// The form for `problem`, which is turned and `split` as its plan says.
    pub(super) fn form_for(&self, problem: &RawProblem, split: Split) -> Known {
        let RawProblem { c, d, scalars: [_, beta], groups, .. } = problem;
        let weight = KnownWeight::of(problem);
        let has_whole_rows = problem.has_whole_columns
            && d.has_whole_vectors()
            && (*beta == RawScalar::Host(c64::ZERO) || c.has_whole_vectors());
        let general = self.general_form(weight, KnownBlas::of(problem, self));
        match problem.form.filter(|&form| self.fixed_forms().any(|it| it == form)) {
            _ if problem.is_grouped_by(Grouping::Shapes) => Known { has_shapes: true, ..general },
            Some(form) if groups.is_none() && has_whole_rows => {
                Known { form, items: items(split), ..general }
            }
            Some(form) if groups.is_some() && self.fixes_groups() => Known { form, ..general },
            _ => general,
        }
    }

    /// The forms for all problems that differ from `problem` only in their scalars, their C, and their options but the
    /// activation.
    pub(super) fn forms_like(
        &self,
        problem: &RawProblem,
        split: Split,
    ) -> impl Iterator<Item = Known> + use<> {
        let (activation, general) = (
            problem.activation,
            self.general_form(KnownWeight::of(problem), KnownBlas::of(problem, self)),
        );
        let items = match problem.groups {
            Some(_) => self.fixes_groups().then_some(Items::Any),
            None => Some(items(split)),
        };
        let forms = self.fixed_forms().filter(move |form| form.activates_by(activation));
        let fixed = forms.filter_map(move |form| Some(Known { form, items: items?, ..general }));
        iter::once(general).chain(fixed)
    }

    /// Every form that some problem without triangles or conjugates gets, for the default encoding of a quantised weight.
    pub(super) fn every_form(&self) -> impl Iterator<Item = Known> {
        let (can_cut, general) = (
            self.supports.contains(Features::SPLIT_K),
            self.general_form(KnownWeight::default(), KnownBlas::PLAIN),
        );
        let items =
            [(Items::Whole, true), (Items::Cut, can_cut), (Items::Any, self.fixes_groups())];
        let items = items.into_iter().filter_map(|(items, is_there)| is_there.then_some(items));
        let fixed = items.flat_map(move |items| {
            self.fixed_forms().map(move |form| Known { form, items, ..general })
        });
        iter::once(general).chain(fixed)
    }

    /// Whether grouped products get fixed forms. Without options, the general form is as fast.
    fn fixes_groups(&self) -> bool {
        self.output_kind == OutputKind::Layer && self.supports.contains(Features::GROUPS)
    }

    /// Only products of 8-bit elements commonly have scales.
    fn fixed_forms(&self) -> impl Iterator<Item = Form> + use<> {
        let Self { output_kind, is_paired, inputs: [input, _], supports, .. } = *self;
        let is_tiled = supports.contains(Features::TILED.without(Features::CONSECUTIVE_GROUPS));
        FORM::VALUES.iter().copied().filter(move |&form| {
            let is_linear = matches!(form, Form::PLAIN | Form::RESIDUAL);
            let suits = match output_kind {
                OutputKind::LinearCombination => is_linear,
                OutputKind::Layer if is_paired => form == Form::SWIGLU,
                OutputKind::Layer => {
                    !is_linear && form != Form::SWIGLU && (!form.has_scales() || input.bits() <= 8)
                }
                OutputKind::Fusion => false,
            };
            form.is_fixed() && is_tiled && suits
        })
    }
}

fn items(split: Split) -> Items {
    if split == Split::None { Items::Whole } else { Items::Cut }
}

/// The fixed form of a product of depth `k` with this α and β and these options, if it has one.
pub(super) fn fixed(k: u32, [alpha, beta]: [RawScalar; 2], layer: &Layer<'_>) -> Option<Form> {
    let [zero, one] = [c64::ZERO, c64::ONE].map(RawScalar::Host);
    (k > 0 && alpha == one && (beta == zero || beta == one)).then(|| layer.form(beta == one))
}

/// Whether in each batch the scales and the bias of `n` columns of `output` are whole, aligned vectors. The
/// copies that a stacked gate reads never are.
pub(super) fn has_whole_columns(
    layer: &Layer<'_>,
    n: u32,
    output: ElementType,
    is_stacked: bool,
) -> bool {
    let is_whole = |vector: Operand<'_>, bytes: usize| {
        let [stride, length] = [vector.batch_stride, n as usize].map(|it| it.wrapping_mul(bytes));
        let is_aligned = (vector.address | stride | length).is_multiple_of(VECTOR_BYTES);
        !vector.is_present() || is_aligned && vector.strides[1] == 1 && !is_stacked
    };
    let ([_, scales], [_, bias]) = (layer.scales, layer.biases);
    (scales.strides[1] == 0 || is_whole(scales, size_of::<f32>()))
        && is_whole(bias, output.unit_bytes())
}
