//! The catalogue's kernels for convolutions. Use them through `falchion-kernels`.

#![cfg_attr(target_arch = "nvptx64", no_std)]

use falchion_conv::table::*;

type Hopper<const N: usize> = OrSibling<Wgmma<f16, N>>;
type Ampere = OrSibling<F16F32M16N8K16>;

conv_entries! {
    // The forward pass, and the data gradient without a stride, which reads the filter as a row-major B.
    sm90_conv_half_128x256 {
        mma: Hopper<256>, tile: (128, 256, 64), stages: 4, cluster: (2, 1), a: Im2col<_, U1>, b: Filter<_, U2>
    } t_any => Whole [Layer<Half>];
    sm90_conv_half_128x192 {
        mma: Hopper<192>, tile: (128, 192, 64), stages: 4, cluster: (2, 1), a: Im2col<_, U1>, b: Filter<_, U2>
    } t_any => Whole [Layer<Half>];
    sm90_conv_half_256x128 {
        mma: Hopper<128>, tile: (256, 128, 64), stages: 4, cluster: (2, 1), a: Im2col<_, U1>, b: Filter<_, U2>
    } t_any => Whole [Layer<Half>];
    sm90_conv_half_128x128 {
        mma: Hopper<128>, tile: (128, 128, 64), stages: 6, cluster: (2, 1), ping_pong: true,
        a: Im2col<_, U1>, b: Filter<_, U2>
    } t_any => Whole [Layer<Half>];
    sm90_conv_half_256x64 {
        mma: Hopper<64>, tile: (256, 64, 64), stages: 4, cluster: (2, 1), a: Im2col<_, U1>, b: Filter<_, U2>
    } t_any => Whole [Layer<Half>];
    sm90_conv_half_128x160_compact {
        mma: Hopper<160>, tile: (128, 160, 64), stages: 6, cluster: (2, 1), kernel: Compact,
        a: Im2col<_, U1>, b: Filter<_, U2>
    } tn => Whole [Layer<Half>];
    sm90_conv_half_128x128_compact {
        mma: Hopper<128>, tile: (128, 128, 64), stages: 7, cluster: (1, 1), kernel: Compact,
        a: Im2col<_, U1>, b: Filter<_, U1>
    } t_any => Whole [Layer<Half>];
    sm90_conv_half_128x64_compact {
        mma: Hopper<64>, tile: (128, 64, 64), stages: 4, cluster: (1, 1), kernel: Compact,
        a: Im2col<_, U1>, b: Filter<_, U1>
    } t_any => Whole [Layer<Half>];
    sm90_conv_half_64x64_compact {
        mma: Hopper<64>, tile: (64, 64, 64), stages: 6, cluster: (1, 1), kernel: Compact,
        a: Im2col<_, U1>, b: Filter<_, U1>
    } t_any => Whole [Layer<Half>];

    // Any result, and the classes of a strided data gradient. With 128 sums for each thread, a mapped result spills.
    sm90_conv_half_64x128 {
        mma: Hopper<128>, tile: (64, 128, 64), stages: 8, cluster: (2, 1), ping_pong: true,
        a: Im2col<_, U1>, b: Filter<_, U2>, tiles: Geometry
    } t_any => Mapped [Layer<Half>];
    sm90_conv_half_128x192 {
        mma: Hopper<192>, tile: (128, 192, 64), stages: 4, cluster: (2, 1),
        a: Im2col<_, U1>, b: Filter<_, U2>, tiles: Geometry
    } t_any => Mapped [Layer<Half>];
    sm90_conv_half_128x128 {
        mma: Hopper<128>, tile: (128, 128, 64), stages: 6, cluster: (2, 1),
        a: Im2col<_, U1>, b: Filter<_, U2>, tiles: Geometry
    } t_any => Mapped [Layer<Half>];
    sm90_conv_tf32_128x128 {
        mma: Wgmma<tf32, 128>, tile: (128, 128, 32), stages: 6, cluster: (2, 1),
        a: Im2col<_, U1>, b: Filter<_, U2>, tiles: Geometry
    } tn => Mapped [Layer<f32>];
    sm90_conv_int8_128x128 {
        mma: OrSibling<Wgmma<i8, 128>>, tile: (128, 128, 128), stages: 6, cluster: (2, 1),
        a: Im2col<_, U1>, b: Filter<_, U2>, tiles: Geometry
    } tn => Mapped [Linear<i32>, Layer<Byte>];
    sm90_conv_fp8_128x128 {
        mma: OrSibling<Wgmma<e4m3, 128>>, tile: (128, 128, 128), stages: 6, cluster: (2, 1),
        a: Im2col<_, U1>, b: Filter<_, U2>, tiles: Geometry
    } tn => Mapped [Layer<Half>, Layer<f32>];

    // Three taps along W from one load.
    sm90_conv_half_128x64_sliding {
        mma: Hopper<64>, tile: (128, 64, 192), stages: 4, cluster: (2, 1), ping_pong: true,
        a: SlidingImage<_>, b: SlidingFilter<_, U2>, step: Slide
    } t_any => Mapped [Layer<Half>];
    sm90_conv_half_256x64_sliding {
        mma: Hopper<64>, tile: (256, 64, 192), stages: 3, cluster: (2, 1),
        a: SlidingImage<_>, b: SlidingFilter<_, U2>, step: Slide
    } t_any => Mapped [Layer<Half>];

    // The weight gradient.
    sm90_conv_half_128x256_weights {
        mma: Hopper<256>, tile: (128, 256, 64), stages: 4, cluster: (2, 1), b: Im2col<_, U2>
    } nt => Whole [Linear<Half>];
    sm90_conv_half_128x128_weights {
        mma: Hopper<128>, tile: (128, 128, 64), stages: 6, cluster: (1, 1), kernel: Compact, b: Im2col<_, U1>
    } nt => Whole [Linear<Half>];
    sm90_conv_half_64x192_weights {
        mma: Hopper<192>, tile: (64, 192, 64), stages: 6, cluster: (1, 1), kernel: Compact, b: Im2col<_, U1>
    } nt => Whole [Linear<Half>];
    sm90_conv_half_128x192 {
        mma: Hopper<192>, tile: (128, 192, 64), stages: 4, cluster: (1, 1), b: Im2col<_, U1>
    } nt => Taps [Linear<Half>, Linear<f32>];
    sm90_conv_half_64x192 {
        mma: Hopper<192>, tile: (64, 192, 64), stages: 6, cluster: (1, 1), b: Im2col<_, U1>
    } nt => Taps [Linear<Half>];

    // These take any geometry.
    sm80_conv_half_128x128 {
        mma: TensorOp<Ampere, 4, 4>, tile: (128, 128, 32), stages: 4, mainloop: Multistage, operands: Geometry
    } tn => Mapped [Layer<Half>];
    sm80_conv_half_128x64 {
        mma: TensorOp<Ampere, 4, 4>, tile: (128, 64, 32), stages: 4, mainloop: Multistage, operands: Geometry
    } tn => Mapped [Layer<Half>, Layer<f32>];
    sm80_conv_half_128x16 {
        mma: TensorOp<Ampere, 2, 2>, tile: (128, 16, 64), stages: 3, mainloop: Multistage, operands: Geometry
    } tn => Mapped [Layer<Half>];
    sm80_conv_half_64x128 {
        mma: TensorOp<Ampere, 4, 4>, tile: (64, 128, 32), stages: 4, mainloop: Multistage, operands: Geometry
    } nt => Taps [Linear<Half>, Linear<f32>];
    sm80_conv_tf32_128x64 {
        mma: TensorOp<Tf32M16N8K8, 4, 4>, tile: (128, 64, 16), stages: 4, mainloop: Multistage, operands: Geometry
    } tn => Mapped [Layer<f32>];
    sm80_conv_tf32_64x128 {
        mma: TensorOp<Tf32M16N8K8, 4, 4>, tile: (64, 128, 16), stages: 4, mainloop: Multistage, operands: Geometry
    } nt => Taps [Linear<f32>];
    sm80_conv_int8_128x64 {
        mma: TensorOp<OrSibling<S8M16N8K32>, 4, 4>, tile: (128, 64, 64), stages: 4, mainloop: Multistage, operands: Geometry
    } tn => Mapped [Linear<i32>, Layer<Byte>];
    sm75_conv_f32_128x64 {
        mma: Simt<Fma<f32>, 8, 8>, tile: (128, 64, 8), stages: 2, mainloop: DoubleBuffered, operands: Geometry
    } tn => Mapped [Layer<f32>];
    sm75_conv_f32_64x128 {
        mma: Simt<Fma<f32>, 8, 8>, tile: (64, 128, 8), stages: 2, mainloop: DoubleBuffered, operands: Geometry
    } nt => Taps [Linear<f32>];

    @depthwise {
        conv_half_depthwise: f16, Siblings;
        conv_f32_depthwise: f32, Fixed;
    }
}
