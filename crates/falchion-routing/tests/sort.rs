//! The sort beside the standard library's, and the sum that undoes it.

use falchion_routing::runtime::{Buffer, DeviceMatrix, MatrixView};
use falchion_routing::{MAX_EXPERTS, Routing, Sort};
use fastrand::Rng;

#[test]
fn the_sort_is_stable_and_the_sum_undoes_it() {
    let (stream, random) =
        (falchion_test_support::device().new_stream().unwrap(), &mut Rng::with_seed(1));
    // One block, several, and blocks that take several rounds of choices.
    let cases = [
        [0, 2, 3],
        [3, 0, 3],
        [1, 1, 1],
        [85, 3, 255],
        [129, 2, 256],
        [300, 9, MAX_EXPERTS],
        [4200, 8, 5],
    ];
    for [tokens, top_k, experts] in cases {
        let len = tokens * top_k;
        let ids = Vec::from_iter((0..len).map(|_| random.i32(-1..=experts as i32)));
        let weights = Vec::from_iter((0..len).map(|_| f32::from(random.i8(..))));
        let on_device = DeviceMatrix::from_slice(&stream, tokens, top_k, &weights).unwrap();
        let turned = Vec::from_iter((0..len).map(|at| ids[at % tokens * top_k + at / tokens]));
        let turned = Buffer::from_slice(&stream, &turned).unwrap();
        let turned = MatrixView::column_major(turned.as_slice(), tokens, top_k, tokens).unwrap();
        let sort = Sort::new(Routing::new(turned, on_device.view()), experts).unwrap();
        let mut memory = Buffer::from_slice(&stream, &vec![0x7777_7777; sort.words()]).unwrap();
        let sorted = sort.run(memory.as_mut_slice(), &stream).unwrap();

        let mut order =
            Vec::from_iter((0..len).filter(|&at| (0..experts as i32).contains(&ids[at])));
        order.sort_by_key(|&at| ids[at]);
        let (mut sizes, mut places, mut of_rows) =
            (vec![0; experts], vec![u32::MAX; len], vec![u32::MAX; len]);
        let mut sums = vec![0.0; tokens];
        for (row, &at) in order.iter().enumerate() {
            sizes[ids[at] as usize] += 1;
            (places[at], of_rows[row]) = (row as u32, (at / top_k) as u32);
            sums[at / top_k] += weights[at] * (row % 100) as f32;
        }
        assert_eq!(sorted.sizes().to_vec(&stream).unwrap(), sizes);
        assert!(
            sorted.places().to_vec(&stream).unwrap() == places
                && sorted.tokens().to_vec(&stream).unwrap() == of_rows
        );
        assert!(
            sorted
                .weights()
                .to_vec(&stream)
                .unwrap()
                .into_iter()
                .zip(&order)
                .all(|(has, &at)| has == weights[at])
        );

        let rows = Vec::from_iter(
            (0..len).map(|row| if row < order.len() { (row % 100) as f32 } else { f32::NAN }),
        );
        let rows = DeviceMatrix::from_slice(&stream, len, 1, &rows).unwrap();
        let mut result =
            DeviceMatrix::from_slice(&stream, tokens, 1, &vec![f32::NAN; tokens]).unwrap();
        sorted.combine(rows.view(), true, result.view_mut(), &stream).unwrap();
        assert!(
            result.to_vec(&stream).unwrap() == sums,
            "{tokens} tokens choose {top_k} of {experts}"
        );
    }
}

#[test]
fn too_many_experts_and_too_little_memory_are_refused() {
    let stream = falchion_test_support::device().new_stream().unwrap();
    let (ids, weights) = (
        DeviceMatrix::<u32>::zeros(&stream, 2, 2).unwrap(),
        DeviceMatrix::<f32>::zeros(&stream, 2, 2).unwrap(),
    );
    let routing = Routing::new(ids.view(), weights.view());
    assert!(
        Sort::new(routing, MAX_EXPERTS + 1).unwrap_err().to_string().contains("the limit is 4096")
    );
    let sort = Sort::new(routing, 2).unwrap();
    let mut memory = Buffer::zeros(&stream, sort.words() - 1).unwrap();
    assert!(
        sort.run(memory.as_mut_slice(), &stream)
            .unwrap_err()
            .to_string()
            .contains("words of memory")
    );
}
