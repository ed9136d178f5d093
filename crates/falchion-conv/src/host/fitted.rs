//! What `cargo xtask calibrate` fitted to the timings in `benches/calibration`. It writes this file.

/// Each timed entry, by name, with the fields of its `Correction`.
pub(super) const CORRECTIONS: &[(&str, f64, f64, f64, i32)] = &[
    ("sm80_conv_half_128x128_mapped_layer_half", 1.066, 2.32, 181.0, 0),
    ("sm80_conv_half_128x16_mapped_layer_half", 1.489, 3.00, 247.0, 0),
    ("sm80_conv_half_128x64_mapped_layer_half", 1.145, 3.61, 138.0, 0),
    ("sm80_conv_half_64x128_taps_linear_half", 1.002, 1.90, 377.0, -2),
    ("sm90_conv_half_128x128_compact_whole_layer_half", 1.049, 1.01, 312.0, 0),
    ("sm90_conv_half_128x128_mapped_layer_half", 1.140, 1.95, 721.0, 0),
    ("sm90_conv_half_128x128_weights_whole_linear_half", 0.929, 0.95, -26.0, 0),
    ("sm90_conv_half_128x128_whole_layer_half", 1.119, 0.94, 102.0, 0),
    ("sm90_conv_half_128x160_compact_whole_layer_half", 1.029, 1.01, 268.0, 0),
    ("sm90_conv_half_128x192_mapped_layer_half", 1.047, 1.90, 574.0, 0),
    ("sm90_conv_half_128x192_taps_linear_half", 0.902, 1.48, 237.0, 0),
    ("sm90_conv_half_128x192_whole_layer_half", 0.982, 0.77, 91.0, 0),
    ("sm90_conv_half_128x256_weights_whole_linear_half", 0.956, 0.78, -137.0, 0),
    ("sm90_conv_half_128x256_whole_layer_half", 0.917, 0.82, 133.0, 0),
    ("sm90_conv_half_128x64_compact_whole_layer_half", 1.229, 0.78, 347.0, 0),
    ("sm90_conv_half_128x64_sliding_mapped_layer_half", 1.026, 1.96, 564.0, 0),
    ("sm90_conv_half_256x128_whole_layer_half", 0.954, 0.90, 427.0, 0),
    ("sm90_conv_half_256x64_sliding_mapped_layer_half", 0.946, 1.51, 622.0, 0),
    ("sm90_conv_half_256x64_whole_layer_half", 1.270, 0.74, 193.0, 0),
    ("sm90_conv_half_64x128_mapped_layer_half", 1.454, 2.30, 699.0, 0),
    ("sm90_conv_half_64x192_taps_linear_half", 0.992, 1.16, 270.0, 0),
    ("sm90_conv_half_64x192_weights_whole_linear_half", 1.045, 1.00, 4.0, 0),
    ("sm90_conv_half_64x64_compact_whole_layer_half", 1.159, 0.74, 209.0, 0),
];
