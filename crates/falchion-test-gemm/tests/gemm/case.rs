//! The one harness: a case is data, and running it checks every element and all the memory around.

use falchion::gemm::Problem;
use falchion::layout::Matrix::{self, ColumnMajor, RowMajor};
use falchion::numbers::Float;
use falchion::runtime::EmulatorOptions;
use falchion::{Buffer, Error, Handle, MatrixView, MatrixViewMut, Stream};
use falchion_reference::fill;

/// Elements before and after each matrix, and what they and the padding of D hold.
const MARGIN: usize = 64;
const CANARY: f32 = -77.0;

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub size: [usize; 3],
    /// Of A, B, C and D.
    pub orders: [Matrix; 4],
    /// Leading dimensions are this many times 8 elements more than they need be.
    pub padding: usize,
    pub alpha: f32,
    pub beta: f32,
    pub c: Source,
    /// Small integers, which must come out exactly, or else normal values within the bound.
    pub is_exact: bool,
    /// Of the data and of the emulator's schedule.
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Aligned,
    /// One element past an aligned address, with an odd leading dimension.
    Misaligned,
    InPlace,
}

/// Where a matrix lies in its buffer.
#[derive(Clone, Copy)]
struct Place {
    extent: [usize; 2],
    order: Matrix,
    start: usize,
    ld: usize,
}

impl Case {
    pub const fn new(m: usize, n: usize, k: usize) -> Self {
        let (size, orders) = ([m, n, k], [RowMajor, ColumnMajor, RowMajor, RowMajor]);
        Self {
            size,
            orders,
            padding: 0,
            alpha: 1.0,
            beta: 0.0,
            c: Source::Aligned,
            is_exact: true,
            seed: 0,
        }
    }

    /// Runs the public call with its own choice of kernel.
    pub fn check<T: Float, U: Float>(self) {
        self.check_call::<T, U>(|a, b, c, d, stream| {
            let handle = Handle::new(stream.device())?;
            let call = handle.gemm(a, b, d).alpha(self.alpha).beta(self.beta);
            if let Some(c) = c { call.c(c) } else { call }.run(stream).map(drop)
        });
    }

    /// Runs one kernel.
    pub fn check_with<T: Float, U: Float>(
        self,
        run: impl FnOnce(Problem<'_, T, U>, &Stream) -> Result<(), Error>,
    ) {
        self.check_call(|a, b, c, d, stream| {
            let problem = Problem::new(a, b, d).alpha(self.alpha).beta(self.beta);
            run(if let Some(c) = c { problem.c(c) } else { problem }, stream)
        });
    }

    fn check_call<T: Float, U: Float>(
        self,
        run: impl FnOnce(
            MatrixView<'_, T>,
            MatrixView<'_, T>,
            Option<MatrixView<'_, U>>,
            MatrixViewMut<'_, U>,
            &Stream,
        ) -> Result<(), Error>,
    ) {
        // Few multiprocessors, so that small problems already give each block several tiles.
        let options = EmulatorOptions::default().seed(self.seed).multiprocessors(4);
        let stream = falchion_test_support::device_with(options).new_stream().unwrap();
        let ([m, n, k], is_in_place) = (self.size, self.c == Source::InPlace);
        let (at_a, at_b, at_d) = (self.place(0, m, k), self.place(1, k, n), self.place(3, m, n));
        let at_c = match (self.c, self.place(2, m, n)) {
            (Source::Aligned, place) => place,
            (Source::Misaligned, place) => {
                Place { start: place.start + 1, ld: place.ld + 1, ..place }
            }
            (Source::InPlace, _) => at_d,
        };
        // Whatever must not be read, or must be overwritten, is NaN.
        let a = at_a.upload::<T>(&stream, &self.values(m * k, 1, self.alpha != 0.0), f32::NAN);
        let b = at_b.upload::<T>(&stream, &self.values(k * n, 2, self.alpha != 0.0), f32::NAN);
        let c = at_c.upload::<U>(&stream, &self.values(m * n, 3, self.beta != 0.0), f32::NAN);
        let mut d = at_d.upload::<U>(
            &stream,
            &self.values(m * n, 3, self.beta != 0.0 && is_in_place),
            CANARY,
        );
        let (a, b, c) = (at_a.view(&a), at_b.view(&b), at_c.view(&c));

        run(a, b, (!is_in_place).then_some(c), at_d.view_mut(&mut d), &stream)
            .unwrap_or_else(|error| panic!("{self:?}: {error}"));

        let reference = falchion_reference::Gemm::new(a, b).alpha(self.alpha).add(self.beta, c);
        let reference = if self.is_exact { reference.exact() } else { reference };
        let verdict = reference.check(&stream, at_d.view(&d)).unwrap();
        assert!(verdict.passed(), "{self:?}: {verdict}");

        let mut outside = d.to_vec(&stream).unwrap();
        at_d.offsets().for_each(|offset| outside[offset] = U::from_f32(CANARY));
        let touched = outside.iter().position(|value| value.to_f32() != CANARY);
        assert_eq!(touched, None, "{self:?}: written outside D");
    }

    fn place(&self, operand: usize, rows: usize, columns: usize) -> Place {
        let order = self.orders[operand];
        let line = if order == RowMajor { columns } else { rows };
        Place {
            extent: [rows, columns],
            order,
            start: MARGIN,
            ld: line.next_multiple_of(8) + 8 * self.padding,
        }
    }

    fn values<T: Float>(&self, len: usize, operand: u64, is_read: bool) -> Vec<T> {
        match (is_read, self.is_exact) {
            (false, _) => vec![T::from_f32(f32::NAN); len],
            (true, true) => fill::integers(len, -3..=3, 4 * self.seed + operand),
            (true, false) => fill::normal(len, 4 * self.seed + operand),
        }
    }
}

impl Place {
    /// Row after row.
    fn offsets(self) -> impl Iterator<Item = usize> {
        let [down, across] = if self.order == RowMajor { [self.ld, 1] } else { [1, self.ld] };
        let row = move |row| {
            (0..self.extent[1]).map(move |column| self.start + row * down + column * across)
        };
        (0..self.extent[0]).flat_map(row)
    }

    fn upload<T: Float>(self, stream: &Stream, values: &[T], around: f32) -> Buffer<T> {
        let lines = self.extent[usize::from(self.order == ColumnMajor)];
        let mut memory = vec![T::from_f32(around); self.start + lines * self.ld + MARGIN];
        self.offsets().zip(values).for_each(|(offset, &value)| memory[offset] = value);
        Buffer::from_slice(stream, &memory).unwrap()
    }

    fn view<T: Float>(self, buffer: &Buffer<T>) -> MatrixView<'_, T> {
        let view =
            if self.order == RowMajor { MatrixView::row_major } else { MatrixView::column_major };
        let slice = buffer.as_slice().range(self.start..buffer.len()).unwrap();
        view(slice, self.extent[0], self.extent[1], self.ld).unwrap()
    }

    fn view_mut<T: Float>(self, buffer: &mut Buffer<T>) -> MatrixViewMut<'_, T> {
        let view = if self.order == RowMajor {
            MatrixViewMut::row_major
        } else {
            MatrixViewMut::column_major
        };
        let range = self.start..buffer.len();
        view(buffer.as_mut_slice().range(range).unwrap(), self.extent[0], self.extent[1], self.ld)
            .unwrap()
    }
}
