//! Tests `--update`, Tool upgrades, and the size and readability of journal diffs.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::{
    CHEAP_JOURNAL, EXPENSIVE_JOURNAL, FLOW, add_price_rounding, create_watch_project,
    find_added_lines, run_replay,
};
use crate::support::{Reply, Sandbox, Server};

#[test]
fn update_accepts_intended_change_offline_with_minimal_diff() {
    let project = create_watch_project();
    project.run_git(".", &["init"]);
    project.run_git(".", &["add", "fix"]);
    assert_eq!(
        run_replay(&project, &["fix/", "--verify"])
            .assert_success()
            .assert_output_contains("2 passed")
            .stdout,
        ""
    );

    add_price_rounding(&project);
    run_replay(&project, &["fix/", "--verify"])
        .assert_exit_code(1)
        .assert_output_contains("2 failed")
        .assert_output_contains("--update");
    assert_eq!(project.run_git(".", &["diff"]), "");
    insta::assert_snapshot!(
        run_replay(&project, &["fix/", "--update"]).assert_success().combined_output()
    );
    run_replay(&project, &["fix/", "--verify"]).assert_success();

    let diff = project.run_git(".", &["diff", "--unified=0", CHEAP_JOURNAL]);
    for (sign, price) in [('-', "79.5"), ('+', "80")] {
        let value = format!(r#"{{"json":{{"price":{price},"title":"Kettle"}}}},"#);
        assert!(
            diff.lines().any(|line| line.starts_with(sign) && line.ends_with(&value)),
            "{diff}"
        );
    }
    assert!(diff.contains("80\"}}") && diff.contains(r#""amended":true"#), "{diff}");
    // Three blobs (the flow, an output and a request), the events that reference them, and the
    // journal's digest.
    let counts = project.run_git(".", &["diff", "--numstat"]);
    assert_eq!(counts, format!("9\t9\t{CHEAP_JOURNAL}\n6\t6\t{EXPENSIVE_JOURNAL}\n"));
    project.run(&["inspect", CHEAP_JOURNAL]).assert_success().assert_output_contains("[AMENDED]");
}

#[test]
fn update_does_not_modify_passing_journal() {
    let project = create_watch_project();
    let original = project.read(EXPENSIVE_JOURNAL);
    project.edit(FLOW, " is now ", " costs ");
    run_replay(&project, &["fix", "--update"])
        .assert_success()
        .assert_output_contains("1 passed, 1 updated")
        .assert_output_excludes(EXPENSIVE_JOURNAL);
    assert_eq!(project.read(EXPENSIVE_JOURNAL), original);
}

#[test]
fn update_rejects_change_that_needs_live_call_or_fails_flow() {
    let edits = [
        ("/quote/", "/price/", CHEAP_JOURNAL, "sends a different request"),
        ("default: 100", "default: 300", EXPENSIVE_JOURNAL, "makes a call that was not recorded"),
        ("body.price", "body.price | error", CHEAP_JOURNAL, "has a different outcome"),
    ];
    for (old, new, journal, reason) in edits {
        let project = create_watch_project();
        let before = project.read(journal);
        project.edit(FLOW, old, new);
        let output = run_replay(&project, &[journal, "--update"])
            .assert_exit_code(1)
            .assert_output_contains(reason);
        output
            .assert_output_contains("record the journal again")
            .assert_output_excludes("--update");
        assert_eq!(project.read(journal), before);
    }
    let project = create_watch_project();
    run_replay(&project, &[&project.get_last_run_id(), "--update"])
        .assert_exit_code(2)
        .assert_output_contains("runs export");
}

#[test]
fn update_accepts_moved_flow_file_but_rejects_different_flow() {
    let project = create_watch_project();
    project.write(
        "flows/other.yaml",
        "name: other\ninputs: {item: {type: string}}\nsteps: [{id: a, transform: 1}]",
    );
    run_replay(&project, &["fix", "--update", "--flow", "flows/other.yaml"])
        .assert_exit_code(2)
        .assert_output_contains("belongs to another flow");
    fs::rename(project.path(FLOW), project.path("flows/prices.yaml")).unwrap();
    run_replay(&project, &["fix", "--verify"]).assert_exit_code(2);
    run_replay(&project, &["fix", "--update", "--flow", "flows/prices.yaml"])
        .assert_success()
        .assert_output_contains(r#"now:      "flows/prices.yaml""#);
    run_replay(&project, &["fix", "--verify"]).assert_success();
}

#[test]
fn symlinked_journal_resolves_its_flow_after_update() {
    let project = create_watch_project();
    std::os::unix::fs::symlink(project.path(CHEAP_JOURNAL), project.path("link.journal.json"))
        .unwrap();
    add_price_rounding(&project);
    run_replay(&project, &["link.journal.json", "--update"]).assert_success();
    run_replay(&project, &["link.journal.json", CHEAP_JOURNAL, "--verify"]).assert_success();
}

#[test]
fn tool_upgrade_is_verified_only_by_calls_and_output() {
    let (server, project) = (Server::start(|_| Reply::json(r#"{"n":4}"#)), Sandbox::new());
    let write_tool = |version: &str, steps: &str| {
        let steps = steps.replace("URL", &server.url);
        let text = format!("name: t\nversion: {version}\ncapabilities: [net]\nsteps: [{steps}]");
        project.write(&format!("flows/tools/t@{version}.yaml"), text);
    };
    let [get, post] = ["{id: get, http.get: URL/a}", "{id: post, http.post: URL/b}"];
    write_tool("1.0.0", &format!("{get}, {post}, {{id: out, transform: steps.get.body.n}}"));
    project.record_steps("- {id: use, tool: t@1.0.0}").assert_success();
    project.edit("flows/flow.yaml", "1.0.0", "2.0.0");

    let renamed = "{id: x, http.get: URL/a}, {id: n, transform: steps.x.body}, \
                   {id: y, http.post: URL/b}, {id: z, transform: steps.n.n}";
    write_tool("2.0.0", renamed);
    project.verify().assert_success();
    let output_step = "{id: out, transform: steps.get.body.n}";
    let changed = [
        (renamed.replace("steps.n.n", "steps.n.n + 1"), "step `use` has a different output"),
        (renamed.replace("URL/b", "URL/c"), "sends a different request"),
        (format!("{get}, {output_step}"), "no longer makes a recorded call: POST"),
        (
            format!("{get}, {post}, {{id: more, http.get: URL/a}}, {output_step}"),
            "was not recorded",
        ),
    ];
    for (steps, reason) in changed {
        write_tool("2.0.0", &steps);
        project.verify().assert_exit_code(1).assert_output_contains(reason);
    }

    // The second write must not match the recorded response of the removed first write.
    write_tool("2.0.0", "{id: a, http.post: URL/a}, {id: b, http.post: URL/b}");
    project
        .run(&["run", "flows/flow.yaml", "--record-journal", "fix/flow.journal.json"])
        .assert_success();
    write_tool("2.0.0", "{id: b, http.post: URL/b}");
    run_replay(&project, &["fix", "--update"])
        .assert_exit_code(1)
        .assert_output_contains("record the journal again");
}

#[test]
fn rerecording_changes_only_lines_that_differ() {
    static REQUESTS: AtomicU64 = AtomicU64::new(0);
    static DAY: AtomicU64 = AtomicU64::new(1);
    let server = Server::start(|request| {
        let day = if request.path() == "/5" { DAY.load(Ordering::SeqCst) } else { 1 };
        // Vary the delay so that the items finish in a different order in each run.
        let delay = Duration::from_millis(REQUESTS.fetch_add(7, Ordering::SeqCst) % 23);
        let reply = Reply::json(format!(r#"{{"at":"{}"}}"#, request.path())).with_delay(delay);
        reply.header("date", &format!("Mon, 0{day} Feb 2027 10:00:00 GMT"))
    });
    let project = Sandbox::new();
    let record = || {
        let steps = "
- id: each
  for_each:
    over: '[range(12)]'
    parallel: 6
    steps:
      - {id: get, http.get: 'URL/${{ item }}'}
      - {id: post, http.post: {url: URL/log, json: '${{ steps.get.body }}'}}
    output: steps.get.body";
        project.record_steps(&steps.replace("URL", &server.url)).assert_success();
        project.read("fix/flow.journal.json")
    };
    let changed_prefixes = |old: &str, new: &str| -> Vec<String> {
        assert_eq!(old.lines().count(), new.lines().count());
        let to_prefix =
            |line: &str| line.split("_digest").next().unwrap().chars().take(48).collect();
        find_added_lines(old, new).into_iter().map(to_prefix).collect()
    };
    let (first, second) = (record(), record());
    let metadata_lines = changed_prefixes(&first, &second);
    assert!(
        matches!(&metadata_lines[..], [a, b] if a.starts_with("\"run\"") && b.starts_with("\"digest\""))
    );

    DAY.store(2, Ordering::SeqCst);
    let third = record();
    let changed = changed_prefixes(&second, &third);
    assert_eq!(changed.len(), 5, "{changed:#?}");
    assert!(changed[1..3].iter().all(|line| line.contains("each[5]/get")), "{changed:#?}");
    assert!(find_added_lines(&second, &third)[3].contains("02 Feb"));
}

#[test]
fn large_payload_artifact_is_kept_by_update_and_required_by_verify() {
    let server = Server::start(|_| Reply::text("large\r\n".repeat(200_000)));
    let project = Sandbox::new();
    let steps = format!(
        "- {{id: get, http.get: {}}}\n- {{id: n, transform: steps.get.body | length}}",
        server.url
    );
    project.record_steps(&steps).assert_success();
    assert!(project.read("fix/flow.journal.json").len() < 5000);
    project.edit("flows/flow.yaml", "length", "length + 1");
    run_replay(&project, &["fix", "--update"]).assert_success().assert_output_contains("1400001");
    project.verify().assert_success();

    let files =
        fs::read_dir(project.path("fix/flow.artifacts")).unwrap().map(|it| it.unwrap().path());
    let artifacts: Vec<_> = files.filter(|file| !file.ends_with(".gitattributes")).collect();
    assert_eq!(artifacts.len(), 1);
    fs::write(&artifacts[0], "large\n".repeat(200_000)).unwrap();
    project.verify().assert_exit_code(2).assert_output_contains("was modified or truncated");
    fs::remove_file(&artifacts[0]).unwrap();
    project
        .verify()
        .assert_exit_code(2)
        .assert_output_contains("artifact")
        .assert_output_contains("is missing");
}
