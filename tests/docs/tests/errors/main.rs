//! Each program in `cases` makes one mistake, and the file beside it holds what rustc says.
//!
//! After changing a message, run this with `TRYBUILD=overwrite` and read the difference.

#[test]
fn each_mistake_gets_its_error() {
    trybuild::TestCases::new().compile_fail("tests/errors/cases/*.rs");
}
