//! Tests the noise that is learned from repeated base passes.

use super::*;

#[test]
fn noise_is_learned_for_each_request_and_each_item() {
    let build_pass = |prices: [[u32; 2]; 2]| {
        prices
            .map(|[a, b]| build_json_sample(json!([{"id": 1, "price": a}, {"id": 2, "price": b}])))
    };
    let (base, base_repeat) = (build_pass([[1, 2], [3, 4]]), build_pass([[9, 2], [3, 4]]));
    let check_target =
        |target| build_report(compare_replays(&base, &[&base, &base_repeat], &build_pass(target)));
    let noise_only_report = check_target([[7, 2], [3, 4]]);
    assert_eq!(
        (get_counts(&noise_only_report), &noise_only_report["noise"]),
        ([0, 2, 0, 0, 0], &json!(["GET /a $[*].price"]))
    );
    assert_eq!(format_examples(&check_target([[7, 2], [8, 4]])), ["$[0].price: 3 -> 8"]);
    assert_eq!(format_examples(&check_target([[7, 8], [3, 4]])), ["$[1].price: 2 -> 8"]);
}

#[test]
fn flaky_base_does_not_suppress_other_changes() {
    let ok = |id: usize| build_json_sample(json!({"id": UUIDS[id], "n": 1}));
    let unavailable = || build_html_sample("busy").with_status(503);
    let recorded = [ok(0), ok(0), ok(0), ok(0)];
    let base = [unavailable(), ok(0), ok(0), ok(0)];
    let base_repeat = [ok(1), unavailable(), ok(1), unavailable()];
    let target = [
        ok(2),
        build_json_sample(json!({"id": UUIDS[2], "n": 2})),
        ok(2).with_status(503),
        unavailable(),
    ];
    let report = build_report(compare_replays(&recorded, &[&base, &base_repeat], &target));
    assert_eq!(
        format_groups(&report),
        ["breaking status_changed status", "behavior value_changed $.n"]
    );
    assert_eq!(get_counts(&report), [2, 1, 0, 0, 1]);
}

#[test]
fn noise_suppresses_value_changes_but_not_presence_type_or_format_changes() {
    let check_values = |base: Value, base_repeat: Value, target: Value| {
        format_groups(&check_samples(
            build_json_sample(json!({"v": base})),
            build_json_sample(json!({"v": base_repeat})),
            build_json_sample(target),
        ))
    };
    assert_eq!(check_values(json!(1), json!(2), json!({"v": 3})), NO_CHANGES);
    assert_eq!(check_values(json!(1), json!(2), json!({})), ["breaking field_removed $.v"]);
    assert_eq!(check_values(json!(1), json!(2), json!({"v": null})), ["breaking type_changed $.v"]);
    assert_eq!(check_values(json!(1), json!(null), json!({"v": null})), NO_CHANGES);
    assert_eq!(
        check_values(json!(1), json!(null), json!({"v": "1"})),
        ["breaking type_changed $.v"]
    );
    for (base, base_repeat, valid, invalid) in [
        ("k3Jd", "Pq0z", "77aB", ""),
        (UUIDS[0], UUIDS[1], UUIDS[2], "undefined"),
        ("order 17 costs 5", "order 18 costs 5", "order 201 costs 5", "order 19 costs 6"),
    ] {
        assert_eq!(check_values(json!(base), json!(base_repeat), json!({"v": valid})), NO_CHANGES);
        assert_eq!(
            check_values(json!(base), json!(base_repeat), json!({"v": invalid})),
            ["behavior value_changed $.v"]
        );
    }
}

#[test]
fn items_of_list_with_noisy_length_are_compared() {
    for key in ["id", "position"] {
        let list = |count: u32, price_increase: u32| {
            build_json_sample(Value::from_iter(
                (0..count).map(|n| json!({key: n, "price": n + price_increase})),
            ))
        };
        assert_eq!(format_groups(&check_samples(list(3, 0), list(4, 0), list(2, 0))), NO_CHANGES);
        assert_eq!(
            format_groups(&check_samples(list(3, 0), list(4, 0), list(5, 1))),
            ["behavior value_changed $[*].price"]
        );
        assert_eq!(
            format_groups(&check_samples(list(3, 0), list(4, 0), list(0, 0))),
            ["behavior length_changed $"]
        );
    }
    assert_eq!(
        format_groups(&check_samples(
            build_json_sample("[1,2]"),
            build_json_sample("[1,2,3]"),
            build_json_sample("[2,3,4,5]")
        )),
        ["behavior value_changed $[*]"]
    );
}

#[test]
fn row_created_on_each_run_is_compared() {
    let list = |id: usize, total: u32| {
        build_json_sample(json!([{"id": "old", "total": 1}, {"id": UUIDS[id], "total": total}]))
    };
    assert_eq!(format_groups(&check_samples(list(0, 5), list(1, 5), list(2, 5))), NO_CHANGES);
    assert_eq!(
        format_examples(&check_samples(list(0, 5), list(1, 5), list(2, 6))),
        ["$[1].total: 5 -> 6"]
    );
}

#[test]
fn row_with_short_generated_key_and_other_noise_is_compared() {
    let list = |run: u32, total: u32| {
        let created_row =
            json!({"id": 56 + run, "total": total, "made_ms": run, "url": format!("/{run}")});
        build_json_sample(json!({"orders": [{"id": 1, "total": 1}, created_row]}))
    };
    assert_eq!(format_groups(&check_samples(list(1, 5), list(2, 5), list(3, 5))), NO_CHANGES);
    assert_eq!(
        format_examples(&check_samples(list(1, 5), list(2, 5), list(3, 6))),
        ["$.orders[1].total: 5 -> 6"]
    );
}

#[test]
fn rotating_rows_do_not_suppress_length_change() {
    let feed =
        |ids: &[u32]| build_json_sample(Value::from_iter(ids.iter().map(|id| json!({"id": id}))));
    let check_target =
        |ids| format_groups(&check_samples(feed(&[3, 2, 1]), feed(&[4, 3, 2]), feed(ids)));
    assert_eq!(check_target(&[5, 4, 3]), NO_CHANGES);
    assert_eq!(check_target(&[3]), ["behavior item_removed $[*]"]);
    assert_eq!(check_target(&[5, 4, 3, 2, 1]), ["behavior item_added $[*]"]);
}

#[test]
fn only_token_in_page_is_noise() {
    let page = |token: &str, price: u32| {
        build_html_sample(format!(
            r#"<form><input name="nonce" value="{token}"><b>{price}</b> made {token}</form>"#
        ))
    };
    let check_target = |target| check_samples(page("aZ3+/x9Q==", 5), page("-_b7Kk2p==", 5), target);
    assert_eq!(format_groups(&check_target(page("0000fffe==", 5))), NO_CHANGES);
    for changed_page in [
        page("0000fffe==", 6),
        page("", 5),
        page("<b>error</b>==", 5),
        build_html_sample("<h1>Error</h1>"),
    ] {
        assert_eq!(format_groups(&check_target(changed_page)), ["behavior body_changed body"]);
    }
}

#[test]
fn timestamps_in_page_are_compared_as_single_tokens() {
    let page = |time: &str| build_html_sample(format!("<p>at {time}</p><p>ok</p>"));
    let times = ["2026-01-01 10:00:00", "2026-01-01 10:00:01", "2026-01-02 09:00:00"].map(page);
    let [base, base_repeat, target] = times;
    assert_eq!(format_groups(&diff_samples(base.clone(), target.clone())), NO_CHANGES);
    assert_eq!(
        format_groups(&check_samples(base.clone(), base_repeat, target.clone())),
        NO_CHANGES
    );
    assert_eq!(
        format_groups(&check_samples(base.clone(), base, target)),
        ["behavior body_changed body"]
    );
}

#[test]
fn generated_value_that_is_stable_on_base_is_compared() {
    for (old, new) in [(UUIDS[0], UUIDS[1]), ("2026-01-01T10:00:00Z", "2026-01-01T10:00:01Z")] {
        let [old, new] = [old, new].map(|value| build_json_sample(json!({"v": value})));
        let new = new.with_field("recorded_at_ms", 5000);
        assert_eq!(
            format_groups(&check_samples(old.clone(), old, new)),
            ["behavior value_changed $.v"]
        );
    }
}

#[test]
fn current_timestamp_is_noise_even_if_equal_in_both_base_runs() {
    const NOW: i64 = 1_800_000_000;
    let encoders: [fn(i64) -> Value; 2] = [
        |seconds| json!(seconds),
        |seconds| json!(jiff::Timestamp::from_second(seconds).unwrap().to_string()),
    ];
    for (encode, clock_offset) in
        encoders.into_iter().flat_map(|encode| [(encode, 0), (encode, 3600)])
    {
        let sample = |sent_ms: i64, reported_seconds: i64| {
            build_json_sample(json!({"t": encode(NOW + clock_offset + reported_seconds)}))
                .with_field("recorded_at_ms", NOW * 1000 + sent_ms)
        };
        assert_eq!(
            format_groups(&check_samples(sample(100, 0), sample(600, 0), sample(1100, 1))),
            NO_CHANGES
        );
        assert_eq!(
            format_groups(&check_samples(sample(100, 0), sample(600, 0), sample(1100, 900))),
            ["behavior value_changed $.t"]
        );
    }
}

#[test]
fn stable_part_of_noisy_location_is_compared() {
    let redirect_to =
        |location: &str| build_json_sample("{}").with_status(302).with_header("location", location);
    let check_target = |location| {
        format_groups(&check_samples(
            redirect_to("/orders/17"),
            redirect_to("/orders/18"),
            redirect_to(location),
        ))
    };
    assert_eq!(check_target("/orders/204"), NO_CHANGES);
    assert_eq!(check_target("/login"), ["behavior header_changed header.location"]);
}

#[test]
fn own_origin_of_each_build_is_normalised() {
    let build_sample = |origin: &str, link: &str| {
        build_json_sample(format!(r#"{{"next":"{link}/2","php":"{}"}}"#, link.replace('/', "\\/")))
            .with_header("location", &format!("{link}/home"))
            .with_field("origin", origin)
    };
    let [base, target] = ["http://127.0.0.1:3000", "http://localhost:400"];
    assert_eq!(
        format_groups(&check_samples(
            build_sample(base, base),
            build_sample(base, base),
            build_sample(target, target)
        )),
        NO_CHANGES
    );
    assert_eq!(
        format_groups(&diff_samples(build_sample(base, base), build_sample(target, target))),
        NO_CHANGES
    );
    assert_eq!(
        format_groups(&diff_samples(
            build_sample(base, base),
            build_sample(target, "http://localhost:4001")
        ))
        .len(),
        3
    );
}

#[test]
fn public_host_is_not_normalised_when_base_is_given() {
    let build_sample = |origin: &str, link: &str| {
        build_json_sample("{}")
            .with_header("location", link)
            .with_field("origin", origin)
            .with_request_header("host", "shop.test")
    };
    let base = || build_sample("http://127.0.0.1:3000", "https://shop.test/home");
    for link in ["http://shop.test/home", "http://127.0.0.1:3001/home"] {
        let report = check_samples(base(), base(), build_sample("http://127.0.0.1:3001", link));
        assert_eq!(format_groups(&report), ["behavior header_changed header.location"], "{link}");
    }
}

proptest::proptest! {
    #![proptest_config(crate::util::testing::create_proptest_config(300))]

    #[test]
    fn text_comparison_handles_any_mix_of_timestamps_masks_and_words(
        texts in proptest::array::uniform3("(2026-01-0[12] 10:00:0[12]|\\[REDACTED\\]|é|a| |<){0,8}")
    ) {
        let differs = texts[0] != texts[2];
        let [base, base_repeat, target] = texts.map(build_html_sample);
        check_samples(base.clone(), base_repeat, target.clone());
        proptest::prop_assert_eq!(get_counts(&check_samples(base.clone(), base, target))[0], u64::from(differs));
    }
}

#[test]
fn noise_is_learned_in_calls() {
    let build_sample = |key, amount| {
        build_sample_with_calls(&[build_call(
            "http://h/c",
            build_json_sample(format!(r#"{{"ref":{key},"amount":{amount}}}"#)),
        )])
    };
    assert_eq!(
        format_examples(&check_samples(build_sample(1, 5), build_sample(2, 5), build_sample(3, 6))),
        ["outbound[POST h/c] $.amount: 5 -> 6"]
    );
}
