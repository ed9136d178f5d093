//! row_argmax
