//! Tests the system clock and random number drivers.

use jiff::Timestamp;

use crate::support::Sandbox;

#[test]
fn clock_now_returns_time_in_utc_or_requested_zone() {
    let before = Timestamp::now().as_millisecond();
    for (arguments, offset) in [("{}", "Z"), ("{zone: Asia/Kolkata}", "+05:30")] {
        let time = Sandbox::new().run_and_verify(&format!("- {{id: now, clock.now: {arguments}}}"));
        let (iso, unix_ms) = (time["iso"].as_str().unwrap(), time["unix_ms"].as_i64().unwrap());
        assert!(iso.ends_with(offset) && unix_ms >= before, "{time}");
        assert_eq!(iso.parse::<Timestamp>().unwrap().as_millisecond(), unix_ms);
    }
}

#[test]
fn random_int_includes_both_range_bounds() {
    let values = Sandbox::new().run_and_verify(
        "- {id: each, for_each: {over: '[range(200)]', steps: [{id: n, random: {int: [-1, 1]}}]}}\n\
         output: steps.each | unique",
    );
    assert_eq!(values, serde_json::json!([-1, 0, 1]));
}
