//! The one table of element types. All other lists of them, in every crate, derive from it.

/// Calls the macro in brackets with the given arguments, followed by a row for each element type.
///
/// | Column | Says |
/// |---|---|
/// | `Variant(type) = "name"` | The variant of `ElementType`, the Rust type, and the name that is printed and parsed |
/// | `N bits` | What an element takes in memory |
/// | `Float`, `Integer`, `Complex` | The exponent and fraction bits, the sign, or the type of the parts |
/// | `scalar` | The type of α and β when D has this type |
/// | `sibling` | The other type of this width that tensor cores add up in the same accumulators |
/// | `output` | The default type of D when A has this type. Types that no GEMM takes have none |
/// | `numpy`, `safetensors`, `dlpack` | The name in NumPy and PyTorch, the name in safetensors, and the DLPack type code |
#[doc(hidden)]
#[macro_export]
macro_rules! element_types {
    ([$($callback:tt)*] $($arguments:tt)*) => { $($callback)*! { $($arguments)*
        /// IEEE 754 binary16.
        F16($crate::f16) = "f16", 16 bits, Float(ieee(5, 10)), scalar f32,
            { sibling: Bf16, output: F16, numpy: "float16", safetensors: "F16", dlpack: 2 }
        /// The upper half of an `f32`.
        Bf16($crate::bf16) = "bf16", 16 bits, Float(ieee(8, 7)), scalar f32,
            { sibling: F16, output: Bf16, numpy: "bfloat16", safetensors: "BF16", dlpack: 4 }
        /// The upper 19 bits of an `f32`, stored in 32.
        Tf32($crate::tf32) = "tf32", 32 bits, Float(ieee(8, 10)), scalar f32,
            { output: F32 }
        /// IEEE 754 binary32.
        F32(f32) = "f32", 32 bits, Float(ieee(8, 23)), scalar f32,
            { output: F32, numpy: "float32", safetensors: "F32", dlpack: 2 }
        /// IEEE 754 binary64.
        F64(f64) = "f64", 64 bits, Float(ieee(11, 52)), scalar f64,
            { output: F64, numpy: "float64", safetensors: "F64", dlpack: 2 }
        /// An 8-bit float with 4 exponent bits and no infinity.
        E4m3($crate::e4m3) = "e4m3", 8 bits, Float(without_infinity(4, 3)), scalar f32,
            { sibling: E5m2, output: F32, numpy: "float8_e4m3fn", safetensors: "F8_E4M3", dlpack: 10 }
        /// An 8-bit float with 5 exponent bits.
        E5m2($crate::e5m2) = "e5m2", 8 bits, Float(ieee(5, 2)), scalar f32,
            { sibling: E4m3, output: F32, numpy: "float8_e5m2", safetensors: "F8_E5M2", dlpack: 12 }
        /// One bit.
        B1($crate::b1) = "b1", 1 bits, Integer(Unsigned), scalar f32,
            { output: S32 }
        /// A signed 4-bit integer.
        S4($crate::s4) = "s4", 4 bits, Integer(Signed), scalar f32,
            { sibling: U4, output: S32 }
        /// An unsigned 4-bit integer.
        U4($crate::u4) = "u4", 4 bits, Integer(Unsigned), scalar f32,
            { sibling: S4, output: S32 }
        /// `i8`.
        S8(i8) = "s8", 8 bits, Integer(Signed), scalar f32,
            { sibling: U8, output: S32, numpy: "int8", safetensors: "I8", dlpack: 0 }
        /// `u8`.
        U8(u8) = "u8", 8 bits, Integer(Unsigned), scalar f32,
            { sibling: S8, output: S32, numpy: "uint8", safetensors: "U8", dlpack: 1 }
        /// `i16`.
        S16(i16) = "s16", 16 bits, Integer(Signed), scalar f32,
            { numpy: "int16", safetensors: "I16", dlpack: 0 }
        /// `u16`.
        U16(u16) = "u16", 16 bits, Integer(Unsigned), scalar f32,
            { numpy: "uint16", safetensors: "U16", dlpack: 1 }
        /// `i32`.
        S32(i32) = "s32", 32 bits, Integer(Signed), scalar f64,
            { numpy: "int32", safetensors: "I32", dlpack: 0 }
        /// `u32`.
        U32(u32) = "u32", 32 bits, Integer(Unsigned), scalar f64,
            { numpy: "uint32", safetensors: "U32", dlpack: 1 }
        /// A complex number whose parts are each an `f32`.
        C32($crate::c32) = "c32", 64 bits, Complex(F32), scalar $crate::c32,
            { output: C32, numpy: "complex64", safetensors: "C64", dlpack: 5 }
        /// A complex number whose parts are each an `f64`.
        C64($crate::c64) = "c64", 128 bits, Complex(F64), scalar $crate::c64,
            { output: C64, numpy: "complex128", dlpack: 5 }
    } };
}
