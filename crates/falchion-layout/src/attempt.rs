//! The `?` operator for `const fn`s.

/// The value inside `Ok`; an `Err` is returned from the enclosing function.
macro_rules! attempt {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
}

pub(crate) use attempt;
