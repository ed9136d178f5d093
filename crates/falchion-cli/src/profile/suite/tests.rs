//! What is made of times, which only a GPU gives.

use falchion_profiler::Error;

use super::*;

const SUITE: &str = "group,type,layout,m,n,k,batch,epilogue
large,bf16,TN,1000,1000,1000,1,none
ragged,f16,NN,35,8457,2048,1,none
large,bf16,TN,16,64,64,2,swiglu
<a&b>,s8,NN,8,8,8,1,none
large,f32,NT,8,8,8,1,none";

fn outcomes(suite: &Suite) -> Vec<Outcome<'_>> {
    let mut outcomes = Vec::from_iter(suite.rows.iter().map(Outcome::new));
    for (outcome, peer) in outcomes.iter_mut().zip([Some(2e-6), Some(32e-6), Some(8e-6), None]) {
        (outcome.kernel, outcome.ours, outcome.peer) = (Some("name"), Some(4e-6), peer);
        outcome.is_peer_right = peer.map(|_| true);
    }
    outcomes[4].failure = Some(Error::Cuda("it broke".to_owned()));
    outcomes
}

#[test]
fn a_row_has_microseconds_and_the_peers_time_over_ours() {
    let suite = SUITE.parse().unwrap();
    let outcomes = outcomes(&suite);
    assert_eq!(outcomes[0].cells(), ["name", "4.000", "2.000", "0.500", "true", "true"]);
    assert_eq!(outcomes[3].cells(), ["name", "4.000", "", "", "true", ""]);
    assert_eq!(outcomes[4].cells(), ["", "", "", "", "false", ""]);
    assert_eq!(
        outcomes[0].to_string(),
        "large/bf16-TN-1000x1000x1000: name; 4.00 µs, 500.0 TFLOP/s; cuBLASLt 2.00 µs; \
         ratio 0.500; verified"
    );
}

#[test]
fn means_are_geometric_and_say_how_many_rows_they_count() {
    let expected = [
        "verified: 4 of 5 rows",
        "geometric means of cuBLASLt's time over Falchion's:",
        "  large                1.000  (2 of 3 rows)",
        "  ragged               8.000  (1 of 1 rows)",
        "  <a&b>                 none  (0 of 1 rows)",
        "  all                  2.000  (3 of 5 rows)",
        "  all without ragged   1.000  (2 of 4 rows)",
        "lowest ratio: 0.500, on large/bf16-TN-1000x1000x1000",
        "SwiGLU's weights are interleaved beforehand, outside the time",
    ];
    assert_eq!(summary::lines(&outcomes(&SUITE.parse().unwrap())), expected);
}

#[test]
fn a_peer_outside_the_bound_is_timed_and_marked_but_fails_no_row() {
    let suite = SUITE.parse().unwrap();
    let mut outcomes = outcomes(&suite);
    outcomes[0].is_peer_right = Some(false);
    assert_eq!(outcomes[0].cells(), ["name", "4.000", "2.000", "0.500", "true", "false"]);
    assert!(outcomes[0].to_string().ends_with("ratio 0.500*; verified"));

    let (lines, mut svg) = (summary::lines(&outcomes), Vec::new());
    let caveat = "* on 1 of 5 rows cuBLASLt is outside the bound; the means count them";
    assert_eq!([&lines[0], lines.last().unwrap()], ["verified: 4 of 5 rows", caveat]);
    plot::draw(&outcomes, "card", &mut svg).unwrap();
    let svg = String::from_utf8(svg).unwrap();
    assert!(svg.contains(caveat) && svg.contains(">bf16-TN-1000x1000x1000*<"), "{svg}");
}

#[test]
fn the_chart_has_a_bar_from_1_for_each_ratio() {
    let mut svg = Vec::new();
    plot::draw(&outcomes(&SUITE.parse().unwrap()), "a <card>", &mut svg).unwrap();
    insta::assert_snapshot!("chart", String::from_utf8(svg).unwrap());
}
