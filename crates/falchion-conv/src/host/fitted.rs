//! What `cargo xtask calibrate` fitted to the timings in `benches/calibration`. It writes this file.

/// Each timed entry, by name, with the fields of its `Correction`.
pub(super) const CORRECTIONS: &[(&str, f64, f64, f64, i32)] = &[
    ("sm80_conv_half_128x128_mapped_layer_half", 1.062, 2.01, 210.0, 0),
    ("sm80_conv_half_128x16_mapped_layer_half", 1.268, 2.70, 210.0, 0),
    ("sm80_conv_half_128x64_mapped_layer_half", 1.089, 3.53, 234.0, 0),
    ("sm80_conv_half_64x128_taps_linear_half", 1.008, 1.47, 270.0, -2),
    ("sm90_conv_half_128x128_compact_whole_layer_half", 1.028, 0.93, 204.0, 0),
    ("sm90_conv_half_128x128_mapped_layer_half", 1.139, 1.75, 683.0, 0),
    ("sm90_conv_half_128x128_whole_layer_half", 1.102, 0.99, 27.0, 0),
    ("sm90_conv_half_128x160_compact_whole_layer_half", 1.029, 0.99, 159.0, 0),
    ("sm90_conv_half_128x192_mapped_layer_half", 1.014, 1.64, 698.0, 0),
    ("sm90_conv_half_128x192_taps_linear_half", 0.899, 1.06, 41.0, 0),
    ("sm90_conv_half_128x192_whole_layer_half", 0.945, 0.89, -129.0, 0),
    ("sm90_conv_half_128x256_whole_layer_half", 0.897, 0.86, -65.0, 0),
    ("sm90_conv_half_128x64_compact_whole_layer_half", 1.160, 0.79, 387.0, 0),
    ("sm90_conv_half_256x128_whole_layer_half", 0.952, 0.93, 222.0, 0),
    ("sm90_conv_half_256x64_whole_layer_half", 1.300, 1.00, 50.0, 0),
    ("sm90_conv_half_64x128_mapped_layer_half", 1.448, 1.79, 568.0, 0),
    ("sm90_conv_half_64x192_taps_linear_half", 0.957, 1.06, 207.0, 0),
    ("sm90_conv_half_64x64_compact_whole_layer_half", 1.152, 0.67, 364.0, 0),
];
