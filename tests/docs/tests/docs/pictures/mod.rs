//! The pictures of `docs/layouts.md`, drawn from the layouts themselves.

mod svg;

use std::{env, fs};

use falchion::arch::mma::F16F32M16N8K16;
use falchion::warp::{TensorOp, TiledMma};
use falchion_layout::{
    BANKS, ColumnMajor, Layout, MatrixCoord, NamedLayout, RowMajor, RowMajorInterleaved, Swizzle,
    SwizzledLayout, bank, layout,
};
use falchion_test_docs::repository;

use self::svg::{Cell, Panel, picture};

/// Offsets, with a colour for each eight that are neighbours in memory.
fn named() -> String {
    const EXTENT: MatrixCoord = MatrixCoord::new(4, 8);
    fn panel(title: &str, layout: impl NamedLayout<Coord = MatrixCoord>) -> Panel {
        Panel::new(title, EXTENT, |at| Cell::new(layout.offset(at), layout.offset(at) / 8))
    }
    picture(&[
        panel("RowMajor", RowMajor::packed(EXTENT)),
        panel("ColumnMajor", ColumnMajor::packed(EXTENT)),
        panel("RowMajorInterleaved<2>", RowMajorInterleaved::<2>::packed(EXTENT)),
    ])
}

/// A nested layout and its division, with a colour for each tile.
fn division() -> String {
    let whole = layout!((4, (2, 4)) : (2, (1, 8)));
    let divided = whole.zipped_divide(&[layout!(2 : 1), layout!(4 : 1)]).unwrap();
    let inverse = divided.right_inverse().unwrap();
    let (tile, tiles) = (divided.mode(0), divided.mode(1));
    let cell = |offset| Cell::new(offset, inverse.at(offset) / tile.size());
    let title = |part, layout| format!("{part} {layout}");
    picture(&[
        Panel::new(title("A =", whole), extent(&whole), |at| cell(value(&whole, at))),
        Panel::new(
            format!("across: {tile}\ndown: {tiles}"),
            MatrixCoord::new(tiles.size() as u32, tile.size() as u32),
            |at| cell(value(&divided, MatrixCoord::new(at.column, at.row))),
        ),
    ])
}

/// The banks of each 16 bytes of a tile whose rows have 128, without and with a swizzle.
fn swizzle() -> String {
    const BANKS_OF_A_CELL: u32 = BANKS / 8;
    let bytes = layout!((8, 8) : (128, 16));
    let panel = |title: String, swizzle: Swizzle| {
        Panel::new(title, extent(&bytes), |at| {
            let first = bank(swizzle.apply(value(&bytes, at)));
            let banks = format!("{first}–{}", first + BANKS_OF_A_CELL - 1);
            Cell::new(banks, (first / BANKS_OF_A_CELL).into())
        })
    };
    let swizzle = Swizzle::new(3, 4, 3);
    picture(&[
        panel(bytes.to_string(), Swizzle::new(0, 0, 0)),
        panel(SwizzledLayout::new(swizzle, bytes).to_string(), swizzle),
    ])
}

/// The lane and the value that hold each accumulator of an instruction, with a colour for each lane of four.
fn atom() -> String {
    type Atom = TensorOp<F16F32M16N8K16, 1, 1>;
    let (holders, lanes) = (Atom::ACCUMULATOR.right_inverse().unwrap(), u64::from(Atom::THREADS));
    picture(&[Panel::new(Atom::ACCUMULATOR.to_string(), Atom::EXTENT, |at| {
        let holder = holders.at((at.row + at.column * Atom::EXTENT.row).into());
        let (lane, value) = (holder % lanes, holder / lanes);
        Cell::new(format!("T{lane} V{value}"), lane % 4)
    })])
}

/// The sizes of a layout's two parts.
fn extent(layout: &Layout) -> MatrixCoord {
    MatrixCoord::new(layout.mode(0).size() as u32, layout.mode(1).size() as u32)
}

fn value(layout: &Layout, at: MatrixCoord) -> u64 {
    layout.mode(0).at(at.row.into()) + layout.mode(1).at(at.column.into())
}

#[test]
fn the_committed_pictures_are_current() {
    let pictures =
        [("named", named()), ("division", division()), ("swizzle", swizzle()), ("atom", atom())];
    for (name, drawn) in pictures {
        let file = repository(format!("docs/pictures/{name}.svg"));
        if env::var_os("FALCHION_REDRAW").is_some() {
            fs::write(&file, &drawn).unwrap();
        }
        assert!(
            fs::read_to_string(&file).is_ok_and(|committed| committed == drawn),
            "{} is stale: run this test with FALCHION_REDRAW=1",
            file.display()
        );
    }
}
