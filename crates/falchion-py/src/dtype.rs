//! The element types that Python's arrays and the catalogue have in common.

use std::fmt;
use std::sync::LazyLock;

use dlpark::ffi::{DLDataType, DLDataTypeCode};
use falchion::numbers::ElementType;
use pyo3::PyResult;
use pyo3::exceptions::PyTypeError;

/// An element type, with its name in PyTorch and NumPy and its code in DLPack.
#[derive(Clone, Copy, PartialEq)]
pub struct Dtype {
    pub element: ElementType,
    pub name: &'static str,
    code: DLDataTypeCode,
}

/// The dtypes that some kernel reads or writes.
static ALL: LazyLock<Vec<Dtype>> = LazyLock::new(|| {
    let is_used = |element: &ElementType| {
        let mut kernels = falchion::kernels::catalogue().map(|kernel| kernel.description());
        kernels.any(|kernel| kernel.inputs.contains(element) || kernel.output == *element)
    };
    ElementType::ALL.iter().copied().filter(is_used).filter_map(Dtype::new).collect()
});

impl Dtype {
    /// The type of wide indices, which is no element of a product. Only its size counts.
    pub const INT64: Self =
        Self { element: ElementType::F64, name: "int64", code: DLDataTypeCode::INT };

    fn new(element: ElementType) -> Option<Self> {
        let code = DLDataTypeCode(element.dlpack_code()?);
        Some(Self { element, name: element.numpy_name()?, code })
    }

    /// The dtype of an `element` that arrays have.
    pub fn of(element: ElementType) -> Self {
        Self::new(element).expect("DLPack and NumPy name this type")
    }

    /// The `given` dtype of an array, which may be `int64` if it `has_indices`.
    pub fn from_dlpack(given: DLDataType, has_indices: bool) -> Option<Self> {
        let scalar = |dtype: &Self| DLDataType::scalar(dtype.code, dtype.element.bits() as u8);
        ALL.iter()
            .copied()
            .chain(has_indices.then_some(Self::INT64))
            .find(|dtype| scalar(dtype) == given)
    }

    pub fn named(name: &str) -> Option<Self> {
        ALL.iter().copied().find(|dtype| dtype.name == name)
    }

    /// Says that an `argument` has or is a dtype that no kernel takes.
    pub fn refuse<T>(argument: &str, dtype: impl fmt::Display) -> PyResult<T> {
        let names = Vec::from_iter(ALL.iter().map(|dtype| dtype.name)).join(", ");
        Err(PyTypeError::new_err(format!("{argument} is {dtype}, but Falchion has only {names}")))
    }

    pub fn bytes(self) -> usize {
        self.element.unit_bytes()
    }

    /// The dtype of the product of these inputs, unless the caller names another. As in PyTorch, neither
    /// input is promoted to the other's type. Only 8-bit siblings may be mixed.
    pub fn of_product(a: Self, b: Self, is_scaled: bool) -> Option<Self> {
        let is_narrow = a.element.bits() == 8;
        let output = if is_narrow && is_scaled {
            Some(ElementType::F32)
        } else {
            a.element.default_output()
        };
        let may_mix = is_narrow && a.element.sibling() == Some(b.element);
        (a == b || may_mix).then(|| output.and_then(Self::new).unwrap_or(a))
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
