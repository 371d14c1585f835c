//! Tests of certificate validation, HTTP/2 and proxy tunnels.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use rcgen::{BasicConstraints, Certificate, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde_json::json;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use super::start_raw_server;
use crate::support::{Sandbox, create_crypto_provider};

/// An HTTPS server that responds with the HTTP version and the body of each request.
struct TlsServer {
    url: String,
    ca_pem: String,
    _runtime: Runtime,
}

impl TlsServer {
    fn start(protocol: &str, configure: impl FnOnce(&mut CertificateParams)) -> Self {
        let (ca_key, key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
        let mut ca_params = CertificateParams::default();
        ca_params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca_params.distinguished_name.push(DnType::CommonName, "Test authority");
        let ca_pem = ca_params.self_signed(&ca_key).unwrap().pem();
        let mut leaf = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        configure(&mut leaf);
        let leaf = leaf.signed_by(&key, &Issuer::new(ca_params, ca_key)).unwrap();
        Self::serve(protocol, &leaf, &key, ca_pem)
    }

    /// Starts a server whose self-signed certificate has `CA:TRUE` and is the trust anchor.
    fn start_self_signed(configure: impl FnOnce(&mut CertificateParams)) -> Self {
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        configure(&mut params);
        let certificate = params.self_signed(&key).unwrap();
        Self::serve("h2", &certificate, &key, certificate.pem())
    }

    /// `protocols` is a comma-separated ALPN list.
    fn serve(protocols: &str, certificate: &Certificate, key: &KeyPair, ca_pem: String) -> Self {
        let mut config = rustls::ServerConfig::builder_with_provider(create_crypto_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                key.serialize_der().try_into().unwrap(),
            )
            .unwrap();
        config.alpn_protocols = protocols.split(',').map(Vec::from).collect();

        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let acceptor = TlsAcceptor::from(Arc::new(config));
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let handshake = acceptor.accept(stream);
                tokio::spawn(async move {
                    let stream = TokioIo::new(handshake.await?);
                    Builder::new(TokioExecutor::new())
                        .serve_connection(stream, service_fn(echo_request))
                        .await
                });
            }
        });
        Self { url, ca_pem, _runtime: runtime }
    }

    fn create_trusting_sandbox(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write("certs/company.pem", &self.ca_pem);
        sandbox.write("browserflow.toml", "[http]\nca_file = 'certs/company.pem'\n");
        sandbox
    }

    fn build_post_step(&self) -> String {
        format!("http.post: {{url: '{}', body: hi}}", self.url)
    }

    fn send_post(&self, sandbox: &Sandbox) -> serde_json::Value {
        sandbox.run_and_verify(&format!("- {{id: a, {}}}", self.build_post_step()))["body"].take()
    }
}

async fn echo_request(
    request: hyper::Request<Incoming>,
) -> Result<hyper::Response<Full<Bytes>>, h2::Error> {
    let version = request.version();
    match request.uri().path() {
        "/http1-only" if version == hyper::Version::HTTP_2 => {
            return Err(h2::Reason::HTTP_1_1_REQUIRED.into());
        }
        "/authority" => {
            let host = request.headers().get("host");
            return Ok(hyper::Response::new(format!("{} {host:?}", request.uri()).into()));
        }
        _ => {}
    }
    let body = request.collect().await.unwrap().to_bytes();
    Ok(hyper::Response::new(format!("{version:?} {}", String::from_utf8_lossy(&body)).into()))
}

#[test]
fn custom_ca_is_trusted_via_ca_file_or_ssl_cert_file() {
    let server = TlsServer::start("http/1.1", |_| {});
    assert_eq!(server.send_post(&server.create_trusting_sandbox()), "HTTP/1.1 hi");
    let sandbox = Sandbox::new().env("SSL_CERT_FILE", "bundle.pem");
    sandbox.write("bundle.pem", &server.ca_pem);
    assert_eq!(server.send_post(&sandbox), "HTTP/1.1 hi");
}

#[test]
fn ca_file_applies_to_browser_endpoint() {
    let server = TlsServer::start("http/1.1", |_| {});
    let sandbox = server.create_trusting_sandbox();
    let (settings, step) = (sandbox.read("browserflow.toml"), "browser: [goto: 'about:blank']");
    let endpoint = format!("[browser]\nendpoint = '{}'\n", server.url);
    sandbox.write("browserflow.toml", &endpoint);
    sandbox.assert_step_fails(step, "browser", "browser_attach_failed", "invalid peer certificate");
    sandbox.write("browserflow.toml", settings + &endpoint);
    sandbox.assert_step_fails(step, "browser", "browser_attach_failed", "not the debugging port");
}

#[test]
#[cfg(target_os = "linux")]
fn ssl_cert_file_does_not_replace_system_roots() {
    let server = TlsServer::start("http/1.1", |_| {});
    let sandbox = Sandbox::new().env("SSL_CERT_FILE", "none.pem");
    // If this empty file replaced the system roots, the root store would be empty.
    sandbox.write("none.pem", "");
    sandbox.assert_step_fails(
        &server.build_post_step(),
        "network",
        "certificate_untrusted",
        "not from a trusted authority",
    );
}

#[test]
fn invalid_certificate_fails_write_before_sending() {
    let server = TlsServer::start("h2", |_| {});
    let other_ca_sandbox = TlsServer::start("h2", |_| {}).create_trusting_sandbox();
    other_ca_sandbox.assert_step_fails(
        &server.build_post_step(),
        "network",
        "certificate_untrusted",
        "not from a trusted authority",
    );

    let expired =
        TlsServer::start("h2", |params| params.not_after = rcgen::date_time_ymd(2001, 1, 1));
    expired.create_trusting_sandbox().assert_step_fails(
        &expired.build_post_step(),
        "network",
        "certificate_expired",
        "certificate has expired",
    );

    let name = rcgen::SanType::DnsName("other.test".try_into().unwrap());
    let other = TlsServer::start("h2", |params| params.subject_alt_names = vec![name]);
    other.create_trusting_sandbox().assert_step_fails(
        &other.build_post_step(),
        "network",
        "certificate_name_mismatch",
        "for another host name",
    );
}

#[test]
fn traffic_check_trusts_custom_ca_from_ca_file() {
    let server = TlsServer::start("http/1.1", |_| {});
    let receives_response = |sandbox: Sandbox| {
        sandbox.write_snapshot("a.jsonl", &["GET /"], "{}");
        sandbox
            .run(&["traffic", "check", "-s", "a.jsonl", "-t", &server.url])
            .stdout
            .contains("HTTP/1.1")
    };
    assert!(receives_response(server.create_trusting_sandbox()));
    assert!(!receives_response(Sandbox::new()));
}

#[test]
fn browser_rejects_untrusted_certificate() {
    let (server, sandbox) = (TlsServer::start("h2", |_| {}), Sandbox::new());
    let step = format!("{{id: a, mode: read, browser: [goto: '{}']}}", server.url);
    sandbox.write("flows/visit.yaml", format!("name: visit\nsteps: [{step}]"));
    sandbox
        .run(&["run", "flows/visit.yaml"])
        .assert_run_fails(1, "page_load_failed")
        .assert_output_contains("ERR_CERT_AUTHORITY_INVALID");
}

#[test]
fn invalid_ca_file_is_named_in_error() {
    let server = TlsServer::start("h2", |_| {});
    let sandbox = server.create_trusting_sandbox();
    sandbox.write("certs/company.pem", "not a certificate");
    sandbox.assert_step_fails(
        &server.build_post_step(),
        "network",
        "invalid_ca_file",
        "`ca_file` under [http] names does not contain",
    );
}

#[test]
fn parallel_requests_use_http2() {
    let server = TlsServer::start("h2", |_| {});
    let output = server.create_trusting_sandbox().run_and_verify(&format!(
        "
- id: each
  for_each:
    over: '[range(40)]'
    parallel: 8
    steps:
      - {{id: post, http.post: {{url: '{}', body: 'n${{{{ item }}}}'}}}}
    output: steps.post.body",
        server.url
    ));
    let expected: Vec<_> = (0..40).map(|number| format!("HTTP/2.0 n{number}")).collect();
    assert_eq!(output, json!(expected));
}

#[test]
fn https_is_tunneled_through_proxy_with_connect() {
    let name = rcgen::SanType::DnsName("shop.test".try_into().unwrap());
    let mut server = TlsServer::start("h2", |params| params.subject_alt_names = vec![name]);
    let address = server.url.replace("https://", "");
    server.url = server.url.replace("127.0.0.1", "shop.test");
    let heads = Arc::new(Mutex::new(Vec::new()));
    let head_log = heads.clone();
    let proxy = start_raw_server(move |mut connection| {
        let head = connection.read_request_head();
        head_log.lock().unwrap().push(head.clone());
        if !head.contains("Basic YW5uOnB3") {
            connection.send("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
            return;
        }
        connection.send("HTTP/1.1 200 OK\r\n\r\n");
        connection.tunnel_to(&address);
    });
    let sandbox =
        server.create_trusting_sandbox().env("HTTPS_PROXY", &proxy.replace("//", "//ann:pw@"));
    assert_eq!(server.send_post(&sandbox), "HTTP/2.0 hi");
    assert!(heads.lock().unwrap()[0].starts_with(&server.url.replace("https://", "CONNECT ")));
    let sandbox = server.create_trusting_sandbox().env("HTTPS_PROXY", &proxy);
    sandbox.assert_step_fails(
        &server.build_post_step(),
        "network",
        "connection_failed",
        "proxy authorization required",
    );
}

#[test]
fn self_signed_certificate_in_ca_file_is_trusted() {
    let server = TlsServer::start_self_signed(|_| {});
    assert_eq!(server.send_post(&server.create_trusting_sandbox()), "HTTP/2.0 hi");
    let other_sandbox = TlsServer::start_self_signed(|_| {}).create_trusting_sandbox();
    other_sandbox.assert_step_fails(
        &server.build_post_step(),
        "network",
        "certificate_untrusted",
        "not from a trusted authority",
    );

    let server = TlsServer::start_self_signed(|params| {
        params.subject_alt_names.clear();
        params.distinguished_name.push(DnType::CommonName, "127.0.0.1");
    });
    assert_eq!(server.send_post(&server.create_trusting_sandbox()), "HTTP/2.0 hi");
}

#[test]
fn self_signed_certificate_needs_a_matching_name_and_validity_period() {
    let assert_rejected = |configure: fn(&mut CertificateParams), code, expected| {
        let server = TlsServer::start_self_signed(configure);
        server.create_trusting_sandbox().assert_step_fails(
            &server.build_post_step(),
            "network",
            code,
            expected,
        );
    };
    assert_rejected(
        |params| params.not_after = rcgen::date_time_ymd(2003, 1, 1),
        "certificate_expired",
        "has expired",
    );
    assert_rejected(
        |params| params.not_before = rcgen::date_time_ymd(3000, 1, 1),
        "certificate_not_yet_valid",
        "not valid yet",
    );
    assert_rejected(
        |params| params.subject_alt_names.clear(),
        "certificate_name_mismatch",
        "for another host name",
    );
    assert_rejected(
        |params| {
            params.subject_alt_names =
                vec![rcgen::SanType::DnsName("nas.test".try_into().unwrap())];
            params.distinguished_name.push(DnType::CommonName, "127.0.0.1");
        },
        "certificate_name_mismatch",
        "for another host name",
    );
}

#[test]
fn host_header_becomes_the_http2_authority() {
    let server = TlsServer::start("h2", |_| {});
    let sandbox = server.create_trusting_sandbox();
    let build_step = |host| {
        format!("http.get: {{url: '{}/authority', headers: {{host: '{host}'}}}}", server.url)
    };
    let output = sandbox.run_and_verify(&format!("- {{id: a, {}}}", build_step("blog.test:8443")));
    assert_eq!(output["body"], "https://blog.test:8443/authority None");
    sandbox.assert_step_fails(
        &build_step("a b"),
        "expression",
        "invalid_host_header",
        "`host` must be",
    );
}

#[test]
fn http_1_1_required_downgrades_the_origin() {
    let server = TlsServer::start("h2,http/1.1", |_| {});
    let output = server.create_trusting_sandbox().run_and_verify(&format!(
        "- {{id: a, http.put: {{url: '{0}', body: one}}}}\n\
         - {{id: b, http.put: {{url: '{0}/http1-only', body: two}}}}\n\
         - {{id: c, http.put: {{url: '{0}', body: three, headers: {{connection: close}}}}}}\n\
         - {{id: d, http.put: {{url: '{0}', body: four}}}}\n\
         output: [steps.a.body, steps.b.body, steps.c.body, steps.d.body]",
        server.url
    ));
    assert_eq!(output, json!(["HTTP/2.0 one", "HTTP/1.1 two", "HTTP/1.1 three", "HTTP/1.1 four"]));
}

#[test]
fn self_signed_certificate_in_ssl_cert_file_is_trusted() {
    let server = TlsServer::start_self_signed(|_| {});
    let expired =
        TlsServer::start_self_signed(|params| params.not_after = rcgen::date_time_ymd(2004, 1, 1));
    let sandbox = Sandbox::new().env("SSL_CERT_FILE", "bundle.pem");
    sandbox.write("bundle.pem", [&*expired.ca_pem, &server.ca_pem].concat());
    assert_eq!(server.send_post(&sandbox), "HTTP/2.0 hi");
    sandbox.assert_step_fails(
        &expired.build_post_step(),
        "network",
        "certificate_expired",
        "has expired",
    );
    let unlisted = TlsServer::start_self_signed(|_| {});
    sandbox.assert_step_fails(
        &unlisted.build_post_step(),
        "network",
        "certificate_untrusted",
        "not from a trusted authority",
    );
}
