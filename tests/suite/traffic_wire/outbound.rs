//! Tests that real clients' outbound calls are recorded through the proxy and stubbed on replay.

use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, OnceLock};

use rustls::pki_types::PrivateKeyDer;
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::support::create_crypto_provider;
use crate::support::tools::find_tool;

/// Each of these scripts posts $BODY to $URL, and prints the response body and status.
const CURL: &str =
    r#"curl -sS -H 'content-type: application/json' -d "$BODY" -w ' %{http_code}' "$URL""#;
const PYTHON: &str = r#"python3 -c '
import os, urllib.request as u
try: r = u.urlopen(u.Request(os.environ["URL"], os.environ["BODY"].encode(), {"content-type": "application/json"}))
except u.HTTPError as e: r = e
print(r.read().decode(), r.status, end="")'"#;
const NODE: &str = r#""$NODE" --no-warnings -e '
fetch(process.env.URL, {method: "POST", body: process.env.BODY, headers: {"content-type": "application/json"}})
  .then(async (r) => process.stdout.write(`${await r.text()} ${r.status}`, () => process.exit()))'"#;
const PHP: &str = r#"php -r '$c = curl_init(getenv("URL"));
curl_setopt_array($c, [CURLOPT_POSTFIELDS => getenv("BODY"), CURLOPT_HTTPHEADER => ["content-type: application/json"]]);
curl_exec($c); echo " ", curl_getinfo($c, CURLINFO_HTTP_CODE);'"#;

/// A stub payment gateway with a self-signed certificate. It counts TLS connections.
struct Gateway {
    url: String,
    certificate: String,
    connection_count: Arc<AtomicUsize>,
    http_server: Server,
    _guards: (tokio::runtime::Runtime, Sandbox),
}

impl Gateway {
    fn start() -> Self {
        let (sandbox, runtime) = (Sandbox::new(), create_runtime());
        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        sandbox.write("gateway.pem", identity.cert.pem());
        let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
        let config = rustls::ServerConfig::builder_with_provider(create_crypto_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.into()], key);
        let tls = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
        let http_server = Server::start(|_| Reply::json(r#"{"paid":true}"#));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://localhost:{}", listener.local_addr().unwrap().port());
        let connection_count = Arc::<AtomicUsize>::default();
        let (count, backend) =
            (connection_count.clone(), http_server.url["http://".len()..].to_owned());
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::SeqCst);
                let (handshake, backend) =
                    (tls.accept(stream), TcpStream::connect(backend.clone()));
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut backend.await?).await
                });
            }
        });
        let certificate = sandbox.path("gateway.pem").to_str().unwrap().to_owned();
        Self { url, certificate, connection_count, http_server, _guards: (runtime, sandbox) }
    }
}

/// A service that runs a shell script for each request, configured only by the output of `ca env`.
struct Shop {
    server: Server,
    env_script: Arc<OnceLock<String>>,
    runtime: &'static str,
}

impl Shop {
    fn start(runtime: &'static str, script: &str, url: String, amount: u32) -> Self {
        let env_script = Arc::<OnceLock<String>>::default();
        let (shared_env_script, script) = (env_script.clone(), script.to_owned());
        let server = start_service(move |_| {
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!("{}\n{script}", shared_env_script.wait())]).env_clear();
            shell
                .env("PATH", std::env::var_os("PATH").unwrap())
                .env("NODE", find_tool("conda/bin/node"));
            shell.env("no_proxy", "localhost").env("URL", &url);
            shell.env("BODY", json!({"amount": amount, "card_number": "planted-4242"}).to_string());
            Reply::text(CommandOutput::capture(&mut shell).combined_output())
        });
        Self { server, env_script, runtime }
    }

    fn use_proxy(&self, sandbox: &Sandbox, proxy: &str) {
        let args = [
            "traffic",
            "ca",
            "env",
            "--runtime",
            self.runtime,
            "--proxy",
            &proxy["http://".len()..],
        ];
        self.env_script.set(sandbox.run(&args).assert_success().stdout).unwrap();
    }

    fn record(&self, gateway: &Gateway) -> Sandbox {
        let sandbox = Sandbox::new();
        let settings = "[replay]\ntimeout_ms = 120000\nallow_writes = ['*']\n[http]\nca_file";
        sandbox.write("browserflow.toml", format!("{settings} = '{}'", gateway.certificate));
        let mut recorder =
            Recorder::start(&sandbox, &self.server.url, &["--outbound-listen", "127.0.0.1:0"]);
        self.use_proxy(&sandbox, &recorder.process.read_next_url());
        assert_eq!(recorder.post("/checkout", json!({})).body, r#"{"paid":true} 200"#);
        recorder
            .stop()
            .assert_output_contains("created the certificate authority")
            .assert_output_contains("outbound calls: 1");
        sandbox
    }

    fn run_check(&self, sandbox: &Sandbox, extra_args: &[&str]) -> CommandOutput {
        let flags = [&["--outbound-proxy", "127.0.0.1:0"], extra_args].concat();
        let mut process =
            ChildProcess::start(&mut build_check_command(sandbox, &self.server.url, &flags));
        self.use_proxy(sandbox, &process.read_next_url());
        process.wait()
    }
}

fn assert_calls_are_intercepted(runtime: &'static str, client: &str) {
    let gateway = Gateway::start();
    let start_shop =
        |path: &str, amount| Shop::start(runtime, client, format!("{}{path}", gateway.url), amount);
    let charges = "/charges?api_key=planted-key";
    let sandbox = start_shop(charges, 100).record(&gateway);
    sandbox.assert_no_file_contains("planted");
    let call = format!("outbound[POST {}/charges]", &gateway.url["https://".len()..]);

    assert_verified(start_shop(charges, 100).run_check(&sandbox, &[]), 1);
    let output = start_shop(charges, 101)
        .run_check(&sandbox, &[])
        .assert_exit_code(1)
        .assert_output_excludes("planted");
    assert_eq!(list_changes(&output), [format!("POST /checkout value_changed {call} $.amount x1")]);
    let output = start_shop("/refunds", 100)
        .run_check(&sandbox, &[])
        .assert_exit_code(1)
        .assert_output_contains(" 599")
        .assert_output_contains("breaking");
    assert!(
        list_changes(&output)
            .iter()
            .any(|change| change.contains("call_added") && change.contains("/refunds"))
    );
    assert_eq!(gateway.connection_count.load(Ordering::SeqCst), 1);

    // Clients proxy plain HTTP differently from HTTPS.
    let start_http_shop =
        || Shop::start(runtime, client, format!("{}/charges", gateway.http_server.url), 100);
    assert_verified(start_http_shop().run_check(&start_http_shop().record(&gateway), &[]), 1);
    assert_eq!(gateway.http_server.requests().len(), 2);
}

#[test]
fn request_with_failed_outbound_call_is_skipped_with_reason() {
    let gateway = Gateway::start();
    let shop = Shop::start("curl", CURL, format!("{}/charges", gateway.url), 100);
    let sandbox_without_ca = Sandbox::new();
    let mut recorder = Recorder::start(
        &sandbox_without_ca,
        &shop.server.url,
        &["--outbound-listen", "127.0.0.1:0"],
    );
    shop.use_proxy(&sandbox_without_ca, &recorder.process.read_next_url());
    assert!(recorder.post("/checkout", json!({})).body.ends_with(b"502"));
    recorder
        .stop()
        .assert_output_contains("an outbound call failed")
        .assert_output_contains("certificate");
}

#[test]
fn curl_calls_are_intercepted() {
    assert_calls_are_intercepted("curl", CURL);
}

#[test]
fn python_calls_are_intercepted() {
    assert_calls_are_intercepted("python", PYTHON);
}

#[test]
fn node_calls_are_intercepted() {
    assert_calls_are_intercepted("node", NODE);
}

#[test]
fn php_calls_are_intercepted() {
    assert_calls_are_intercepted("php", PHP);
}

#[test]
fn removed_and_duplicated_calls_are_detected_and_changed_call_can_be_accepted() {
    let gateway = Gateway::start();
    let start_shop = |script: &str, amount| {
        Shop::start("curl", script, format!("{}/charges", gateway.url), amount)
    };
    let sandbox = start_shop(CURL, 100).record(&gateway);
    let has_change = |output: CommandOutput, kind: &str| {
        list_changes(&output.assert_exit_code(1)).iter().any(|change| change.contains(kind))
    };

    let direct = start_shop(CURL, 100);
    run_check(&sandbox, &direct.server.url, &[])
        .assert_exit_code(2)
        .assert_output_contains("--outbound-proxy");
    assert_eq!(get_non_probe_requests(&direct.server), []);
    assert!(has_change(
        start_shop(&format!("{CURL}; {CURL} >/dev/null"), 100).run_check(&sandbox, &[]),
        "call_added"
    ));
    start_shop(&format!("unset CURL_CA_BUNDLE; {CURL}"), 100)
        .run_check(&sandbox, &[])
        .assert_exit_code(1)
        .assert_output_contains("call_removed");
    assert_eq!(gateway.connection_count.load(Ordering::SeqCst), 1);
    let bypass_script = format!("{CURL} --noproxy '*' --cacert {}", gateway.certificate);
    assert!(has_change(start_shop(&bypass_script, 100).run_check(&sandbox, &[]), "call_removed"));

    start_shop(CURL, 101).run_check(&sandbox, &["--save", "new.jsonl"]).assert_exit_code(1);
    sandbox.run(&["traffic", "accept", "new.jsonl", "--baseline", SNAPSHOT]).assert_success();
    assert_verified(
        start_shop(CURL, 101)
            .run_check(&sandbox, &["--concurrency", "4"])
            .assert_output_contains("one request at a time"),
        1,
    );
    sandbox.assert_no_file_contains("planted");
}

#[test]
fn call_with_generated_id_is_stubbed_and_compared() {
    let gateway = Gateway::start();
    let start_shop =
        |id: String| Shop::start("curl", CURL, format!("{}/orders/{id}", gateway.url), 100);
    let start_shop_with_new_id = || start_shop(uuid::Uuid::new_v4().to_string());
    let sandbox = start_shop_with_new_id().record(&gateway);
    assert_verified(start_shop_with_new_id().run_check(&sandbox, &[]), 1);
    let call = format!("outbound[POST {}/orders/{{id}}]", &gateway.url["https://".len()..]);
    assert_eq!(
        list_changes(&start_shop("0".into()).run_check(&sandbox, &[]).assert_exit_code(1)),
        [format!("POST /checkout value_changed {call} url x1")]
    );
    start_shop("undefined".into())
        .run_check(&sandbox, &[])
        .assert_exit_code(1)
        .assert_output_contains(" 599");
}

#[test]
fn call_during_overlapping_requests_is_attributed_to_neither() {
    let gateway = Server::start(|_| Reply::json("{}"));
    // Each request waits for the other request, and then for the outbound call.
    let barrier = Barrier::new(3);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = Sandbox::new();
    let upstream = format!("http://{}", listener.local_addr().unwrap());
    let mut recorder = Recorder::start(&sandbox, &upstream, &["--outbound-listen", "127.0.0.1:0"]);
    let proxy = recorder.process.read_next_url();
    let call = || {
        CommandOutput::capture(Command::new("curl").args([
            "-s",
            "--noproxy",
            "",
            "-x",
            &proxy,
            &gateway.url,
        ]))
        .assert_success()
    };
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| recorder.get("/a"));
            scope.spawn(|| {
                let mut stream = BufReader::new(listener.accept().unwrap().0);
                stream.by_ref().lines().find(|line| line.as_ref().unwrap().is_empty());
                barrier.wait();
                barrier.wait();
                std::io::Write::write_all(stream.get_mut(), b"HTTP/1.1 204 No Content\r\n\r\n")
                    .unwrap();
            });
        }
        barrier.wait();
        call();
        barrier.wait();
    });
    call();
    recorder
        .stop()
        .assert_output_contains("2 will not be replayed: it overlapped")
        .assert_output_contains("outside any request");
    assert!(!sandbox.read(SNAPSHOT).contains(&gateway.url));
}

#[test]
fn call_between_requests_fails_check_unless_base_also_makes_it() {
    let [base, target] = [(); 2].map(|()| start_service(|_| Reply::json("{}")));
    for (first_pass_with_call, code) in [(1, 0), (3, 2)] {
        let sandbox = create_project_with_snapshot([build_exchange("GET /a", json!({}))]);
        let reset = format!(
            "echo >> passes; until [ -s proxy ]; do sleep 0.05; done
            [ $(wc -l < passes) -lt {first_pass_with_call} ] || curl -sx $(cat proxy) -d a pay.test/charge"
        );
        let flags = ["--base", &base.url, "--outbound-proxy", "127.0.0.1:0", "--reset", &reset];
        let mut process =
            ChildProcess::start(&mut build_check_command(&sandbox, &target.url, &flags));
        sandbox.write("proxy", process.read_next_url());
        process.wait().assert_exit_code(code).assert_output_contains("POST pay.test/charge");
    }
}

#[test]
fn concurrent_commands_create_one_certificate_authority() {
    let sandbox = Sandbox::new();
    let stderr_outputs = std::thread::scope(|scope| {
        let run_ca_env =
            || sandbox.run(&["traffic", "ca", "env", "--runtime", "curl"]).assert_success().stderr;
        [(); 12].map(|()| scope.spawn(run_ca_env)).map(|thread| thread.join().unwrap())
    });
    assert_eq!(stderr_outputs.concat().matches("created the certificate authority").count(), 1);
}

#[test]
fn ca_key_has_mode_0600_and_is_reused_and_proxy_binds_only_to_loopback() {
    let sandbox = create_project_with_snapshot([build_exchange("GET /a", json!({}))]);
    sandbox.run(&["traffic", "ca", "init"]).assert_success();
    let key = sandbox.read(".browserflow/ca-key.pem");
    assert_eq!(
        sandbox.path(".browserflow/ca-key.pem").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(sandbox.read(".browserflow/.gitignore"), "*\n");
    sandbox.run(&["traffic", "ca", "init"]).assert_success().assert_output_contains("is kept");
    assert_eq!(sandbox.read(".browserflow/ca-key.pem"), key);
    run_check(&sandbox, &start_unavailable_server().url, &["--outbound-proxy", "0.0.0.0:0"])
        .assert_exit_code(2)
        .assert_output_contains("only on loopback");
}
