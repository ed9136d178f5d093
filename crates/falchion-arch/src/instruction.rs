//! The macros that every instruction is written with.

/// An instruction's two forms. Its PTX is as safe as the function around it says.
macro_rules! instruction {
    (ptx = $ptx:expr, emulated = $emulated:expr $(,)?) => {
        cfg_select! {
            target_arch = "nvptx64" => {{
                #[allow(unused_imports)]
                use core::arch::asm;
                // SAFETY: the enclosing function states the instruction's conditions.
                #[allow(unused_unsafe, named_asm_labels)]
                unsafe { $ptx }
            }}
            _ => {{
                #[allow(unused_imports)]
                use falchion_emulator as emulator;
                $emulated
            }}
        }
    };
}

/// An instruction that several threads must execute together, which the compiler must not copy into
/// the sides of a branch.
///
/// rustc cannot mark assembly as convergent. This intrinsic is, and adds no machine code.
macro_rules! collective {
    (ptx = $ptx:expr, emulated = $emulated:expr $(,)?) => {
        instruction!(
            ptx = {
                unsafe extern "C" {
                    #[link_name = "llvm.nvvm.activemask"]
                    fn active_mask() -> u32;
                }
                active_mask();
                $ptx
            },
            emulated = $emulated,
        )
    };
}

/// Functions that each read one special register.
macro_rules! special_registers {
    ($($(#[$doc:meta])* $name:ident = $register:literal, $field:ident $([$axis:literal])?;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name() -> u32 {
            instruction!(
                ptx = {
                    let value;
                    asm!(concat!("mov.u32 {}, ", $register, ";"), out(reg32) value, options(pure, nomem));
                    value
                },
                emulated = emulator::thread::position().$field $([$axis])?,
            )
        }
    )*};
}

/// One load of a `$type` from an address of register class `$class` in `$space`.
#[cfg(target_arch = "nvptx64")]
macro_rules! load {
    ($type:ty, $space:literal, $class:ident, $address:expr) => {{
        let (mut narrow, mut w) = (0u16, [0u32; 4]);
        match const { $crate::instruction::access_bytes::<$type>() } {
            1 => asm!(concat!("ld.", $space, ".u8 {}, [{}];"), out(reg16) narrow, in($class) $address),
            2 => asm!(concat!("ld.", $space, ".b16 {}, [{}];"), out(reg16) narrow, in($class) $address),
            4 => asm!(concat!("ld.", $space, ".b32 {}, [{}];"), out(reg32) w[0], in($class) $address),
            8 => asm!(concat!("ld.", $space, ".v2.b32 {{{}, {}}}, [{}];"),
                      out(reg32) w[0], out(reg32) w[1], in($class) $address),
            _ => asm!(concat!("ld.", $space, ".v4.b32 {{{}, {}, {}, {}}}, [{}];"),
                      out(reg32) w[0], out(reg32) w[1], out(reg32) w[2], out(reg32) w[3], in($class) $address),
        }
        match size_of::<$type>() {
            1 | 2 => core::mem::transmute_copy(&narrow),
            _ => core::mem::transmute_copy(&w),
        }
    }};
}

/// One store of a `$type`, as [`load!`].
#[cfg(target_arch = "nvptx64")]
macro_rules! store {
    ($type:ty, $space:literal, $class:ident, $address:expr, $value:expr) => {{
        let mut w = [0u32; 4];
        w.as_mut_ptr().cast::<$type>().write_unaligned($value);
        match const { $crate::instruction::access_bytes::<$type>() } {
            1 => asm!(concat!("st.", $space, ".u8 [{}], {};"), in($class) $address, in(reg16) w[0] as u16),
            2 => asm!(concat!("st.", $space, ".b16 [{}], {};"), in($class) $address, in(reg16) w[0] as u16),
            4 => asm!(concat!("st.", $space, ".b32 [{}], {};"), in($class) $address, in(reg32) w[0]),
            8 => asm!(concat!("st.", $space, ".v2.b32 [{}], {{{}, {}}};"),
                      in($class) $address, in(reg32) w[0], in(reg32) w[1]),
            _ => asm!(concat!("st.", $space, ".v4.b32 [{}], {{{}, {}, {}, {}}};"),
                      in($class) $address, in(reg32) w[0], in(reg32) w[1], in(reg32) w[2], in(reg32) w[3]),
        }
    }};
}

/// A predicated [`load!`] from global memory, which gives zeros unless `$condition` holds.
#[cfg(target_arch = "nvptx64")]
macro_rules! load_if {
    ($type:ty, $address:expr, $condition:expr) => {{
        let (mut narrow, mut w) = (0u16, [0u32; 4]);
        match const { $crate::instruction::access_bytes::<$type>() } {
            1 => load_if!(@ "u8 {}", $address, $condition, inout(reg16) narrow),
            2 => load_if!(@ "b16 {}", $address, $condition, inout(reg16) narrow),
            4 => load_if!(@ "b32 {}", $address, $condition, inout(reg32) w[0]),
            8 => load_if!(@ "v2.b32 {{{}, {}}}", $address, $condition, inout(reg32) w[0], inout(reg32) w[1]),
            _ => load_if!(@ "v4.b32 {{{}, {}, {}, {}}}", $address, $condition,
                          inout(reg32) w[0], inout(reg32) w[1], inout(reg32) w[2], inout(reg32) w[3]),
        }
        match size_of::<$type>() {
            1 | 2 => core::mem::transmute_copy(&narrow),
            _ => core::mem::transmute_copy(&w),
        }
    }};
    (@ $form:literal, $address:expr, $condition:expr, $($registers:tt)*) => {
        asm!(
            concat!("{{ .reg .pred p; setp.ne.u32 p, {condition}, 0; @p ld.global.", $form, ", [{address}]; }}"),
            $($registers)*, address = in(reg64) $address, condition = in(reg32) u32::from($condition),
            options(pure, readonly),
        )
    };
}

/// A predicated [`store!`] to global memory, which does nothing unless `$condition` holds.
#[cfg(target_arch = "nvptx64")]
macro_rules! store_if {
    ($type:ty, $address:expr, $value:expr, $condition:expr) => {{
        let mut w = [0u32; 4];
        w.as_mut_ptr().cast::<$type>().write_unaligned($value);
        match const { $crate::instruction::access_bytes::<$type>() } {
            1 => store_if!(@ "u8", "{}", $address, $condition, in(reg16) w[0] as u16),
            2 => store_if!(@ "b16", "{}", $address, $condition, in(reg16) w[0] as u16),
            4 => store_if!(@ "b32", "{}", $address, $condition, in(reg32) w[0]),
            8 => store_if!(@ "v2.b32", "{{{}, {}}}", $address, $condition, in(reg32) w[0], in(reg32) w[1]),
            _ => store_if!(@ "v4.b32", "{{{}, {}, {}, {}}}", $address, $condition,
                           in(reg32) w[0], in(reg32) w[1], in(reg32) w[2], in(reg32) w[3]),
        }
    }};
    (@ $form:literal, $value:literal, $address:expr, $condition:expr, $($registers:tt)*) => {
        asm!(
            concat!("{{ .reg .pred p; setp.ne.u32 p, {condition}, 0; @p st.global.", $form, " [{address}], ", $value, "; }}"),
            $($registers)*, address = in(reg64) $address, condition = in(reg32) u32::from($condition),
        )
    };
}

/// The size of a type that one instruction can move, which is also the alignment that it needs.
pub(crate) const fn access_bytes<T>() -> usize {
    let bytes = size_of::<T>();
    assert!(bytes.is_power_of_two() && bytes <= 16, "one access moves 1, 2, 4, 8 or 16 bytes");
    bytes
}
