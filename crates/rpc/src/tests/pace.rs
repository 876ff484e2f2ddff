//! The pacing against modelled hosts, on a clock of the test's own.

use super::*;
use crate::{
    fault::Reason,
    limits,
    pace::{Admission, Meter},
};

/// Offers calls until all are answered. Returns how many requests were refused, or `None` on giving up.
fn refusals(mut calls: usize, mut fits: impl FnMut(Duration, usize) -> bool) -> Option<usize> {
    let (mut meter, began) = (Meter::default(), Instant::now());
    let (mut now, mut came, mut refused) = (began, began, 0);
    while calls > 0 && now < began + limits::OVERALL {
        let size = calls.min(meter.request_size(now).unwrap_or(limits::BATCH_CALLS));
        match meter.admit(size, came, now) {
            Admission::Hopeless(_) => return None,
            Admission::At(time) => now = time,
            Admission::Now(ticket) => {
                if fits(now - began, size) {
                    meter.answered(ticket, size, now);
                    calls -= size;
                } else {
                    refused += 1;
                    meter.refused(ticket, size, (&Reason::default(), None), now).then_some(())?;
                }
                now += Duration::from_millis(20);
                came = now;
            }
        }
    }
    (calls == 0).then_some(refused)
}

#[test]
fn a_minutes_worth_of_calls_gets_through_any_window_with_few_refusals() {
    for (most, seconds) in [(10, 1), (15, 1), (25, 1), (250, 1), (40, 10), (100, 10), (150, 5)] {
        for counts_refusals in [false, true] {
            let (calls, mut log) = (most * 60 / seconds as usize, vec![]);
            let window = Duration::from_secs(seconds);
            let refused = refusals(calls, |now, size| {
                log.retain(|(at, _)| now < *at + window);
                let fits = size + log.iter().map(|(_, size)| size).sum::<usize>() <= most;
                if fits || counts_refusals {
                    log.push((now, size));
                }
                fits
            });
            assert!(
                refused.is_some_and(|it| it < 60),
                "{most} in {seconds} s, {counts_refusals}: {refused:?}"
            );
        }
    }
}

#[test]
fn one_call_a_second_is_enough_and_none_is_given_up() {
    let mut last = None;
    assert!(
        refusals(20, |now, size| size == 1 && last.replace(now.as_secs()) != Some(now.as_secs()))
            .is_some()
    );

    let mut asked_until = Duration::ZERO;
    let ended = refusals(1, |now, _| {
        asked_until = now;
        false
    });
    assert_eq!(ended, None);
    assert!((10..=17).contains(&asked_until.as_secs()), "{asked_until:?}");
}

#[test]
fn pacing_ends_and_a_wait_has_a_limit() {
    let (mut meter, now) = (Meter::default(), Instant::now());
    meter.refused(meter.ticket(), 1, (&Reason::default(), Some(Duration::MAX)), now);
    let until = now + limits::LONGEST_RETRY_AFTER;
    assert_eq!(meter.paused_until(now), Some(until));
    assert!(meter.request_size(until + limits::PACING / 2).is_some());
    assert_eq!(meter.request_size(until + limits::PACING * 2), None);
}

#[test]
fn retry_after_is_read_as_seconds_or_a_date() {
    let now = std::time::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
    let headers = ["3", "Sun, 09 Sep 2001 01:46:47 GMT", "-1", "NaN", "1e400", "soon"];
    let waits = headers.map(|header| crate::http::retry_after(header, now).map(|it| it.as_secs()));
    assert_eq!(waits, [Some(3), Some(7), None, None, None, None]);
}
