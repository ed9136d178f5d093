//! A convolution whose parts fit each other, without its borrows.

use falchion_gemm::{Error, MAX_BATCHES, MAX_EXTENT, Math, Operand, Split};

use super::tensor::{Dim, Tensor};

/// The spatial axes from W on.
const AXES: [&str; 3] = ["width", "height", "depth"];

/// The most pixels that TMA's im2col mode steps by.
pub(super) const MOST_STRIDE: usize = 8;

/// Which of a convolution's three tensors is computed from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// y, from x and the filter.
    #[doc(alias = "fprop")]
    Forward,
    /// dx, from dy and the filter.
    #[doc(alias = "dgrad")]
    DataGradient,
    /// The filter's gradient, from x and dy.
    #[doc(alias = "wgrad")]
    WeightGradient,
}

/// How the filter moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Window {
    pub stride: usize,
    pub dilation: usize,
    /// The zeros before the first pixel.
    pub before: usize,
}

impl Window {
    const UNIT: Self = Self { stride: 1, dilation: 1, before: 0 };
}

/// All that the choice of a kernel depends on, once its addresses are forgotten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub(super) pass: Pass,
    pub(super) rank: usize,
    /// The tensors of the forward pass, or their gradients.
    pub(super) x: Tensor,
    pub(super) w: Tensor,
    pub(super) y: Tensor,
    pub(super) c: Option<Tensor>,
    /// From W on.
    pub(super) windows: [Window; 3],
    pub(super) groups: usize,
    pub(super) math: Math,
    pub(super) split: Option<Split>,
    /// Whether α is not 0, whether there are options beyond α and β, and whether those have an activation beyond a ReLU.
    pub(super) epilogue: [bool; 3],
}

/// The pixels that a convolution gives along an axis with so many in its `input`, and so many `taps`. There are none if the
/// filter spans more than the padded input, or if any of `taps`, `stride` and `dilation` is 0.
///
/// ```
/// assert_eq!(falchion_conv::output_extent(224, 7, 2, [3, 3], 1), Some(112));
/// assert_eq!(falchion_conv::output_extent(10, 3, 1, [0, 0], 5), None);
/// ```
pub fn output_extent(
    input: usize,
    taps: usize,
    stride: usize,
    padding: [usize; 2],
    dilation: usize,
) -> Option<usize> {
    let span =
        taps.checked_sub(1)?.checked_mul(dilation).filter(|_| dilation > 0)?.checked_add(1)?;
    let padded = input.checked_add(padding[0])?.checked_add(padding[1])?;
    Some(padded.checked_sub(span)?.checked_div(stride)? + 1)
}

impl Shape {
    /// Refuses the shape unless its parts fit each other, with so many zeros `after` the last pixel of each axis.
    pub(super) fn check(&self, after: [usize; 3]) -> Result<(), Error> {
        let (Self { x, w, y, groups, .. }, [of_x, of_w, of_y]) = (*self, self.names());
        let require = |name, property, has, needs| match has == needs {
            true => Ok(()),
            false => Err(Error::mismatch(Operand::Argument(name), property, has, needs)),
        };
        for (name, channels) in [(of_x, x.channels.extent), (of_y, y.channels.extent)] {
            if groups == 0 || !channels.is_multiple_of(groups) {
                return Err(Error::Geometry(format!(
                    "{groups} groups do not divide the {channels} channels of {name}"
                )));
            }
        }
        require(of_w, "number of channels", w.channels.extent, x.channels.extent / groups)?;
        require(of_y, "number of channels", y.channels.extent, w.pixels[3].extent)?;
        require(of_y, "number of images", y.pixels[3].extent, x.pixels[3].extent)?;
        for (axis, name) in AXES.into_iter().enumerate() {
            require(of_y, name, y.pixels[axis].extent, self.positions(axis, after[axis])?)?;
        }
        if let Some(c) = self.c {
            let (result, properties) = (
                self.result(),
                ["width", "height", "depth", "number of images", "number of channels"],
            );
            let extents =
                |it: Tensor| it.pixels.into_iter().chain([it.channels]).map(|dim| dim.extent);
            for ((has, needs), property) in extents(c).zip(extents(result)).zip(properties) {
                require("C", property, has, needs)?;
            }
            if c.element != result.element {
                return Err(Error::wrong_type(Operand::C, c.element, result.element));
            }
        }
        let pixels =
            if self.pass == Pass::DataGradient { x.count().max(y.count()) } else { y.count() };
        let limits = [
            ("pixels", pixels, MAX_EXTENT),
            (
                "weights in a filter",
                self.taps().saturating_mul(w.channels.extent.max(1)),
                MAX_EXTENT,
            ),
            ("groups times classes of strides", self.classes().saturating_mul(groups), MAX_BATCHES),
        ];
        match limits.into_iter().find(|(_, has, most)| has > most) {
            Some((what, has, most)) => {
                Err(Error::Geometry(format!("{has} {what} are too many: the limit is {most}")))
            }
            None => Ok(()),
        }
    }

    /// The pixels that y must have along this `axis`.
    fn positions(&self, axis: usize, after: usize) -> Result<usize, Error> {
        let (Window { stride, dilation, before }, name) = (self.windows[axis], AXES[axis]);
        let [input, taps] = [self.x, self.w].map(|it| it.pixels[axis].extent);
        let padded = input.saturating_add(before).saturating_add(after);
        let numbers = [("stride", stride), ("dilation", dilation), ("number of taps", taps)];
        if let Some((what, _)) = numbers.into_iter().find(|it| it.1 == 0) {
            return Err(Error::Geometry(format!(
                "the {what} along the {name} is 0, but must be at least 1"
            )));
        }
        let large = [
            ("padded input", padded),
            ("stride times the dilation", stride.saturating_mul(dilation)),
        ];
        if let Some((what, has)) = large.into_iter().find(|it| it.1 > MAX_EXTENT) {
            return Err(Error::Geometry(format!(
                "the {what} along the {name} is {has}, but the limit is {MAX_EXTENT}"
            )));
        }
        output_extent(input, taps, stride, [before, after], dilation).ok_or_else(|| {
            let span = (taps - 1) * dilation + 1;
            Error::Geometry(format!(
                "along the {name} the filter spans {span} pixels, but the padded input has {padded}"
            ))
        })
    }

    /// What errors call x, the filter and y.
    fn names(&self) -> [&'static str; 3] {
        match self.pass {
            Pass::Forward => ["x", "the filter", "y"],
            Pass::DataGradient => ["dx", "the filter", "dy"],
            Pass::WeightGradient => ["x", "the filter's gradient", "dy"],
        }
    }

    /// The image that is read in windows, the other input, and the result.
    pub(super) fn roles(&self) -> [Tensor; 3] {
        match self.pass {
            Pass::Forward => [self.x, self.w, self.y],
            Pass::DataGradient => [self.y, self.w, self.x],
            Pass::WeightGradient => [self.x, self.y, self.w],
        }
    }

    pub(super) fn result(&self) -> Tensor {
        self.roles()[2]
    }

    /// The taps of a filter.
    pub(super) fn taps(&self) -> usize {
        self.w.pixels[..3].iter().fold(1, |taps, dim| dim.extent.saturating_mul(taps))
    }

    /// The classes of the result's pixels.
    pub(super) fn classes(&self) -> usize {
        let strides = self.windows.iter().filter(|_| self.pass == Pass::DataGradient);
        strides.fold(1, |classes, window| window.stride.saturating_mul(classes))
    }

    /// Whether each pixel of y comes from the same pixel of x, and from all its channels.
    pub(super) fn is_pointwise(&self) -> bool {
        let is_same = |axis: usize| {
            let Window { stride, before, .. } = self.windows[axis];
            (stride, before, self.x.pixels[axis].extent) == (1, 0, self.y.pixels[axis].extent)
        };
        self.groups == 1 && self.taps() == 1 && (0..3).all(is_same)
    }

    /// The same sums with each row of taps as one long pixel, if that lies in one piece. The few channels of patches then
    /// fill a k-tile.
    pub(super) fn folded(mut self) -> Option<Self> {
        let (channels, taps, window) =
            (self.x.channels.extent, self.w.pixels[0].extent, self.windows[0]);
        let is_one_piece = |it: &Tensor| it.channels.stride == 1 && it.pixels[0].stride == channels;
        let filters = [Some(self.w), self.c.filter(|_| self.pass == Pass::WeightGradient)];
        // Windows that overlap are not copied, which would write a part of their matrix.
        let is_aligned = self.x.is_aligned(&self.x.pixels[1..], self.x.vector())
            && [taps, window.stride]
                .iter()
                .all(|it| (it * channels).is_multiple_of(self.x.vector()));
        let can_fold = self.pass != Pass::DataGradient
            && (self.groups, window.dilation) == (1, 1)
            && taps > 1
            && self.is_unpadded(0)
            && is_one_piece(&self.x)
            && filters.iter().flatten().all(is_one_piece)
            && (is_aligned || window.stride >= taps);
        can_fold.then_some(())?;
        self.x.channels.extent = taps * channels;
        (self.x.pixels[0], self.windows[0]) =
            (Dim::new(self.y.pixels[0].extent, window.stride * channels), Window::UNIT);
        self.for_filters(|it| (it.channels.extent, it.pixels[0]) = (taps * channels, Dim::UNIT));

        // A stride that TMA cannot take becomes an axis of its own, on which the filter has one tap.
        let Window { stride, dilation, .. } = self.windows[1];
        if self.rank == 2
            && stride > MOST_STRIDE
            && stride >= self.w.pixels[1].extent
            && self.is_unpadded(1)
        {
            let (pitch, positions) = (self.x.pixels[1].stride, self.y.pixels[1].extent);
            self.x.pixels[1] = Dim::new(self.w.pixels[1].extent, dilation * pitch);
            (self.x.pixels[2], self.windows[1], self.rank) =
                (Dim::new(positions, stride * pitch), Window::UNIT, 3);
            self.y.pixels.swap(1, 2);
            self.c
                .iter_mut()
                .filter(|_| self.pass == Pass::Forward)
                .for_each(|c| c.pixels.swap(1, 2));
        }
        Some(self)
    }

    /// Changes the filter, and the C of its gradient.
    fn for_filters(&mut self, mut change: impl FnMut(&mut Tensor)) {
        change(&mut self.w);
        self.c.iter_mut().filter(|_| self.pass == Pass::WeightGradient).for_each(change);
    }

    /// Whether all windows lie inside x along this `axis`.
    fn is_unpadded(&self, axis: usize) -> bool {
        let (Window { stride, dilation, before }, [x, w, y]) =
            (self.windows[axis], [self.x, self.w, self.y].map(|it| it.pixels[axis].extent));
        before == 0 && (y - 1) * stride + (w - 1) * dilation < x
    }

    /// The shape, with nothing left of its addresses but their alignment.
    pub(super) fn anywhere(self) -> Self {
        let [x, w, y] = [self.x, self.w, self.y].map(Tensor::anywhere);
        Self { x, w, y, c: self.c.map(Tensor::anywhere), ..self }
    }
}
