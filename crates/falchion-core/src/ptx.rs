//! Instructions that only some targets have.

/// `Some` result of an instruction where the target has it, and `None` elsewhere, the host included.
///
/// The first argument is the oldest target with the instruction, or `fp8`. The instruction must
/// compute its result from its register operands and do nothing else.
macro_rules! ptx {
    (@if $condition:meta, $template:expr, $result:ident: $type:ty $(, $class:ident $operand:expr)*) => {
        cfg_select! {
            all(target_arch = "nvptx64", $condition) => {{
                let result: $type;
                // SAFETY: the instruction touches nothing but its register operands.
                unsafe {
                    core::arch::asm!(
                        $template,
                        out($result) result,
                        $(in($class) $operand,)*
                        options(pure, nomem, nostack),
                    );
                }
                Some(result)
            }}
            _ => {{
                $(let _ = $operand;)*
                None::<$type>
            }}
        }
    };
    (fp8, $($instruction:tt)*) => {
        ptx!(
            @if any(target_feature = "sm_90", all(target_feature = "sm_89", target_feature = "ptx81")),
            $($instruction)*
        )
    };
    ($target:literal, $($instruction:tt)*) => {
        ptx!(@if target_feature = $target, $($instruction)*)
    };
}

pub(crate) use ptx;
