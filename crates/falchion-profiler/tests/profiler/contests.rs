//! Entering a contest.

use std::time::Duration;

use falchion::Split;
use falchion::numbers::ElementType;
use falchion_profiler::{Contestant, Error, Options, Problem, Profiler};

fn named(name: &str) -> Contestant {
    Contestant::default().kernel(falchion::kernels::find(name).unwrap())
}

#[test]
fn each_contestant_starts_from_the_same_d_even_after_one_was_refused() -> Result<(), Error> {
    let (profiler, mut problem) =
        (Profiler::emulator()?, Problem::new(ElementType::Bf16, [9, 11, 130]));
    (problem.beta, problem.batches) = (2.0.into(), 2);
    let mut contest = profiler.contest(problem, Options::default())?;

    assert!(contest.enter(Contestant::default())?.name.contains("bf16"));
    assert!(matches!(contest.enter(named("sm75_bf16_bf16_gemv")), Err(Error::Gemm(_))));
    let split = named("sm80_bf16_bf16_nt_128x128").split(Split::Parallel(2));
    assert_eq!(contest.enter(split)?.name, "sm80_bf16_bf16_nt_128x128");
    Ok(())
}

#[test]
fn every_batch_is_checked_and_a_wrong_result_names_its_kernel() -> Result<(), Error> {
    let (profiler, mut problem) =
        (Profiler::emulator()?, Problem::new(ElementType::Bf16, [8, 8, 256]));
    (problem.output, problem.batches) = (ElementType::F32, 3);
    let mut contest = profiler.contest(problem, Options::default().exact(true))?;

    let Err(Error::Wrong { who, verdict, .. }) = contest.enter(named("sm75_bf16_f32_tiny")) else {
        panic!("long sums of normal values are not exact");
    };
    assert_eq!((who, verdict.checked_elements()), ("sm75_bf16_f32_tiny", 3 * 8 * 8));
    Ok(())
}

#[test]
fn the_emulator_has_no_times_and_no_peer() -> Result<(), Error> {
    let profiler = Profiler::emulator()?;
    let mut contest =
        profiler.contest(Problem::new(ElementType::Bf16, [8; 3]), Options::default())?;
    contest.enter(Contestant::default())?;
    assert!(matches!(contest.round(), Err(Error::Untimed)));
    assert!(matches!(contest.enter_cublas(Duration::ZERO), Err(Error::NoGpu)));
    Ok(())
}
