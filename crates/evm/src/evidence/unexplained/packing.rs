//! A slot can pack several fields, and nothing says where each begins. One may fall while its neighbour rises.

use alloy_primitives::U256;

/// What the fields that fall lose together, each in its place. A field is seldom full, so they are told apart by the bytes
/// that are zero both before and after.
pub fn fall(before: U256, after: U256) -> U256 {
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
            [one, other]: [u64; 2], time: u32, start in 0..8_usize, width in 9..17_usize,
        ) {
            let word = |balance: u64, time: u64| {
                (U256::from(balance) | U256::from(time) << (8 * width)) << (8 * start)
            };
            let (low, high, time) = (one.min(other), one.max(other), u64::from(time));
            prop_assert_eq!(fall(word(high, time), word(low, time + 1)), U256::from(high - low) << (8 * start));
            prop_assert!(fall(word(low, time), word(high, time)).is_zero());
        }
    }
}
