//! The checks of a problem that no kernel has a say in.

use falchion_core::{ElementType, GemmCoord, c64};
use falchion_epilogue::Activation;
use falchion_epilogue::internal::Form;
use falchion_packed::WeightLayout;
use falchion_runtime::SliceMut;

use super::forms;
use super::groups::RawGroups;
use super::indexed::StandIns;
use super::layer::LayerOptions;
use super::problem::Batches;
use super::scalar::RawScalar;
use super::triangles::Triangles;
use super::{
    Description, Error, MAX_BATCHES, MAX_EXTENT, Math, Operand, Problem, RawMatrix, Scalar, Split,
};

/// How a kernel departs from the plain shapes of A, B and D.
#[derive(Clone, Copy, Default)]
pub(super) struct Shapes {
    /// Whether the kernel's fusion pairs columns, whatever the problem says.
    pub pairs_columns: bool,
    /// Whether it works on pairs of columns at all.
    pub needs_pairs: bool,
    /// The type of its results.
    pub output: Option<ElementType>,
    /// Whether the kernel picks rows of A, and columns of B, of which there may then be any number.
    pub gathers: [bool; 2],
}

/// A problem whose parts fit each other, without its borrows.
#[derive(Clone, Copy, Debug)]
pub struct RawProblem {
    /// The product's m, n and k. K is 0 if A and B are not read.
    pub(super) size: GemmCoord,
    /// The batches or groups.
    pub(super) batches: u32,
    pub(super) groups: Option<RawGroups>,
    /// The room for those of the matrices below that stand for gathered or scattered rows.
    pub(super) stand_ins: StandIns,
    /// The A whose rows are gathered, and whether the kernel reads them from there.
    pub(super) gathered: Option<RawMatrix>,
    pub(super) reads_indices: bool,
    /// A and Bᵀ, so that K is the columns of both.
    pub(super) inputs: [RawMatrix; 2],
    /// The caller's own, of which those may be rewritten.
    pub(super) sources: [RawMatrix; 2],
    pub(super) triangles: Triangles,
    pub(super) c: RawMatrix,
    pub(super) d: RawMatrix,
    pub(super) has_d: bool,
    /// The layout of B if it is a packed weight. Its matrix is then one row of bytes.
    pub(super) weight: Option<WeightLayout>,
    pub(super) has_block_scales: bool,
    /// Whether `d` stands for `f32` in the workspace, which is quantised afterwards.
    pub(super) is_quantized: bool,
    pub(super) scalars: [RawScalar; 2],
    /// Whether α or β was set, whether any fused linear option was, and whether D has half the columns.
    pub(super) has_scalars: bool,
    pub(super) has_layer: bool,
    pub(super) is_paired: bool,
    /// Whether there is any fused linear option but a bias.
    pub(super) has_more_than_bias: bool,
    /// Whether the columns of each pair lie in different halves of B.
    pub(super) is_stacked: bool,
    /// The gate's activation if there is one, and otherwise that of the elements.
    pub(super) activation: Activation,
    /// The fixed form that the scalars and the options have, if any.
    pub(super) form: Option<Form>,
    /// Whether the options' vectors for the columns are made of whole, aligned vectors of 16 bytes.
    pub(super) has_whole_columns: bool,
    pub(super) math: Math,
    pub(super) split: Option<Split>,
    pub(super) multiprocessors: Option<u32>,
    pub(super) is_transposed: Option<bool>,
    pub(super) is_interleaved: bool,
    pub(super) is_batch_invariant: bool,
}

impl Problem<'_> {
    /// Checks that the extents fit each other and the limit, and returns them.
    pub fn size(&self) -> Result<GemmCoord, Error> {
        self.checked_size(Shapes::default())
    }

    pub(super) fn is_gated(&self) -> bool {
        self.layer.as_ref().is_some_and(|layer| layer.gate.is_some())
    }

    pub(super) fn is_stacked(&self) -> bool {
        self.layer.as_ref().is_some_and(|layer| layer.is_stacked)
    }

    /// D, or what stands for it in a problem that has none.
    fn d_for(&self, shapes: Shapes) -> RawMatrix {
        let (RawMatrix { element, extent: [m, n], .. }, false) = (self.d, self.has_d) else {
            return self.d;
        };
        let extent = [m, n >> u32::from(shapes.pairs_columns)];
        RawMatrix { element: shapes.output.unwrap_or(element), extent, ..self.d }
    }

    pub(super) fn checked_size(&self, shapes: Shapes) -> Result<GemmCoord, Error> {
        let in_elements = |matrix: RawMatrix| {
            [matrix.extent[0], matrix.extent[1].saturating_mul(matrix.element.unit_elements())]
        };
        let ([[rows, k], b], d) = (self.inputs.map(in_elements), in_elements(self.d_for(shapes)));
        let [columns, depth] = self.sides.weight.map_or(b, |weight| weight.shape());
        let is_paired = shapes.pairs_columns || self.is_gated();
        let [gathered, scattered] =
            [self.indices.gather, self.indices.scatter].map(|it| Some(it?.len()));
        let m = if shapes.gathers[0] { d[0] } else { gathered.unwrap_or(rows) };
        if let Some(has) = scattered.filter(|&has| has != m) {
            return Err(Error::mismatch(Operand::D, "number of indices", has, m));
        }
        let n = if shapes.gathers[1] {
            d[1].saturating_mul(1 + usize::from(is_paired))
        } else {
            columns
        };
        let require = |operand, has, needs| match has == needs {
            true => Ok(()),
            false => Err(Error::Shape { operand, has, needs }),
        };
        require(Operand::B, [depth, columns], [k, columns])?;
        if (is_paired || shapes.needs_pairs) && n % 2 == 1 {
            return Err(Error::InvalidOption(
                "to pair its columns, B needs an even number of them",
            ));
        }
        let output = [scattered.map_or(m, |_| d[0]), if is_paired { n / 2 } else { n }];
        require(Operand::C, self.c.map_or(output, in_elements), output)?;
        require(Operand::D, d, output)?;
        let largest = [m.max(rows).max(d[0]), n.max(columns), k];
        if largest.iter().any(|&side| side > MAX_EXTENT) {
            return Err(Error::TooLarge(largest[0], largest[1], k));
        }
        Ok(GemmCoord::new(m as u32, n as u32, k as u32))
    }

    /// Makes the checks that no kernel has a say in.
    pub fn check(&self) -> Result<(), Error> {
        self.checked_raw().map(drop)
    }

    /// As [`check`](Self::check), and returns all that planning needs.
    #[doc(hidden)]
    pub fn checked_raw(&self) -> Result<RawProblem, Error> {
        self.raw(Shapes::default())
    }

    /// Checks the problem for a kernel that takes these `shapes`.
    pub(super) fn raw(&self, shapes: Shapes) -> Result<RawProblem, Error> {
        if let Some(rule) = self.conflict {
            return Err(Error::InvalidOption(rule));
        }
        let is_paired = shapes.pairs_columns || self.is_gated();
        self.check_indices(shapes)?;
        let mut size = self.checked_size(shapes)?;
        let (batches, [mut a, b, mut c, mut d]) = self.checked_matrices(self.d_for(shapes))?;
        let gathered = self.indices.gather.map(|_| a);
        let stand_ins = self.stand_ins(size.m, [&mut a, &mut c, &mut d]);
        self.check_sides(size, batches, [b, d])?;
        let (weight, [has_block_scales, is_quantized]) =
            (self.sides.weight, self.sides.has_scales());
        let d = if is_quantized { RawMatrix::stand_in(ElementType::F32, d.extent) } else { d };
        let c = if self.c.is_some() { c } else { d };
        if c.element != d.element {
            return Err(Error::WrongType { operand: Operand::C, has: c.element, needs: d.element });
        }
        size.k = weight.map_or(size.k, |weight| weight.depth());
        if let Some(layer) = &self.layer {
            layer.check(d.element, size, batches)?;
        }
        let beta = self.beta.unwrap_or(i32::from(self.c.is_some()).into());
        let (mut alpha, beta) =
            (self.checked(Operand::Alpha, self.alpha)?, self.checked(Operand::Beta, beta)?);
        // An empty product adds nothing, even if α is not finite.
        if size.k == 0 || alpha == RawScalar::Host(c64::ZERO) || batches == 0 {
            (size.k, alpha) = (0, RawScalar::Host(c64::ONE));
        }
        self.check_options([c, d], beta)?;
        let Self { math, split, multiprocessors, is_interleaved, is_batch_invariant, .. } = *self;
        let is_transposed = if is_batch_invariant || self.sides.is_any() {
            Some(false)
        } else {
            self.is_transposed
        };
        let (sources, scalars) =
            (self.sources([a, RawMatrix { is_stacked: self.is_stacked(), ..b }, d]), [alpha, beta]);
        let triangles = self.checked_triangles(size, sources, beta)?;
        let layer = self.layer.as_ref().unwrap_or(&LayerOptions::NONE).for_launch(false);
        Ok(RawProblem {
            size,
            batches,
            groups: self.groups(),
            stand_ins,
            gathered,
            reads_indices: false,
            inputs: triangles.stand_ins(sources),
            sources,
            triangles,
            c,
            d,
            has_d: self.has_d,
            weight,
            has_block_scales,
            is_quantized,
            scalars,
            has_scalars: self.alpha.raw != RawScalar::Host(c64::ONE) || self.beta.is_some(),
            has_layer: self.layer.is_some(),
            is_paired,
            has_more_than_bias: self.layer.is_some_and(|layer| !layer.is_only_bias()),
            is_stacked: self.is_stacked(),
            activation: layer.activation,
            form: forms::fixed(size.k, scalars, &layer),
            has_whole_columns: forms::has_whole_columns(
                &layer,
                size.n,
                d.element,
                self.is_stacked(),
            ),
            math,
            split,
            multiprocessors,
            is_transposed,
            is_interleaved,
            is_batch_invariant,
        })
    }

    /// Refuses options that contradict each other.
    fn check_options(&self, [c, d]: [RawMatrix; 2], beta: RawScalar) -> Result<(), Error> {
        let Self { split, multiprocessors, is_transposed, is_batch_invariant, .. } = *self;
        let (has_groups, has_shapes) =
            (self.groups().is_some(), matches!(self.batches, Batches::Shapes(_)));
        let gates_only = |layer: LayerOptions| layer.activation != Activation::ClampedSwiglu;
        let rules = [
            (multiprocessors != Some(0), "the limit on multiprocessors must be at least 1"),
            (
                !matches!(split, Some(Split::Serial(0) | Split::Parallel(0) | Split::Cluster(0))),
                "K needs at least 1 slice",
            ),
            (
                !has_groups || split != Some(Split::Stream),
                "a grouped product cannot be split along K by stream-K",
            ),
            (!self.is_gated() || d.ld().is_some(), "a gated product needs a row-major D"),
            (!self.is_gated() || beta == RawScalar::Host(c64::ZERO), "a gated product has no C"),
            (
                !self.is_stacked() || !self.inputs[1].is_indirect(),
                "a stacked gate takes no array of pointers to B",
            ),
            (
                !is_batch_invariant || (d.ld().is_some() && is_transposed != Some(true)),
                "a batch-invariant product needs a row-major D",
            ),
            (!is_batch_invariant || !has_groups, "a batch-invariant product has no groups"),
            (
                !is_batch_invariant || split != Some(Split::Stream),
                "stream-K is not batch-invariant",
            ),
            (!has_groups || d.ld().is_some(), "a grouped product needs a row-major D"),
            (
                is_transposed.is_none_or(|turn| if turn { d.t() } else { d }.ld().is_some()),
                "a product is transposed if D is column-major, and only then",
            ),
            (!has_groups || is_transposed != Some(true), "a grouped product cannot be transposed"),
            (
                !has_shapes || self.inputs.iter().chain([&c, &d]).all(|it| it.strides != [1, 1]),
                "the bounds of groups of any shapes need leading dimensions above 1, which show their orders",
            ),
            (
                !has_shapes || c.strides[1] == 1 && d.strides[1] == 1,
                "groups of any shapes need a row-major C and D",
            ),
            (
                !has_shapes || !split.is_some_and(Split::cuts),
                "groups of any shapes cannot be split along K",
            ),
            (
                !has_shapes || !self.sides.is_any() && !self.is_stacked(),
                "groups of any shapes have no packed weight, no block scales and no stacked gate",
            ),
            (self.layer.is_none_or(gates_only), "`ClampedSwiglu` is a gate: give it to `gated`"),
        ];
        let broken = rules.into_iter().find(|(holds, _)| !holds);
        broken.map_or(Ok(()), |(_, rule)| Err(Error::InvalidOption(rule)))
    }

    /// The number of batches, and A, Bᵀ, C and D with their batch strides.
    fn checked_matrices(&self, d: RawMatrix) -> Result<(u32, [RawMatrix; 4]), Error> {
        let [a, b] = self.inputs;
        let (count, strides, outputs) = match self.batches {
            Batches::Count(count) => (count, None, count),
            Batches::Strided(count, by) => {
                (count, Some([by.a, by.b, self.c.map_or(by.d, |_| by.c), by.d]), count)
            }
            Batches::Groups { sizes, b_stride } => (sizes.count(), Some([0, b_stride, 0, 0]), 1),
            Batches::GroupsAlongK { sizes, stride } => {
                (sizes.count(), Some([0, 0, stride, stride]), sizes.count())
            }
            Batches::Shapes(shapes) => (shapes.len(), None, shapes.len()),
        };
        if count > MAX_BATCHES {
            return Err(Error::TooManyBatches(count));
        }
        let mut matrices = [a, b, self.c.unwrap_or(d), d];
        let [in_a, in_b, in_c] = self.read.map(|memory| Some(memory?.len()));
        let room = [in_a, in_b, in_c, self.written.as_ref().map(SliceMut::len)];
        for (index, operand) in
            [Operand::A, Operand::B, Operand::C, Operand::D].into_iter().enumerate()
        {
            let matrix = &mut matrices[index];
            if let Some(strides) = strides {
                *matrix = matrix.batch_stride(strides[index]);
            }
            if count == 1 && !matrix.is_indirect() {
                *matrix = matrix.batch_stride(0);
            }
            let needs = matrix.span(count).saturating_mul(matrix.element.unit_bytes() as u128);
            if let Some(has) = room[index].filter(|&has| needs > has as u128) {
                return Err(Error::TooShort { operand, has, needs });
            }
            if !matrix.is_nested(if operand == Operand::D && self.has_d { outputs } else { 1 }) {
                return Err(Error::Overlap(operand));
            }
            // Repacking mends an input, but not its array of pointers.
            let bytes = matrix.least_alignment();
            if (index >= 2 || matrix.is_indirect()) && !matrix.address.is_multiple_of(bytes as u64)
            {
                return Err(Error::Misaligned { operand, bytes });
            }
        }
        Ok((count as u32, matrices))
    }

    fn checked(&self, operand: Operand, scalar: Scalar) -> Result<RawScalar, Error> {
        let (output, needs) = (self.d.element, self.d.element.scalar());
        let bytes = needs.bits() as usize / 8;
        match (scalar.raw, scalar.memory) {
            (RawScalar::Host(value), _) if value.im != 0.0 && !output.is_complex() => {
                Err(Error::ComplexScalar(output))
            }
            (RawScalar::Host(value), _) if matches!(needs, ElementType::F32 | ElementType::C32) => {
                match [value.re, value.im].into_iter().find(|&part| !fits_f32(part)) {
                    Some(value) => Err(Error::ScalarOutOfRange { operand, value, output }),
                    None => Ok(scalar.raw),
                }
            }
            (RawScalar::Device { element: has, .. }, _) if has != needs => {
                Err(Error::WrongType { operand, has, needs })
            }
            (_, Some(memory)) if memory.is_empty() => {
                Err(Error::TooShort { operand, has: 0, needs: bytes as u128 })
            }
            (RawScalar::Device { address, .. }, _)
                if address == 0 || !address.is_multiple_of(bytes as u64) =>
            {
                Err(Error::Misaligned { operand, bytes })
            }
            (raw, _) => Ok(raw),
        }
    }
}

/// Whether rounding `value` to `f32` makes neither an infinity nor a zero of it.
fn fits_f32(value: f64) -> bool {
    let rounded = value as f32;
    rounded.is_finite() == value.is_finite() && (rounded == 0.0) == (value == 0.0)
}

impl RawProblem {
    /// Dᵀ = α·Bᵀ·Aᵀ + β·Cᵀ, which is the same work on the same memory.
    pub(super) fn transposed(self) -> Self {
        let (GemmCoord { m, n, k }, [a, b]) = (self.size, self.inputs);
        let (size, form) = (GemmCoord::new(n, m, k), self.form.filter(|_| !self.has_layer));
        let triangles = self.triangles.transposed();
        Self { size, inputs: [b, a], triangles, c: self.c.t(), d: self.d.t(), form, ..self }
    }

    /// The product of the same B with `m` rows of A, to be planned and never run. There is none unless the problem is
    /// a single product, whose strides do not depend on m.
    pub fn with_rows(&self, m: u32) -> Option<Self> {
        let [a, b] = self.inputs;
        let is_single = self.batches == 1
            && self.groups.is_none()
            && !self.stand_ins.is_any()
            && self.triangles == Triangles::default();
        let resized = |mut matrix: RawMatrix| {
            matrix.extent[0] = m as usize;
            (is_single && matrix.ld().is_some()).then_some(matrix)
        };
        let (size, inputs) = (GemmCoord { m, ..self.size }, [resized(a)?, b]);
        Some(Self { size, inputs, c: resized(self.c)?, d: resized(self.d)?, ..*self })
    }

    /// The split of K that was asked for.
    pub fn split(&self) -> Option<Split> {
        self.split
    }

    /// The same problem, with K cut in this way.
    pub fn with_split(self, split: Split) -> Self {
        Self { split: Some(split), ..self }
    }

    /// Whether every m must get the same kernel and split.
    pub fn is_batch_invariant(&self) -> bool {
        self.is_batch_invariant
    }

    /// A and Bᵀ as `kernel` reads them: row-major.
    pub(super) fn lines(&self, kernel: &Description) -> [RawMatrix; 2] {
        std::array::from_fn(|index| {
            let input = self.inputs[index];
            if kernel.is_k_major().is_none_or(|both| both[index]) { input } else { input.t() }
        })
    }

    /// Whether there is an activation that needs more than a comparison.
    pub(super) fn has_heavy_activation(&self) -> bool {
        !matches!(self.activation, Activation::Identity | Activation::Relu)
    }

    /// Whether there is nothing to write.
    pub(super) fn is_empty(&self) -> bool {
        let has_rest = self.groups.is_some_and(|groups| groups.has_rest);
        self.size.m == 0
            || self.size.n == 0
            || self.batches == 0 && !has_rest
            || self.keeps_diagonal()
    }
}
