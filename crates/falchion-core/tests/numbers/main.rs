//! The crate's behaviour on the host, through its public interface.

mod arithmetic;
mod array;
mod conversion;
mod indexing;
mod oracle;
mod types;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() }
}

/// Calls `$function::<$($fixed,)* T>($argument)` for each real type `T`.
macro_rules! for_each_real {
    ($function:ident $(<$fixed:ty>)? ($($argument:expr),*)) => {{
        use falchion_core::{b1, bf16, e4m3, e5m2, f16, s4, tf32, u4};
        $function::<$($fixed,)? f16>($($argument),*);
        $function::<$($fixed,)? bf16>($($argument),*);
        $function::<$($fixed,)? tf32>($($argument),*);
        $function::<$($fixed,)? f32>($($argument),*);
        $function::<$($fixed,)? f64>($($argument),*);
        $function::<$($fixed,)? e4m3>($($argument),*);
        $function::<$($fixed,)? e5m2>($($argument),*);
        $function::<$($fixed,)? b1>($($argument),*);
        $function::<$($fixed,)? s4>($($argument),*);
        $function::<$($fixed,)? u4>($($argument),*);
        $function::<$($fixed,)? i8>($($argument),*);
        $function::<$($fixed,)? u8>($($argument),*);
        $function::<$($fixed,)? i16>($($argument),*);
        $function::<$($fixed,)? u16>($($argument),*);
        $function::<$($fixed,)? i32>($($argument),*);
        $function::<$($fixed,)? u32>($($argument),*);
    }};
}

use for_each_real;
