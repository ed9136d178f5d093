//! Making a draw's operands, running it, and working out what it should give.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result};
use falchion::gemm::{GemmKernel, GroupShape, Math, Problem};
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion::numbers::{Float, Stored};
use falchion::{Buffer, GroupSizes, Handle, Stream};

use super::stack::Stack;
use super::{Groups, GroupsDraw};
use crate::random::dice::Dice;

type Kernel = &'static GemmKernel;

impl GroupsDraw {
    pub(super) fn check_as<A: Float + Stored, D: Float + Stored>(
        &self,
        stream: &Stream,
    ) -> Result<Kernel> {
        let dice = &mut Dice::new(self.seed, 0);
        let any_orders = [(); 2].map(|()| dice.pick(&[RowMajor, ColumnMajor]));
        let orders =
            self.kernel.description().layouts.filter(|_| self.suits_kernel).unwrap_or(any_orders);
        // Groups of any shapes are not repacked, and the kernels for unaligned inputs keep their type.
        let needs_alignment = self.groups == Groups::Shapes && A::ELEMENT != D::ELEMENT;
        let is_aligned = self.suits_kernel || needs_alignment || dice.chance(50);
        let placings = [orders[0], orders[1], RowMajor].map(|order| (order, is_aligned));
        match self.groups {
            Groups::Shapes => self.check_shapes::<A, D>(placings, dice, stream),
            _ => self.check_consecutive::<A, D>(placings, dice, stream),
        }
    }

    fn check_consecutive<A: Float + Stored, D: Float + Stored>(
        &self,
        placings: [(Matrix, bool); 3],
        dice: &mut Dice,
        stream: &Stream,
    ) -> Result<Kernel> {
        let Self { groups, count, size: [m, n, k], has_indices, .. } = *self;
        let [a_rows, d_rows] = has_indices.map(|has| if has { dice.within(1..=2 * m) } else { m });
        let gather =
            has_indices[0].then(|| Vec::from_iter((0..m).map(|_| dice.within(0..=a_rows) as u32)));
        let scatter = has_indices[1].then(|| match dice.chance(50) {
            true => Vec::from_iter(dice.shuffled(m.max(d_rows) + 2).into_iter().take(m)),
            false => Vec::from_iter((0..m).map(|_| dice.within(0..=d_rows) as u32)),
        });
        let is_along_k = matches!(groups, Groups::Terms { .. });
        let [of_b, of_d] = if is_along_k { [1, count] } else { [count, 1] };
        let a = Stack::<A>::new((1, [a_rows, k]), placings[0], dice, stream)?;
        let b = Stack::<A>::new((of_b, [k, n]), placings[1], dice, stream)?;
        let mut d = Stack::<D>::new((of_d, [d_rows, n]), placings[2], dice, stream)?;
        let (words, mut spans) = self.sizes(if is_along_k { k } else { m }, dice);

        let upload = |it: &Option<Vec<u32>>| {
            it.as_ref().map(|it| Buffer::from_slice(stream, it)).transpose()
        };
        let (words, of_a_rows, of_d_rows) =
            (Buffer::from_slice(stream, &words)?, upload(&gather)?, upload(&scatter)?);
        let sizes = |are_ends| {
            if are_ends { GroupSizes::ends(words.as_slice().cast()) } else { (&words).into() }
        };
        let (d_stride, mut problem) = (d.stride, Problem::new(a.view()?, b.view()?, d.view_mut()?));
        problem = match groups {
            Groups::Rows { are_ends, has_rest: true } => {
                problem.grouped(sizes(are_ends).with_rest(), b.stride)
            }
            Groups::Rows { are_ends, .. } => problem.grouped(sizes(are_ends), b.stride),
            Groups::Terms { are_ends } => problem.grouped_k(sizes(are_ends), d_stride),
            _ => problem,
        };
        if let Some(indices) = &of_a_rows {
            problem = problem.gather(indices.as_slice());
        }
        if let Some(indices) = &of_d_rows {
            problem = problem.scatter(indices.as_slice());
        }
        let kernel = self.run(problem, stream)?;

        if matches!(groups, Groups::Rows { has_rest: true, .. }) {
            spans.push(spans[count - 1].end..m);
        }
        let indexed = |indices: &Option<Vec<u32>>, row: usize| {
            indices.as_ref().map_or(row, |it| it[row] as usize)
        };
        let counted = if is_along_k { m } else { spans.last().map_or(0, |span| span.end) };
        let writers =
            HashMap::<_, _>::from_iter((0..counted).map(|row| (indexed(&scatter, row), row)));
        for (group, span) in spans.into_iter().enumerate() {
            let (rows, terms, [of_b, of_d]) = match is_along_k {
                true => (0..m, span, [0, group]),
                false => (span, 0..if group < count { k } else { 0 }, [group, 0]),
            };
            for (from, to) in rows
                .filter(|&row| writers[&indexed(&scatter, row)] == row)
                .map(|row| (indexed(&gather, row), indexed(&scatter, row)))
                .filter(|it| it.1 < d_rows)
            {
                let of_a = |term| if from < a_rows { a.get([0, from, term]) } else { 0.0 };
                for column in 0..n {
                    let sum =
                        terms.clone().map(|term| of_a(term) * b.get([of_b, term, column])).sum();
                    self.expect(&mut d, [of_d, to, column], sum);
                }
            }
        }
        d.verify(stream).with_context(|| format!("on {}", kernel.description().name))?;
        Ok(kernel)
    }

    /// The sizes or the ends of groups that cut about so many places, and what each group comes to.
    fn sizes(&self, len: usize, dice: &mut Dice) -> (Vec<u32>, Vec<Range<usize>>) {
        let are_ends = matches!(
            self.groups,
            Groups::Rows { are_ends: true, .. } | Groups::Terms { are_ends: true }
        );
        let (mut end, most) = (0, 5 * len / (2 * self.count) + 1);
        let group = |_| {
            let (start, any) = (end, dice.within(1..=most));
            let size = if self.groups == Groups::None {
                len
            } else {
                dice.pick(&[0, 1, any, any, any, any.next_multiple_of(64)])
            };
            end = len.min(start + size);
            let word = match (are_ends, size) {
                (false, _) => size as u32,
                (true, 0) => dice.pick(&[start as u32, start as u32 / 2, u32::MAX]),
                (true, _) => (start + size) as u32,
            };
            (word, start..end)
        };
        (0..self.count).map(group).unzip()
    }

    fn check_shapes<A: Float + Stored, D: Float + Stored>(
        &self,
        placings: [(Matrix, bool); 3],
        dice: &mut Dice,
        stream: &Stream,
    ) -> Result<Kernel> {
        let is_aligned = placings[0].1;
        let rounded = |side: usize| side.next_multiple_of(if is_aligned { 8 } else { 1 });
        let (mut a, mut b, mut d, mut shapes) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for group in 0..self.count {
            let size @ [m, n, k] = self
                .size
                .map(|most| rounded(dice.maybe(90, |dice| dice.within(1..=most)).unwrap_or(0)));
            a.push(Stack::<A>::new((1, [m, k]), placings[0], dice, stream)?);
            b.push(Stack::<A>::new((1, [k, n]), placings[1], dice, stream)?);
            d.push(Stack::<D>::new((1, [m, n]), placings[2], dice, stream)?);
            let lds = [a[group].ld, b[group].ld, d[group].ld, d[group].ld];
            shapes.push(GroupShape::new(size.map(|it| it as u32), lds.map(|it| it as u32)));
        }
        let ([m, n, k], shapes) = (self.size.map(rounded), Buffer::from_slice(stream, &shapes)?);
        let of_a = Stack::pointers(&a, ([m, k], is_aligned), stream)?;
        let of_b = Stack::pointers(&b, ([k, n], is_aligned), stream)?;
        let of_d = Stack::pointers(&d, ([m, n], is_aligned), stream)?;
        // SAFETY: each group's matrices have its shape, in buffers of their own that outlive the check.
        let problem = unsafe {
            Problem::from_raw([of_a.1, of_b.1], None, of_d.1, self.count)
                .with_shapes(shapes.as_slice())
        };
        let kernel = self.run(problem, stream)?;

        for (group, (a, (b, d))) in a.iter().zip(b.iter().zip(&mut d)).enumerate() {
            let ([m, k], n) = (a.extent, b.extent[1]);
            for (row, column) in (0..m * n).map(|at| (at / n, at % n)) {
                self.expect(
                    d,
                    [0, row, column],
                    (0..k).map(|term| a.get([0, row, term]) * b.get([0, term, column])).sum(),
                );
            }
            d.verify(stream)
                .with_context(|| format!("on {}, in group {group}", kernel.description().name))?;
        }
        Ok(kernel)
    }

    fn run(&self, problem: Problem<'_>, stream: &Stream) -> Result<Kernel> {
        // Only the standard math has kernels for all orders, which some groups depend on.
        let needs_order = matches!(self.groups, Groups::Shapes | Groups::Terms { .. });
        let is_standard = needs_order && !self.suits_kernel;
        let math = if is_standard { Math::Standard } else { self.kernel.description().math };
        let problem = problem.alpha(2).beta(-i32::from(self.adds_d)).math(math);
        let (kernel, split) = match self.suits_kernel {
            true => (self.kernel, self.split),
            false => Handle::new(stream.device())?
                .choose(&problem)
                .map(|(kernel, plan)| (kernel, plan.split()))?,
        };
        kernel
            .run(problem.split(split), stream)
            .with_context(|| format!("on {}", kernel.description().name))?;
        Ok(kernel)
    }

    fn expect<D: Float + Stored>(&self, d: &mut Stack<D>, at: [usize; 3], sum: f32) {
        d.expect(at, 2.0 * sum - if self.adds_d { d.get(at) } else { 0.0 });
    }
}
