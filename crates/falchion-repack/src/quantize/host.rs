//! Checking and launching a quantisation.

use falchion_arch::Kernel;
use falchion_arch::constant::Constant;
use falchion_core::{ElementType, FastDivmod, Stored, e4m3};
use falchion_runtime::{Device, Error, MatrixView, MatrixViewMut, Result, Slice, Stream};

use super::{BLOCK, DEPTH, HAS_VECTORS, LANES, Params, QUANTIZE, RUN, SOURCE, THREADS};

/// The limit on the rows, on the columns and on the blocks of all rows.
const MAX_EXTENT: usize = 1 << 30;

/// Rounds a matrix of `f16`, `bf16` or `f32` to `e4m3`, with a scale for each 1×128 block. It needs Hopper.
///
/// A block's scale s is max(its largest magnitude, 10⁻⁴) / 448, and a code is x·(1/s), rounded to nearest. The last
/// block of a row may be short. Each of the three matrices may have either order.
///
/// ```
/// # use falchion_core::{Float, e4m3};
/// # use falchion_runtime::{Device, DeviceMatrix};
/// # let stream = Device::emulator().new_stream()?;
/// let x = DeviceMatrix::from_slice(&stream, 1, 2, &[-896.0f32, 3.0])?;
/// let mut codes = DeviceMatrix::<e4m3>::zeros(&stream, 1, 2)?;
/// let mut scales = DeviceMatrix::zeros(&stream, 1, 1)?;
/// falchion_repack::Quantize::new(x.view(), codes.view_mut(), scales.view_mut()).run(&stream)?;
/// assert_eq!(codes.to_vec(&stream)?, [-448.0, 1.5].map(e4m3::from_f32));
/// assert_eq!(scales.to_vec(&stream)?, [2.0]);
/// # Ok::<(), falchion_runtime::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is computed until `run`"]
pub struct Quantize<'a> {
    raw: RawQuantize,
    source: Slice<'a, u8>,
    codes: MatrixViewMut<'a, e4m3>,
    scales: MatrixViewMut<'a, f32>,
}

/// A [`Quantize`] of memory that nothing vouches for.
#[derive(Clone, Copy, Debug)]
pub struct RawQuantize {
    /// The type of the source.
    pub element: ElementType,
    /// The source's rows and columns.
    pub extent: [usize; 2],
    /// The addresses of the source, the codes and the scales, each with its row and column strides.
    pub matrices: [(usize, [usize; 2]); 3],
    /// Whether each scale is rounded up to a power of two.
    pub has_powers_of_two: bool,
}

impl<'a> Quantize<'a> {
    /// The quantisation of `x` into `codes` of its shape, and `scales` with a column for each 128 of those.
    pub fn new<T: Stored>(
        x: MatrixView<'a, T>,
        codes: MatrixViewMut<'a, e4m3>,
        scales: MatrixViewMut<'a, f32>,
    ) -> Self {
        let matrices = [place(x), place(codes.view()), place(scales.view())];
        let raw = RawQuantize {
            element: T::ELEMENT,
            extent: shape(x),
            matrices,
            has_powers_of_two: false,
        };
        Self { raw, source: x.bytes(), codes, scales }
    }

    /// Rounds each scale up to a power of two, as `ue8m0` holds it.
    pub fn powers_of_two(mut self) -> Self {
        self.raw.has_powers_of_two = true;
        self
    }

    /// Checks the shapes and queues the kernel on `stream`, without waiting.
    pub fn run(mut self, stream: &Stream) -> Result<()> {
        let extent @ [rows, columns] = self.raw.extent;
        let shapes = [
            ("codes", shape(self.codes.view()), extent),
            ("scales", shape(self.scales.view()), [rows, columns.div_ceil(BLOCK as usize)]),
        ];
        if let Some((name, has, needs)) = shapes.into_iter().find(|(_, has, needs)| has != needs) {
            let cause = format!(
                "the {name} have shape {has:?}, but those of a {extent:?} matrix need {needs:?}"
            );
            return Err(Error::InvalidView(cause));
        }
        self.source.device_ptr(stream)?;
        self.codes.device_ptr_mut(stream)?;
        self.scales.device_ptr_mut(stream)?;
        // SAFETY: the matrices are borrowed, have these shapes, and were just claimed for the stream.
        unsafe { self.raw.run(stream) }
    }
}

impl RawQuantize {
    /// Says why the quantisation cannot run on `device`, if it cannot.
    pub fn check(&self, device: &Device) -> Result<()> {
        let (extent @ [rows, columns], element) = (self.extent, self.element);
        let blocks = rows.saturating_mul(columns.div_ceil(BLOCK as usize));
        if !SOURCE::VALUES.contains(&element) {
            return Err(Error::InvalidView(format!(
                "only f16, bf16 and f32 can be quantised, not {element}"
            )));
        }
        if rows.max(columns).max(blocks) > MAX_EXTENT {
            let rule =
                format!("the limit is {MAX_EXTENT} for its rows, its columns and its scales");
            return Err(Error::InvalidView(format!(
                "a {extent:?} matrix is too large to quantise: {rule}"
            )));
        }
        QUANTIZE.check(device)
    }

    /// Has the driver compile the kernel for `device` now, instead of on its first use.
    pub fn load(element: ElementType, device: &Device) -> Result<()> {
        device.load([kernel(element, true)?.raw(), kernel(element, false)?.raw()])
    }

    /// Checks the quantisation and queues it on `stream`.
    ///
    /// # Safety
    /// Each element of the three matrices must be aligned memory of the stream's device. The codes and the scales may
    /// overlap nothing, and nothing else may use them or write the source meanwhile.
    pub unsafe fn run(&self, stream: &Stream) -> Result<()> {
        self.check(stream.device())?;
        let [rows, columns] = self.extent.map(|side| side as u32);
        if rows == 0 || columns == 0 {
            return Ok(());
        }
        let is_whole = |matrix: usize, bytes: usize| {
            let (start, [down, across]) = self.matrices[matrix];
            across == 1 && (start | (down * bytes)).is_multiple_of((RUN as usize * bytes).min(16))
        };
        let has_vectors =
            columns.is_multiple_of(RUN) && is_whole(0, self.element.unit_bytes()) && is_whole(1, 1);
        let params = Params {
            starts: self.matrices.map(|matrix| matrix.0),
            strides: self.matrices.map(|matrix| matrix.1),
            rows,
            columns,
            blocks_per_row: FastDivmod::new(columns.div_ceil(BLOCK)),
            has_powers_of_two: self.has_powers_of_two,
        };
        let grid = [(rows * columns.div_ceil(BLOCK)).div_ceil(DEPTH * THREADS / LANES), 1, 1];
        // SAFETY: the caller vouches for the memory, and the kernel waits for the previous one.
        unsafe { kernel(self.element, has_vectors)?.launch_dependent(stream, grid, &params) }
    }
}

fn kernel(element: ElementType, has_vectors: bool) -> Result<Kernel<Params>> {
    QUANTIZE.with(SOURCE, element)?.with(HAS_VECTORS, has_vectors)
}

fn shape<T: Stored>(view: MatrixView<'_, T>) -> [usize; 2] {
    [view.rows(), view.columns()]
}

fn place<T: Stored>(view: MatrixView<'_, T>) -> (usize, [usize; 2]) {
    (view.address() as usize, [view.row_stride(), view.column_stride()])
}
