//! cuBLASLt's functions, and owners of its objects.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::ptr;
use std::sync::OnceLock;

use cudarc::cublaslt::sys::{
    cublasComputeType_t as Compute, cublasLtHandle_t as Handle, cublasLtMatmulAlgo_t as Algorithm,
    cublasLtMatmulDesc_t as Operation, cublasLtMatmulHeuristicResult_t as Heuristic,
    cublasLtMatmulPreference_t as Preference, cublasLtMatrixLayout_t as Layout,
    cudaDataType_t as Type,
};
use cudarc::driver::sys::cuDriverGetVersion;
use libloading::Library;

use super::report;
use crate::cublas_search::{self, Unusable, loader_message};
use crate::error::{Error, Result};

/// A `cublasStatus_t`. It is no enum, since a newer library may have more values.
#[derive(Clone, Copy, PartialEq)]
#[must_use]
#[repr(transparent)]
pub struct Status(u32);

impl Status {
    const SUCCESS: Self = Self(0);
    const INVALID_VALUE: Self = Self(7);
    const NOT_SUPPORTED: Self = Self(15);

    /// An error unless `action` succeeded.
    pub fn check(self, action: &str) -> Result<()> {
        match self {
            Self::SUCCESS => Ok(()),
            _ => Err(Error::Cuda(format!("cuBLASLt failed to {action}: {}", self.name()))),
        }
    }

    /// Checks the status as [`check`](Self::check) does, but a refusal means that the library lacks
    /// `feature`.
    pub fn check_support(self, feature: &str) -> Result<()> {
        match self {
            Self::INVALID_VALUE | Self::NOT_SUPPORTED => {
                Err(Error::CublasLacks(format!("{feature} ({})", self.name())))
            }
            _ => self.check(&format!("provide the {feature}")),
        }
    }

    fn name(self) -> String {
        let name = match self.0 {
            1 => "NOT_INITIALIZED",
            3 => "ALLOC_FAILED",
            7 => "INVALID_VALUE",
            8 => "ARCH_MISMATCH",
            11 => "MAPPING_ERROR",
            13 => "EXECUTION_FAILED",
            14 => "INTERNAL_ERROR",
            15 => "NOT_SUPPORTED",
            other => return format!("status {other}"),
        };
        format!("CUBLAS_STATUS_{name}")
    }
}

macro_rules! api {
    ($($field:ident = $symbol:ident($($argument:ty),*);)*) => {
        /// The loaded library. Its functions have the same types in CUDA 12 and 13.
        pub struct Api {
            /// Such as 130100.
            pub version: usize,
            $(pub $field: unsafe extern "C" fn($($argument),*) -> Status,)*
            _library: Library,
        }

        impl Api {
            fn bind((library, version): (Library, usize)) -> Result<Self, Unusable> {
                let missing = |error| Unusable(vec![loader_message(error)]);
                // SAFETY: these are the functions' types, and the library stays loaded with them.
                unsafe {
                    Ok(Self {
                        version,
                        $($field: *library.get(stringify!($symbol)).map_err(missing)?,)*
                        _library: library,
                    })
                }
            }
        }
    };
}

api! {
    create_handle = cublasLtCreate(*mut Handle);
    destroy_handle = cublasLtDestroy(Handle);
    create_operation = cublasLtMatmulDescCreate(*mut Operation, Compute, Type);
    set_operation = cublasLtMatmulDescSetAttribute(Operation, u32, *const c_void, usize);
    destroy_operation = cublasLtMatmulDescDestroy(Operation);
    create_layout = cublasLtMatrixLayoutCreate(*mut Layout, Type, u64, u64, i64);
    set_layout = cublasLtMatrixLayoutSetAttribute(Layout, u32, *const c_void, usize);
    destroy_layout = cublasLtMatrixLayoutDestroy(Layout);
    create_preference = cublasLtMatmulPreferenceCreate(*mut Preference);
    set_preference = cublasLtMatmulPreferenceSetAttribute(Preference, u32, *const c_void, usize);
    destroy_preference = cublasLtMatmulPreferenceDestroy(Preference);
    heuristic = cublasLtMatmulAlgoGetHeuristic(
        Handle, Operation, Layout, Layout, Layout, Layout, Preference, c_int, *mut Heuristic,
        *mut c_int
    );
    matmul = cublasLtMatmul(
        Handle, Operation, *const c_void, *const c_void, Layout, *const c_void, Layout,
        *const c_void, *const c_void, Layout, *mut c_void, Layout, *const Algorithm, *mut c_void,
        usize, *mut c_void
    );
}

impl Api {
    /// Loads the library on the first call. The driver must be there, as it is once a `Device` is open.
    pub fn get() -> Result<&'static Self> {
        static API: OnceLock<Result<Api, Unusable>> = OnceLock::new();
        let mut driver = 0;
        // SAFETY: it writes one local.
        unsafe { cuDriverGetVersion(&mut driver) }.result()?;
        let load =
            || cublas_search::find(Path::new(""), driver as usize / 1000).and_then(Self::bind);
        API.get_or_init(load).as_ref().map_err(|unusable| unusable.clone().into())
    }
}

/// A handle or a descriptor of cuBLASLt's, which is destroyed with this.
pub struct Object<T> {
    pub raw: *mut T,
    destroy: unsafe extern "C" fn(*mut T) -> Status,
}

impl<T> Object<T> {
    /// # Safety
    /// If `create` succeeds, it must have written an object that `destroy` takes.
    pub unsafe fn new(
        name: &str,
        create: impl FnOnce(*mut *mut T) -> Status,
        destroy: unsafe extern "C" fn(*mut T) -> Status,
    ) -> Result<Self> {
        let mut raw = ptr::null_mut();
        create(&mut raw).check(&format!("create {name}"))?;
        Ok(Self { raw, destroy })
    }

    /// Sets an attribute with `set`, the function for this kind of object.
    ///
    /// # Safety
    /// `V` must be the attribute's type.
    pub unsafe fn set<V>(
        &self,
        set: unsafe extern "C" fn(*mut T, u32, *const c_void, usize) -> Status,
        attribute: u32,
        value: V,
    ) -> Status {
        // SAFETY: the object is live, and the caller vouches for the value.
        unsafe { set(self.raw, attribute, (&raw const value).cast(), size_of::<V>()) }
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and is not used again.
        report(unsafe { (self.destroy)(self.raw) }.check("destroy one of its objects"));
    }
}
