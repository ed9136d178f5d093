//! The options that calls and planned calls both have.

/// The methods of a builder for D of `T`, whose field `problem` borrows for `'a`.
macro_rules! shared_options {
    () => {
        /// Scales the product. The default is 1.
        pub fn alpha(self, alpha: impl Into<$crate::gemm::Scalar<'a>>) -> Self {
            Self { problem: self.problem.alpha(alpha), ..self }
        }

        /// Scales C. The default is 1 if [`c`](Self::c) is given, and otherwise 0.
        pub fn beta(self, beta: impl Into<$crate::gemm::Scalar<'a>>) -> Self {
            Self { problem: self.problem.beta(beta), ..self }
        }

        /// Adds a matrix to the product. Without it, C is what D holds before.
        pub fn c(self, c: $crate::MatrixView<'a, T>) -> Self {
            Self { problem: self.problem.c(c), ..self }
        }

        /// Adds an entry of `bias` to each column.
        ///
        /// With this, scales of rows or columns, an activation or a clamp, D = clamp(activation(α·scales·A·B + bias + β·C)),
        /// computed in `f32` and rounded once.
        pub fn bias(self, bias: impl Into<$crate::fusion::Vector<'a, T>>) -> Self
        where
            T: $crate::numbers::Element,
        {
            Self { problem: self.problem.bias(bias), ..self }
        }

        /// Scales each row of the product by its entry in `scales`, or all of them if there is one.
        pub fn row_scales(self, scales: impl Into<$crate::fusion::Vector<'a, f32>>) -> Self {
            Self { problem: self.problem.row_scales(scales), ..self }
        }

        /// Scales each column of the product by its entry in `scales`, or all of them if there is one.
        pub fn column_scales(self, scales: impl Into<$crate::fusion::Vector<'a, f32>>) -> Self {
            Self { problem: self.problem.column_scales(scales), ..self }
        }

        /// Scales each 1×128 block of A and each 128×128 block of B, as
        /// [`Problem::block_scales`](crate::gemm::Problem::block_scales) says. It needs the feature `block-fp8`.
        pub fn block_scales(
            self,
            a: impl Into<$crate::fusion::Matrix<'a, f32>>,
            b: impl Into<$crate::fusion::Matrix<'a, f32>>,
        ) -> Self {
            Self { problem: self.problem.block_scales(a, b), ..self }
        }

        /// Applies `activation` to each element, after C is added.
        pub fn activation(self, activation: $crate::Activation) -> Self {
            Self { problem: self.problem.activation(activation), ..self }
        }

        /// Limits each result to this range, last of all. A NaN stays one.
        pub fn clamp(self, least: f32, most: f32) -> Self {
            Self { problem: self.problem.clamp(least, most), ..self }
        }
    };
}

pub(crate) use shared_options;
