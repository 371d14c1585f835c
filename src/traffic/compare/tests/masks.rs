//! Tests the comparison of secrets and masks.

use super::*;

#[test]
fn changed_secret_field_is_reported_masked() {
    let json_login = |secret: &str| {
        build_json_sample(json!({"access_token": secret, "deep": {"old": {"password": secret}}}))
    };
    let page =
        |secret: &str| build_html_sample(format!("<a href=\"/in?api_key={secret}&x=1\">in</a>"));
    let xml = |secret: &str| {
        build_body_sample("text/xml", format!("<r><password>{secret}</password></r>"))
    };
    let cookie = |secret: &str| {
        build_json_sample("{}").with_header("set-cookie", &format!("sid={secret}; Path=/"))
    };
    for build_sample in [json_login, page, xml, cookie] {
        let (base, target) = ([build_sample("s3cretAAAA1111")], [build_sample("s3cretBBBB2222")]);
        let comparison = compare_replays(&[build_sample("[REDACTED]")], &[&base, &base], &target);
        let detail = comparison.find_detail("r0", &Masker::default()).unwrap().unwrap();
        let report = build_report(comparison);
        assert_eq!((report["changed"].as_u64(), detail.outcome), (Some(1), "changed"));
        assert_eq!(detail.changes[0].after.as_ref().unwrap().get(), r#""[REDACTED]""#);
        let combined_output = format!("{report}{}", serde_json::to_string(&detail).unwrap());
        assert!(!combined_output.contains("s3cret"), "{combined_output}");
    }
}

#[test]
fn mask_in_recording_matches_any_value_except_null_or_missing() {
    let recorded = [
        build_json_sample(
            r#"{"token":"[REDACTED]","pin":"[REDACTED]","link":"/in?key=%5BREDACTED%5D&x=1"}"#,
        ),
        build_html_sample("<input value=\"[REDACTED]\"> 5"),
    ];
    let check_target = |text: &str, page: &str| {
        format_groups(&build_report(compare_replays(
            &recorded,
            &[],
            &[build_json_sample(text), build_html_sample(page)],
        )))
    };
    assert_eq!(
        check_target(
            r#"{"token":"abc","pin":1234,"link":"/in?key=k&x=1"}"#,
            "<input value=\"a b\"> 5"
        ),
        NO_CHANGES
    );
    assert_eq!(
        check_target(r#"{"token":null,"link":"/in?key=k&x=2"}"#, "<input value=\"a b\"> 6"),
        [
            "breaking field_removed $.pin",
            "breaking type_changed $.token",
            "behavior value_changed $.link",
            "behavior body_changed body"
        ]
    );
}
