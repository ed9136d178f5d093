//! Tests of Falchion's plans and of its library of operations. They are all in `tests`.
