//! `wgmma` whose types and majors are load-time constants, against the fixed instructions.

use falchion_arch::constant::Constant;
use falchion_arch::sibling::SIBLING_INPUTS;
use falchion_test_layers::instructions::wgmma::{A_IS_MN, B_IS_MN, Instance, SIBLINGS};

use super::case::{Case, encode};
use super::{generator, is_integer};
use crate::support::{check, sibling_inputs};

/// A case of the fixed `instance`, whose products are exact.
fn exact_case(instance: &Instance) -> Case {
    let mut random = generator();
    let mut case = Case::all().find(|case| case.instance == instance).unwrap();
    if is_integer(&case) {
        case.fill(|_, _| random());
    } else {
        case.fill(|element, _| encode(element, f64::from(random() % 15) - 7.0));
    }
    case.registers.fill_with(|| ((random() % 200) as f32).to_bits());
    case
}

#[test]
fn every_variant_is_its_fixed_counterpart() -> falchion_runtime::Result<()> {
    let stream = falchion_test_support::device().new_stream()?;
    let instances =
        SIBLINGS.iter().flat_map(|(kernel, all)| (0..).zip(*all).map(move |it| (kernel, it)));
    for (kernel, (number, default)) in instances {
        let majors: &[bool] =
            if default.elements[0].bits() == 16 { &[false, true] } else { &[false] };
        for [a_is_mn, b_is_mn] in majors.iter().flat_map(|&a| majors.iter().map(move |&b| [a, b])) {
            let turned = kernel.with(A_IS_MN, a_is_mn)?.with(B_IS_MN, b_is_mn)?;
            for &value in SIBLING_INPUTS::VALUES {
                let elements = sibling_inputs(default.elements[0], value);
                let case = exact_case(&Instance {
                    elements,
                    is_k_major: [!a_is_mn, !b_is_mn],
                    ..*default
                });
                let (variant, name) =
                    (turned.with(SIBLING_INPUTS, value)?, format!("{value:?} {:?}", case.instance));
                check(&name, &case.run(&stream), |stream| case.run_with(&variant, number, stream));
            }
        }
    }
    Ok(())
}
