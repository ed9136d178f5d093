//! The grouped GEMM of a mixture-of-experts layer, beside a loop of cuBLASLt calls that is told the sizes.

use std::time::Duration;

use anyhow::{Result, ensure};
use falchion::numbers::ElementType;
use falchion::{Buffer, DeviceMatrix, bf16};
use falchion_benches::take_turns;
use falchion_profiler::internal::{Graph, Peer, VectorAddresses};
use falchion_profiler::{Problem, Profiler};
use falchion_reference::fill;

const SIZES: [u32; 8] = [1893, 412, 1271, 803, 155, 1560, 1047, 1051];
const N: usize = 4096;
const K: usize = 14336;

fn main() -> Result<()> {
    if !falchion_benches::is_selected("grouped") {
        return Ok(());
    }
    let profiler = Profiler::cuda(0)?;
    let (device, handle, stream) = (profiler.device(), profiler.handle(), profiler.stream());
    let m = SIZES.iter().sum::<u32>() as usize;
    let random = |rows, seed| {
        DeviceMatrix::<bf16>::from_slice(stream, rows, K, &fill::normal(rows * K, seed))
    };
    let (x, weights) = (random(m, 1)?, random(SIZES.len() * N, 2)?);
    let (mut theirs, mut ours) =
        (DeviceMatrix::<bf16>::zeros(stream, m, N)?, DeviceMatrix::<bf16>::zeros(stream, m, N)?);
    let sizes = Buffer::from_slice(stream, &SIZES)?;

    let rows = |expert: usize| {
        let start = SIZES[..expert].iter().sum::<u32>() as usize;
        start..start + SIZES[expert] as usize
    };
    let inputs = |expert: usize| {
        let weight = weights.view().window(expert * N..(expert + 1) * N, 0..K)?;
        anyhow::Ok((x.view().window(rows(expert), 0..K)?, weight.t()))
    };
    // SAFETY: every graph uses only the matrices and the peers, which live to the end.
    let time = |graphs: &[Graph], duration| unsafe { take_turns(graphs, duration, stream) };

    let mut call = |peer: &mut Peer, choice, expert| {
        let (a, b) = inputs(expert)?;
        let d = theirs.view_mut().window(rows(expert), 0..N)?.device_ptr_mut(stream)?;
        let inputs = [a.device_ptr(stream)?.cast(), b.device_ptr(stream)?.cast()];
        // SAFETY: these are the expert's packed matrices.
        anyhow::Ok(unsafe { peer.run(choice, inputs, d.cast(), stream) }?)
    };
    let mut peers = Vec::new();
    for expert in 0..SIZES.len() {
        let problem = Problem::new(ElementType::Bf16, [rows(expert).len(), N, K]);
        let mut peer = Peer::new(stream, &problem, VectorAddresses::default())?;
        let mut graphs = Vec::new();
        for choice in 0..peer.choices() {
            call(&mut peer, choice, expert)?;
            graphs.push(Graph::capture(stream, 2, |_| call(&mut peer, choice, expert))?);
        }
        let times = time(&graphs, Duration::from_millis(400))?;
        let best = (0..times.len()).min_by(|&x, &y| times[x].total_cmp(&times[y]));
        peers.push((peer, best.unwrap_or_default()));
    }
    let all =
        |_| (0..).zip(&mut peers).try_for_each(|(expert, (peer, best))| call(peer, *best, expert));
    let peer = Graph::capture(stream, 4, all)?;

    let mut grouped = |_| {
        let gemm = handle.gemm(x.view(), inputs(0)?.1, ours.view_mut());
        anyhow::Ok(gemm.grouped(sizes.as_slice(), N * K).run(stream).map(drop)?)
    };
    grouped(0)?;
    let graphs = [peer, Graph::capture(stream, 4, grouped)?];
    let times = time(&graphs, Duration::from_secs(4))?;

    for (expert, d) in (0..SIZES.len()).flat_map(|expert| [(expert, &theirs), (expert, &ours)]) {
        let ((a, b), d) = (inputs(expert)?, d.view().window(rows(expert), 0..N)?);
        let verdict = falchion_reference::Gemm::new(a, b).check(stream, d)?;
        ensure!(verdict.passed(), "expert {expert} is wrong: {verdict}");
    }
    let (peer, ours) = (times[0] * 1e6, times[1] * 1e6);
    println!(
        "{}: cuBLASLt {peer:.1} µs, Falchion {ours:.1} µs, ratio {:.3}",
        device.name(),
        peer / ours
    );
    Ok(())
}
