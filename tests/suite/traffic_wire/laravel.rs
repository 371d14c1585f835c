//! Tests the replay side of the Laravel package's protocol against a PHP service.

use super::*;

fn create_project() -> Sandbox {
    let mut checkout = build_exchange("POST /checkout", json!({"paid": true}));
    checkout["outbound"] = json!([{
        "request": {"method": "POST", "url": "https://pay.test/charges", "headers": [], "body": {"json": {"amount": 100}}},
        "response": checkout["response"],
    }]);
    let sandbox = create_project_with_snapshot([checkout]);
    sandbox.write("browserflow.toml", "[replay]\nallow_writes = ['*']\nreset = 'true'");
    sandbox
}

fn start_php_server(sandbox: &Sandbox, fault: &str) -> (String, ChildProcess) {
    let mut php = Command::new("php");
    php.args(["-q", "-S", "127.0.0.1:0", &get_fixture_path("laravel.php")]);
    let mut php =
        ChildProcess::start(php.env("FAULT", fault).env("STATE", sandbox.temp_directory()));
    (php.read_next_url(), php)
}

#[test]
fn calls_are_stubbed_and_compared_without_proxy() {
    let sandbox = create_project();
    let (healthy, overcharging) =
        (start_php_server(&sandbox, ""), start_php_server(&sandbox, "overcharges"));
    assert_verified(run_check(&sandbox, &healthy.0, &[]), 1);
    assert_eq!(
        list_changes(
            &run_check(&sandbox, &overcharging.0, &["--base", &healthy.0]).assert_exit_code(1)
        ),
        ["POST /checkout value_changed outbound[POST pay.test/charges] $.amount x1"]
    );
}

#[test]
fn advertised_but_unreadable_calls_fail_check() {
    let sandbox = create_project();
    for fault in ["lost", "garbled", "short"] {
        let (url, _php) = start_php_server(&sandbox, fault);
        run_check(&sandbox, &url, &[])
            .assert_exit_code(1)
            .assert_output_contains("cannot read the outbound calls");
        let (target, _healthy) = start_php_server(&sandbox, "");
        run_check(&sandbox, &target, &["--base", &url])
            .assert_exit_code(2)
            .assert_output_contains("cannot read the outbound calls");
    }
}

#[test]
fn no_request_is_sent_to_build_that_cannot_stub_calls() {
    let sandbox = create_project();
    let (rejecting, healthy) =
        (start_php_server(&sandbox, "refuses"), start_php_server(&sandbox, ""));
    run_check(&sandbox, &rejecting.0, &[])
        .assert_exit_code(1)
        .assert_output_contains("was not sent");
    let without_package = start_service(|_| Reply::json("{}"));
    run_check(&sandbox, &without_package.url, &["--base", &healthy.0])
        .assert_exit_code(2)
        .assert_output_contains("to the real services");
    assert!(!sandbox.temp_directory().join("made-e0").exists());
    assert_eq!(get_non_probe_requests(&without_package), []);
}
