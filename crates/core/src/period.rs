//! A stretch of time, from the `from` and `to` of a query.

use time::{OffsetDateTime, format_description::well_known::Rfc3339};

use crate::{Error, Result, Timestamp, text};

const DAY: u64 = 24 * 60 * 60;
/// From 1973 to 5138. A smaller number is likelier a year or a date without dashes, and a larger one milliseconds.
const PLAUSIBLE_SECONDS: std::ops::Range<u64> = 100_000_000..100_000_000_000;

/// A side that is `None` has no end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Period {
    /// Its first second.
    pub from: Option<Timestamp>,
    /// The first second after it.
    pub until: Option<Timestamp>,
}

impl Period {
    /// Each is a date, an RFC 3339 time or Unix seconds. A date is a whole day in UTC, so as `to` it is included.
    /// A time as `to` is not, so that periods which meet share nothing.
    pub fn read(from: Option<&str>, to: Option<&str>) -> Result<Self> {
        let side = |field, typed: Option<&str>, into_day| {
            let read = typed.map(|typed| second(typed.trim(), into_day)).transpose();
            read.map_err(|cause| Error::invalid(field, cause))
        };
        let (from, until) = (side("from", from, 0)?, side("to", to, DAY)?);
        if from.zip(until).is_some_and(|(from, until)| until <= from) {
            return Err(Error::invalid("to", "must be later than `from`"));
        }
        Ok(Self { from, until })
    }
}

/// A date gives the second that is `into_day` after its midnight.
fn second(typed: &str, into_day: u64) -> Result<Timestamp, String> {
    let refusal = |cause| {
        let forms =
            "a date such as 2027-01-31, a time such as 2027-01-31T09:00:00Z, or Unix seconds";
        format!("{} {cause}; give {forms}", text::quoted(typed))
    };
    if let Ok(seconds) = typed.parse::<u64>() {
        return match seconds {
            _ if seconds == 0 || PLAUSIBLE_SECONDS.contains(&seconds) => Ok(Timestamp(seconds)),
            _ if seconds < PLAUSIBLE_SECONDS.start => Err(refusal("is too small for Unix seconds")),
            _ => Err(refusal("is too large for Unix seconds, and may be milliseconds")),
        };
    }
    let (time, added) = match typed.rsplit_once(' ') {
        // In a query, a `+` that was not encoded arrives as a space.
        Some((time, offset)) if offset.len() == "01:00".len() => (format!("{time}+{offset}"), 0),
        None if typed.len() == "2027-01-31".len() => (format!("{typed}T00:00:00Z"), into_day),
        _ => (typed.to_owned(), 0),
    };
    let time = OffsetDateTime::parse(&time, &Rfc3339);
    let time = time.map_err(|_| refusal("is no date, and no time with a zone"))?;
    let seconds = u64::try_from(time.unix_timestamp()).map_err(|_| refusal("is before 1970"))?;
    // Stored times are whole seconds, so 23:59:59.999 as `to` must still take in that second.
    Ok(Timestamp(seconds) + added + u64::from(time.nanosecond() > 0))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::challenge::rfc3339;

    /// The expected value is that of GNU `date -u`.
    #[test]
    fn each_spelling_of_a_second_gives_that_second() {
        for typed in [
            "1835395200",
            "2028-02-29",
            " 2028-02-29t00:00:00z ",
            "2028-02-29 00:00:00Z",
            "2028-02-29T02:00:00+02:00",
            "2028-02-29T02:00:00 02:00",
            "2028-02-28T23:59:59.999Z",
        ] {
            let from = Period::read(Some(typed), None).unwrap().from;
            assert_eq!(from, Some(Timestamp(1_835_395_200)), "{typed}");
        }
    }

    #[test]
    fn what_could_be_read_in_two_ways_is_refused_by_its_field() {
        let doubtful = ["2027", "20270131", "1835395200000", "01/02/2027", "2027-02-29", "-1"];
        for typed in doubtful.into_iter().chain(["2027-01-31T09:00:00", "2027-01-31 09:00", "é"]) {
            assert!(Period::read(None, Some(typed)).unwrap_err().message.starts_with("to: "));
        }
        assert!(Period::read(Some("2027-02-01"), Some("2027-01-31")).is_err());
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn a_date_holds_each_of_its_seconds_and_a_time_as_the_end_is_left_out(at in PLAUSIBLE_SECONDS) {
            let time = rfc3339(Timestamp(at));
            let (day, midnight) = (Some(&time[..10]), Timestamp(at - at % DAY));
            prop_assert_eq!(Period::read(day, day), Ok(Period { from: Some(midnight), until: Some(midnight + DAY) }));
            for to in [time.clone(), at.to_string()] {
                prop_assert_eq!(Period::read(None, Some(&to)).unwrap().until, Some(Timestamp(at)));
            }
        }
    }
}
