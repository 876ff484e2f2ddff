//! Lengths of time as people type them, such as `15m`, and as they read them.

use std::{fmt, str::FromStr};

use lockgate_core::{Clock, Timestamp};

const UNITS: [(u64, &str); 4] = [(86_400, "d"), (3600, "h"), (60, "m"), (1, "s")];

/// Seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span(pub u64);

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let in_unit = |(seconds, unit): &(u64, &str)| {
            let count: u32 = typed.trim().strip_suffix(unit)?.parse().ok()?;
            Some(Self(u64::from(count) * seconds))
        };
        UNITS.iter().find_map(in_unit).ok_or("write a length of time such as 30s, 15m, 24h or 7d")
    }
}

/// Exact, in the largest unit that divides it.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fits = UNITS.into_iter().find(|(seconds, _)| self.0.is_multiple_of(*seconds));
        let (seconds, unit) = fits.unwrap_or((1, "s"));
        write!(f, "{}{unit}", self.0 / seconds)
    }
}

/// Such as `in 14 minutes` or `3 days ago`, rounded down.
pub fn relative(time: Timestamp) -> String {
    let now = Clock::system().now();
    let gap = time.0.abs_diff(now.0);
    let units = [(365 * 86_400, "years"), (86_400, "days"), (3600, "hours"), (60, "minutes")];
    let fits = units.into_iter().find(|(seconds, _)| gap >= 2 * seconds);
    let (seconds, unit) = fits.unwrap_or((1, if gap == 1 { "second" } else { "seconds" }));
    let count = gap / seconds;
    if time > now { format!("in {count} {unit}") } else { format!("{count} {unit} ago") }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_span_reads_back_as_it_is_shown_and_needs_its_unit(count in 0..9000_u64, unit in 0..4_usize) {
            let span = Span(count * UNITS[unit].0);
            prop_assert_eq!(span.to_string().parse(), Ok(span));
            prop_assert!(count.to_string().parse::<Span>().is_err());
        }
    }
}
