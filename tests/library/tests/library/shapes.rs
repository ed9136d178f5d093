//! Groups that each have their own shape.

use falchion::gemm::{GroupShape, Problem, RawMatrix};
use falchion::layout::Matrix::{ColumnMajor, RowMajor};
use falchion::numbers::ElementType::F32;
use falchion::{Buffer, Error};

use crate::matrices::handle_and_stream;

/// A column times a row, whose leading dimensions say nothing of where their elements lie.
#[test]
fn vectors_keep_their_order() -> Result<(), Error> {
    let (handle, stream) = handle_and_stream();
    let values = Buffer::from_slice(&stream, &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0])?;
    let shapes = Buffer::from_slice(&stream, &[GroupShape::new([2, 2, 1], [3, 3, 2, 2])])?;
    let run = |orders: [_; 2], ld| {
        let d = Buffer::<f32>::zeros(&stream, 4)?;
        let result = RawMatrix::new(F32, d.as_slice().address() as _, [2, 2], RowMajor, 2);
        let unaligned = |extent, order| {
            RawMatrix::new(F32, (values.as_slice().address() + 4) as _, extent, order, ld)
        };
        let inputs = [unaligned([2, 1], orders[0]), unaligned([1, 2], orders[1])];
        // SAFETY: the buffers hold the group's matrices, and outlive the wait for D.
        let problem =
            unsafe { Problem::from_raw(inputs, None, result, 1).with_shapes(shapes.as_slice()) };
        let (kernel, _) = handle.choose(&problem)?;
        kernel.run(problem, &stream)?;
        Ok::<_, Error>(d.to_vec(&stream)?)
    };
    assert_eq!(run([ColumnMajor, RowMajor], 3)?, [4.0, 6.0, 6.0, 9.0]);
    assert_eq!(run([RowMajor, ColumnMajor], 3)?, [4.0, 10.0, 10.0, 25.0]);
    assert!(run([RowMajor, ColumnMajor], 1).unwrap_err().to_string().contains("above 1"));
    Ok(())
}
