//! A layout's offsets, arranged in rows and columns for drawing.

use crate::numbers::Numbers;

/// Every offset of a layout inside an extent that is not empty.
pub struct Grid {
    /// The layout, with its extent and strides.
    pub title: String,
    pub axes: Vec<String>,
    pub extent: Vec<usize>,
    pub capacity: u64,
    /// Last coordinate fastest.
    pub offsets: Vec<u64>,
    /// The element size, if the layout has one.
    pub element_bits: Option<u32>,
    /// Whether the first of two axes runs across the page. Otherwise the last axis does.
    pub first_axis_across: bool,
}

impl Grid {
    pub fn rows(&self) -> usize {
        self.offsets.len() / self.columns()
    }

    pub fn columns(&self) -> usize {
        self.extent[self.axis_across()]
    }

    pub fn offset(&self, row: usize, column: usize) -> u64 {
        if self.first_axis_across {
            self.offsets[column * self.rows() + row]
        } else {
            self.offsets[row * self.columns() + column]
        }
    }

    /// The coordinates that the cells of `row` share.
    pub fn row_label(&self, row: usize) -> String {
        let mut coord = Vec::new();
        let mut rest = row;
        for axis in self.axes_down().rev() {
            coord.insert(0, rest % self.extent[axis]);
            rest /= self.extent[axis];
        }
        Numbers(coord).to_string()
    }

    /// The characters in the longest row label.
    pub fn label_width(&self) -> usize {
        self.row_label(self.rows() - 1).len()
    }

    /// The characters in the longest offset or column number.
    pub fn cell_width(&self) -> usize {
        self.offsets.iter().copied().fold(self.columns() as u64 - 1, u64::max).to_string().len()
    }

    /// The title and the capacity.
    pub fn heading(&self) -> String {
        format!("{}, capacity {}", self.title, self.capacity)
    }

    /// Which axis runs which way.
    pub fn orientation(&self) -> String {
        let across = &self.axes[self.axis_across()];
        let down: Vec<_> = self.axes_down().map(|axis| self.axes[axis].as_str()).collect();
        if down.is_empty() {
            format!("across: {across}")
        } else {
            format!("down: {}; across: {across}", down.join(","))
        }
    }

    fn axis_across(&self) -> usize {
        if self.first_axis_across { 0 } else { self.extent.len() - 1 }
    }

    fn axes_down(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.extent.len()).filter(|&axis| axis != self.axis_across())
    }
}
