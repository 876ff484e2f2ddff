//! A slot can pack several fields, and nothing says where each begins. One may fall while its neighbour rises.

use alloy_primitives::U256;

/// What the fields that fall lose together, each in its place. A field that holds the time parts its neighbours.
pub fn fall(before: U256, after: U256, now: u64) -> U256 {
    let time = U256::from(u32::MAX);
    let stamp = (0..29).map(|at| 8 * at).find(|shift| (after >> *shift) & time == U256::from(now));
    let rest = !stamp.map_or(U256::ZERO, |shift| time << shift);
    // A caller can also leave a balance that only looks like the time.
    fall_between_gaps(before & rest, after & rest).max(fall_between_gaps(before, after))
}

/// A field is seldom full, so a byte that is zero both before and after ends one.
fn fall_between_gaps(before: U256, after: U256) -> U256 {
    let (mut total, mut field) = (U256::ZERO, U256::ZERO);
    for at in 0..32 {
        field |= U256::from(0xff) << (8 * at);
        if at == 31 || (before.byte(at), after.byte(at)) == (0, 0) {
            total |= (before & field).saturating_sub(after & field);
            field = U256::ZERO;
        }
    }
    total
}

/// A signed field that falls below zero fills its upper bytes with ones.
pub fn turns_negative(before: U256, after: U256) -> bool {
    let has_sign = |word: U256| crate::insight::holds(&word.to_be_bytes::<32>(), [0xff; 3]);
    has_sign(after) && !has_sign(before)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_balance_is_seen_to_fall_under_a_time_that_rises(
            [one, other]: [u64; 2], now in 1_700_000_000..2_000_000_000_u64, start in 0..12_usize, width in 8..17_usize,
        ) {
            let word = |balance: u64, time: u64| {
                (U256::from(balance) | U256::from(time) << (8 * width)) << (8 * start)
            };
            let (low, high, then) = (one.min(other), one.max(other), now - 40_000);
            prop_assert_eq!(fall(word(high, then), word(low, now), now), U256::from(high - low) << (8 * start));
            prop_assert!(fall(word(low, then), word(high, now), now).is_zero());
        }

        #[test]
        fn a_balance_that_is_left_to_look_like_the_time_still_falls(low: u32, now in 1..u32::MAX, shift in 4..9_usize) {
            let word = |upper: u32| U256::from(upper) << (8 * shift) | U256::from(low);
            prop_assert!(!fall(word(u32::MAX), word(now), now.into()).is_zero());
        }
    }
}
