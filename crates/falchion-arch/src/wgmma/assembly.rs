//! The PTX of a product.
//!
//! Assembly takes numbers from generic code, but neither words nor lists of operands. So each width
//! has one statement for each spelling of the types, and constants choose among them. Markers name the
//! words and flags that a [load-time constant](crate::constant) may replace.

/// Issues the instruction of the form `F` in scope, given a name for each register of `$d`.
macro_rules! issue {
    ([] $n:literal, $d:ident $a:ident $b:ident $names:tt) => {
        _ = ($a, $b)
    };
    ([$($family:ident)*] $n:literal, $d:ident $a:ident $b:ident $names:tt) => {{
        use falchion_core::{Element, ElementType::*};
        #[allow(unused_imports)]
        use $crate::wgmma::{Major, descriptor::turning_constant};
        $($family!($d $names ($n, $a $b));)*
    }};
}

/// Runs `$body` with the accumulator in variables of type `$sum`, which compile much faster than
/// the elements of an array do.
macro_rules! unpacked {
    ($d:ident as $sum:ty, [$($name:ident)*], $body:expr) => {{
        let registers = core::ptr::from_mut($d).cast::<[$sum; _]>();
        let [$(mut $name),*] = *registers;
        $body;
        *registers = [$($name),*];
    }};
}

macro_rules! floats {
    ($d:ident $names:tt $operands:tt) => {
        if const { !F::IS_INTEGER } {
            unpacked!($d as f32, $names, {
                if const { matches!(F::A::TYPE, F16) } {
                    product_of_halves!($names $operands "k16.f32.f16.f16")
                } else if const { matches!(F::A::TYPE, Bf16) } {
                    product_of_halves!($names $operands "k16.f32.bf16.bf16")
                } else if const { matches!(F::A::TYPE, Tf32) } {
                    product!($names $operands "tf32" "k8.f32.tf32.tf32" ", 1, 1")
                } else {
                    product!(
                        $names $operands "e4m3.e4m3|e5m2.e4m3|e4m3.e5m2|e5m2.e5m2"
                        "k32.f32.e{ea}m{ma}.e{eb}m{mb}" ", 1, 1"
                        ea = if matches!(F::A::TYPE, E4m3) { 4 } else { 5 },
                        ma = if matches!(F::A::TYPE, E4m3) { 3 } else { 2 },
                        eb = if matches!(F::B::TYPE, E4m3) { 4 } else { 5 },
                        mb = if matches!(F::B::TYPE, E4m3) { 3 } else { 2 }
                    )
                }
            })
        }
    };
}

macro_rules! integers {
    ($d:ident $names:tt $operands:tt) => {
        if const { F::IS_INTEGER } {
            unpacked!($d as i32, $names, {
                match const { (matches!(F::A::TYPE, S8), matches!(F::B::TYPE, S8)) } {
                    (true, true) => {
                        product!($names $operands "s8.s8|u8.s8|s8.u8|u8.u8" "k32.s32.s8.s8" "")
                    }
                    (true, false) => product!($names $operands "s8.u8" "k32.s32.s8.u8" ""),
                    (false, true) => product!($names $operands "u8.s8" "k32.s32.u8.s8" ""),
                    (false, false) => product!($names $operands "u8.u8" "k32.s32.u8.u8" ""),
                }
            })
        }
    };
}

/// The statement for 16-bit inputs, which alone have flags for their orders.
macro_rules! product_of_halves {
    ($names:tt $operands:tt $suffix:literal) => {
        product!(
            $names $operands "f16.f16|bf16.bf16|f16.f16|bf16.bf16" $suffix
            ", 1, 1, /*falchion-constant {turns_a} 2*/{flip_a}, /*falchion-constant {turns_b} 2*/{flip_b}"
            turns_a = turning_constant::<F::MajorA>(), flip_a = !F::MajorA::IS_K,
            turns_b = turning_constant::<F::MajorB>(), flip_b = !F::MajorB::IS_K
        )
    };
}

/// One statement, from the spellings of its siblings' types, the end of its name, its last operands and the
/// constants that they mention.
macro_rules! product {
    (
        [$first:ident $($rest:ident)*] ($n:literal, $a:ident $b:ident)
        $siblings:literal $suffix:literal $last:literal $($constant:ident = $value:expr),*
    ) => {
        core::arch::asm!(
            "{{ .reg .b64 a, b; mov.b64 a, {{{a0}, {a1}}}; mov.b64 b, {{{b0}, {b1}}};",
            concat!(
                "/*falchion-constant {siblings} ", $siblings, "*/",
                "wgmma.mma_async.sync.aligned.m64n", $n, $suffix,
                " {{{}", $(then_operand!($rest),)* "}}, a, b, {adds}", $last, "; }}",
            ),
            inout(reg32) $first,
            $(inout(reg32) $rest,)*
            a0 = in(reg32) $a[0],
            a1 = in(reg32) $a[1],
            b0 = in(reg32) $b[0],
            b1 = in(reg32) $b[1],
            adds = const F::ADDS as u32,
            siblings = const F::SIBLINGS,
            $($constant = const $value as u32,)*
        )
    };
}

/// The family of `f16` and `bf16` whose A is four registers.
macro_rules! from_registers {
    ($d:ident $names:tt $operands:tt) => {
        unpacked!($d as f32, $names, {
            if const { matches!(F::A::TYPE, F16) } {
                product_from_registers!($names $operands "k16.f32.f16.f16")
            } else {
                product_from_registers!($names $operands "k16.f32.bf16.bf16")
            }
        })
    };
}

macro_rules! product_from_registers {
    ([$first:ident $($rest:ident)*] ($n:literal, $a:ident $b:ident) $suffix:literal) => {
        core::arch::asm!(
            "{{ .reg .b64 b; mov.b64 b, {{{b0}, {b1}}};",
            concat!(
                "/*falchion-constant {siblings} f16.f16|bf16.bf16|f16.f16|bf16.bf16*/",
                "wgmma.mma_async.sync.aligned.m64n", $n, $suffix, " {{{}", $(then_operand!($rest),)*
                "}}, {{{a0}, {a1}, {a2}, {a3}}}, b, {adds}, 1, 1, ",
                "/*falchion-constant {turns_b} 2*/{flip_b}; }}",
            ),
            inout(reg32) $first,
            $(inout(reg32) $rest,)*
            a0 = in(reg32) $a[0],
            a1 = in(reg32) $a[1],
            a2 = in(reg32) $a[2],
            a3 = in(reg32) $a[3],
            b0 = in(reg32) $b[0],
            b1 = in(reg32) $b[1],
            adds = const F::ADDS as u32,
            siblings = const F::SIBLINGS,
            turns_b = const turning_constant::<F::MajorB>(),
            flip_b = const !F::MajorB::IS_K as u32,
        )
    };
}

/// The family whose A is four registers of a 2:4 matrix and one of metadata. Each type stands for its siblings.
macro_rules! sparse {
    ($d:ident $names:tt $operands:tt) => {
        if const { F::IS_INTEGER } {
            unpacked!($d as i32, $names, {
                sparse_product!($names $operands "s8.s8|u8.s8|s8.u8|u8.u8" "k64.s32.s8.s8" "")
            })
        } else {
            unpacked!($d as f32, $names, {
                if const { matches!(F::A::TYPE, F16) } {
                    sparse_product!(
                        $names $operands "f16.f16|bf16.bf16|f16.f16|bf16.bf16" "k32.f32.f16.f16" ", 1, 1, 0"
                    )
                } else {
                    sparse_product!(
                        $names $operands "e4m3.e4m3|e5m2.e4m3|e4m3.e5m2|e5m2.e5m2" "k64.f32.e4m3.e4m3" ", 1, 1"
                    )
                }
            })
        }
    };
}

macro_rules! sparse_product {
    (
        [$first:ident $($rest:ident)*] ($n:literal, $a:ident $b:ident)
        $siblings:literal $suffix:literal $last:literal
    ) => {
        core::arch::asm!(
            "{{ .reg .b64 b; mov.b64 b, {{{b0}, {b1}}};",
            concat!(
                "/*falchion-constant {siblings} ", $siblings, "*/",
                "wgmma.mma_async.sp.sync.aligned.m64n", $n, $suffix, " {{{}", $(then_operand!($rest),)*
                "}}, {{{a0}, {a1}, {a2}, {a3}}}, b, {metadata}, 0, {adds}", $last, "; }}",
            ),
            inout(reg32) $first,
            $(inout(reg32) $rest,)*
            a0 = in(reg32) $a[0],
            a1 = in(reg32) $a[1],
            a2 = in(reg32) $a[2],
            a3 = in(reg32) $a[3],
            metadata = in(reg32) $a[4],
            b0 = in(reg32) $b[0],
            b1 = in(reg32) $b[1],
            adds = const F::ADDS as u32,
            siblings = const F::SIBLINGS,
        )
    };
}

macro_rules! then_operand {
    ($name:ident) => {
        ", {}"
    };
}
