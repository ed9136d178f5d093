//! Checking, initialising and running operations.

use std::ffi::c_void;
use std::ptr;

use falchion::layout::Matrix::RowMajor;
use falchion::library::{
    Configuration, GemmArguments, GemmArrayConfiguration, GemmBatchedConfiguration,
    GemmConfiguration, GemmKind, Manifest, Operation, Query, SplitKMode,
};
use falchion::numbers::{ElementType, GemmCoord, Stored};
use falchion::runtime::EmulatorOptions;
use falchion::{Buffer, Device, Launched, Split, Stream, bf16};

use crate::matrices::{Number, handle_and_stream, integers, product};

/// Packed row-major A, B and C for each of `count` products, and room for D.
struct Batch<T> {
    inputs: [Buffer<T>; 2],
    c: Buffer<f32>,
    d: Buffer<f32>,
    size: [usize; 3],
}

impl<T: Number> Batch<T> {
    fn new(stream: &Stream, size @ [m, n, k]: [usize; 3], count: usize, seed: u32) -> Self {
        let input = |len, seed| Buffer::from_slice(stream, &integers(count * len, seed)).unwrap();
        Self {
            inputs: [input(m * k, seed), input(k * n, seed + 1)],
            c: Buffer::from_slice(stream, &integers(count * m * n, seed + 2)).unwrap(),
            d: Buffer::zeros(stream, count * m * n).unwrap(),
            size,
        }
    }

    fn arguments(&mut self, stream: &Stream, [alpha, beta]: [f32; 2]) -> GemmArguments<'static> {
        let [a, b] = self.inputs.each_ref().map(|input| start(input, stream));
        let d = self.d.as_mut_slice().device_ptr_mut(stream).unwrap().cast();
        GemmArguments { a, b, c: start(&self.c, stream), d, alpha: alpha.into(), beta: beta.into() }
    }

    #[track_caller]
    fn assert_is_right(&self, stream: &Stream, [alpha, beta]: [f32; 2]) {
        let [a, b] = self.inputs.each_ref().map(|input| input.to_vec(stream).unwrap());
        let [m, n, k] = self.size;
        let sums = a.chunks(m * k).zip(b.chunks(k * n)).flat_map(|(a, b)| product(a, b, self.size));
        let expected =
            sums.zip(self.c.to_vec(stream).unwrap()).map(|(ab, c)| alpha * ab + beta * c);
        assert!(expected.eq(self.d.to_vec(stream).unwrap()));
    }
}

fn start<T: Stored>(buffer: &Buffer<T>, stream: &Stream) -> *const c_void {
    buffer.as_slice().device_ptr(stream).unwrap().cast()
}

fn plain([m, n, k]: [usize; 3], split_k_slices: u32) -> GemmConfiguration {
    let problem_size = GemmCoord::new(m as u32, n as u32, k as u32);
    GemmConfiguration { problem_size, lda: k, ldb: n, ldc: n, ldd: n, split_k_slices }
}

fn batched(size @ [m, n, k]: [usize; 3], batch_count: usize) -> GemmBatchedConfiguration {
    let GemmConfiguration { problem_size, lda, ldb, ldc, ldd, .. } = plain(size, 1);
    GemmBatchedConfiguration {
        problem_size,
        lda,
        ldb,
        ldc,
        ldd,
        batch_stride_a: m * k,
        batch_stride_b: k * n,
        batch_stride_c: m * n,
        batch_stride_d: m * n,
        batch_count,
    }
}

/// # Safety
/// The arguments must fit the configuration.
unsafe fn run_once(
    operation: &Operation,
    configuration: impl Into<Configuration> + Copy,
    arguments: &GemmArguments<'_>,
    stream: &Stream,
) -> Launched {
    let bytes = operation.device_workspace_bytes(configuration, stream.device()).unwrap();
    let mut workspace = Buffer::from_slice(stream, &vec![0xFF; bytes]).unwrap();
    let initialized = operation.initialize(configuration, Some(workspace.as_mut_slice()), stream);
    // SAFETY: the caller vouches for the arguments.
    unsafe { initialized.unwrap().run(arguments, stream) }.unwrap()
}

#[test]
fn a_batched_operation_runs_twice_with_other_pointers_and_scalars() {
    let ((handle, stream), manifest) = (handle_and_stream(), Manifest::from_catalogue());
    let (size, device) = ([19, 24, 40], handle.device());
    let configuration = batched(size, 3);
    let types = [ElementType::Bf16; 2];
    let query = Query::new(GemmKind::Batched, types, ElementType::F32, [RowMajor; 2]);
    let operation = manifest.search(&query, device).next().unwrap();
    assert_eq!(operation.device_workspace_bytes(configuration, device).unwrap(), 0);
    let mut initialized = operation.initialize(configuration, None, &stream).unwrap();

    let [mut first, mut second] = [10, 20].map(|seed| Batch::<bf16>::new(&stream, size, 3, seed));
    let scalars = Buffer::from_slice(&stream, &[-0.5f32, 4.0]).unwrap();
    let [alpha, beta] = [0, 1].map(|at| scalars.as_slice().range(at..2).unwrap().into());
    let on_host = first.arguments(&stream, [2.0, -1.0]);
    let on_device = GemmArguments { alpha, beta, ..second.arguments(&stream, [0.0; 2]) };
    for arguments in [on_host, on_device] {
        operation.can_implement(configuration, &arguments, device).unwrap();
        // SAFETY: each batch has the configured matrices.
        unsafe { initialized.run(&arguments, &stream) }.unwrap();
    }
    first.assert_is_right(&stream, [2.0, -1.0]);
    second.assert_is_right(&stream, [-0.5, 4.0]);
}

#[test]
fn a_plain_operation_splits_k_either_way_and_repacks_odd_rows() {
    let ((_, stream), manifest) = (handle_and_stream(), Manifest::from_catalogue());
    let operation = manifest.find("sm80_f32_f32_tt_64x64").unwrap();
    let modes =
        [(SplitKMode::Serial, Split::Serial(3)), (SplitKMode::Parallel, Split::Parallel(3))];
    for (mode, split) in modes {
        let mut batch = Batch::<f32>::new(&stream, [70, 9, 101], 1, 1);
        let (operation, arguments) =
            (operation.with_split_k_mode(mode), batch.arguments(&stream, [3.0, 2.0]));
        // SAFETY: the batch has the configured matrices.
        let launched = unsafe { run_once(&operation, plain(batch.size, 3), &arguments, &stream) };
        assert_eq!(launched.split(), split);
        batch.assert_is_right(&stream, [3.0, 2.0]);
    }
}

#[test]
fn an_array_operation_follows_its_pointers() {
    let ((_, stream), manifest) = (handle_and_stream(), Manifest::from_catalogue());
    let cases = [
        ("sm80_f32_f32_tt_64x64_array", [5, 8, 12]),
        ("sm80_f32_f32_tt_64x64_array", [4, 3, 8]),
        ("sm75_f32_f32_tiny_tt_array", [3, 3, 3]),
    ];
    for (name, size @ [m, n, k]) in cases {
        let mut batch = Batch::<f32>::new(&stream, size, 3, 5);
        let direct = batch.arguments(&stream, [2.0, 1.0]);
        let matrices = [(direct.a, m * k), (direct.b, k * n), (direct.c, m * n), (direct.d, m * n)];
        let arrays = matrices.map(|(first, len)| {
            let pointers = [2, 0, 1].map(|index| first.addr() + index * len * size_of::<f32>());
            Buffer::from_slice(&stream, &pointers).unwrap()
        });
        let [a, b, c, d] =
            arrays.each_ref().map(|array| array.as_slice().device_ptr(&stream).unwrap().cast());
        let arguments = GemmArguments { a, b, c, d: d.cast_mut(), ..direct };
        let GemmConfiguration { problem_size, lda, ldb, ldc, ldd, .. } = plain(size, 1);
        let configuration =
            GemmArrayConfiguration { problem_size, lda, ldb, ldc, ldd, batch_count: 3 };
        // SAFETY: the arrays point to the batch's matrices, which are aligned as each kernel needs.
        unsafe { run_once(manifest.find(name).unwrap(), configuration, &arguments, &stream) };
        batch.assert_is_right(&stream, [2.0, 1.0]);
    }
}

#[test]
fn a_batch_count_may_be_a_multiple_of_65536() {
    let ((_, stream), manifest) = (handle_and_stream(), Manifest::from_catalogue());
    let operation = manifest.find("sm75_f32_f32_tiny_tt_batched").unwrap();
    let mut batch = Batch::<f32>::new(&stream, [1, 1, 2], 65_536, 1);
    let arguments = batch.arguments(&stream, [1.0, 1.0]);
    // SAFETY: the batch has the configured matrices.
    unsafe { run_once(operation, batched(batch.size, 65_536), &arguments, &stream) };
    batch.assert_is_right(&stream, [1.0, 1.0]);
}

#[test]
fn a_refusal_gives_its_reason() {
    let ((handle, stream), manifest) = (handle_and_stream(), Manifest::from_catalogue());
    let (at, size) = (ptr::without_provenance_mut::<c_void>, [8, 8, 64]);
    let (alpha, beta) = (1.into(), 0.into());
    let good = GemmArguments { a: at(256), b: at(512), c: ptr::null(), d: at(772), alpha, beta };
    let refusal = |name, configuration: Configuration, arguments| {
        let operation = manifest.find(name).unwrap();
        operation.can_implement(configuration, &arguments, handle.device()).unwrap_err().to_string()
    };
    let name = "sm80_f32_f32_tt_64x64";
    let operation = manifest.find(name).unwrap();
    operation.can_implement(plain(size, 1), &good, handle.device()).unwrap();

    let overlapping = GemmBatchedConfiguration { batch_stride_d: 63, ..batched(size, 2) };
    let cases = [
        (refusal(name, batched(size, 2).into(), good), "takes a GemmConfiguration"),
        (refusal(name, plain(size, 0).into(), good), "at least 1 slice"),
        (refusal(name, GemmConfiguration { lda: 63, ..plain(size, 1) }.into(), good), "A overlap"),
        (
            refusal(name, plain(size, 1).into(), GemmArguments { b: at(516), ..good }),
            "the address of B is not a multiple of 16 bytes",
        ),
        (refusal(name, plain(size, 1).into(), GemmArguments { d: at(0), ..good }), "D is null"),
        (refusal("sm80_f32_f32_tt_64x64_batched", overlapping.into(), good), "D overlap"),
        (refusal("sm75_f32_f32_tiny_tt", plain(size, 2).into(), good), "cannot split K"),
        (refusal("sm75_f32_f32_gemv_tt", plain(size, 1).into(), good), "needs m or n to be 1"),
    ];
    for (error, reason) in cases {
        assert!(error.contains(reason), "{error}");
    }
    let turing = Device::emulator_with(EmulatorOptions::default().capability(75));
    let error = operation.can_implement(plain(size, 1), &good, &turing).unwrap_err();
    assert!(error.to_string().contains("needs sm_80"), "{error}");
    let error = operation.initialize(plain(size, 2), None, &stream).unwrap_err();
    assert!(error.to_string().starts_with("the workspace needs"), "{error}");
}
