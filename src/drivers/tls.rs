//! TLS configuration and certificate verification for all outbound connections.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{env, io};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, OtherError, RootCertStore,
    SignatureScheme,
};
use rustls_native_certs::load_certs_from_paths;
use rustls_platform_verifier::Verifier;

use super::client::ClientOptions;

const CERT_FILE_VARIABLE: &str = "SSL_CERT_FILE";

#[derive(Debug, thiserror::Error)]
pub enum CaFileError {
    #[error("the file that {setting} names is unreadable: {}", source.kind())]
    Unreadable { setting: &'static str, source: io::Error },
    #[error("the file that {setting} names does not contain certificates in PEM form")]
    NotPem { setting: &'static str },
}

/// Builds a configuration that trusts the system's CAs and those in `SSL_CERT_FILE` and `ca_file`.
/// They are loaded at the first handshake, which fails with a [`CaFileError`] if a file is
/// unreadable. The caller sets `alpn_protocols`.
pub fn build_client_config(options: ClientOptions) -> ClientConfig {
    let provider = create_crypto_provider();
    let verifier =
        LazyVerifier { options, provider: provider.clone(), trust_store: OnceLock::new() };
    ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions of TLS")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth()
}

/// Creates the crypto provider for all TLS clients and servers.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
pub fn create_crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

/// Builds the platform verifier on first use, because that takes milliseconds.
#[derive(Debug)]
struct LazyVerifier {
    options: ClientOptions,
    provider: Arc<CryptoProvider>,
    trust_store: OnceLock<Result<TrustStore, Error>>,
}

#[derive(Debug)]
struct TrustStore {
    verifier: Arc<dyn ServerCertVerifier>,
    ca_file_certificates: Vec<CertificateDer<'static>>,
}

impl LazyVerifier {
    fn get_trust_store(&self) -> Result<&TrustStore, Error> {
        self.trust_store.get_or_init(|| self.load_trust_store()).as_ref().map_err(Error::clone)
    }

    fn load_trust_store(&self) -> Result<TrustStore, Error> {
        let mut roots = Vec::new();
        if let Some(file) = &self.options.ca_file {
            roots.extend(read_certificates(file, "`ca_file` under [http]")?);
        }
        let ca_file_certificates = roots.clone();
        let cert_file = self.get_cert_file();
        let cert_directories = self.options.environment.get("SSL_CERT_DIR");
        // The platform verifier ignores both variables on macOS, and elsewhere reads them from the
        // process.
        if cfg!(target_os = "macos") || (cert_file.is_none() && cert_directories.is_none()) {
            if let Some(file) = cert_file {
                roots.extend(read_certificates(&file, CERT_FILE_VARIABLE)?);
            }
            let verifier = Arc::new(Verifier::new_with_extra_roots(roots, self.provider.clone())?);
            return Ok(TrustStore { verifier, ca_file_certificates });
        }
        // As in OpenSSL, `SSL_CERT_FILE` adds to the certificate directories.
        let directories: Vec<_> = match cert_directories {
            Some(paths) => env::split_paths(paths).filter(|path| *path != *"").collect(),
            None => openssl_probe::candidate_cert_dirs().map(Path::to_owned).collect(),
        };
        roots.extend(load_certs_from_paths(cert_file.as_deref(), None).certs);
        for directory in directories {
            let directory = self.options.environment.working_directory().join(directory);
            roots.extend(load_certs_from_paths(None, Some(&directory)).certs);
        }
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots);
        let builder =
            WebPkiServerVerifier::builder_with_provider(store.into(), self.provider.clone());
        let verifier = builder.build().map_err(|error| Error::General(error.to_string()))?;
        Ok(TrustStore { verifier, ca_file_certificates })
    }

    fn get_cert_file(&self) -> Option<PathBuf> {
        let environment = &self.options.environment;
        Some(environment.working_directory().join(environment.get_non_empty(CERT_FILE_VARIABLE)?))
    }

    /// The file is often a whole bundle, so this reads it only after chain verification has failed.
    fn is_in_cert_file(&self, certificate: &CertificateDer) -> bool {
        let certificates = load_certs_from_paths(self.get_cert_file().as_deref(), None).certs;
        certificates.iter().any(|trusted| trusted == certificate)
    }
}

fn read_certificates(
    file: &Path,
    setting: &'static str,
) -> Result<Vec<CertificateDer<'static>>, Error> {
    let wrap_error = |error: CaFileError| Error::Other(OtherError(Arc::new(error)));
    let bytes = std::fs::read(file)
        .map_err(|source| wrap_error(CaFileError::Unreadable { setting, source }))?;
    // Comments between the certificates may be in any encoding.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    let certificates = certificates.ok().filter(|certificates| !certificates.is_empty());
    certificates.ok_or_else(|| wrap_error(CaFileError::NotPem { setting }))
}

/// Checks the validity period and name of a server certificate that is itself trusted. Chain
/// verification would reject one with `CA:TRUE`, which is the default of `openssl req -x509`.
fn verify_pinned_certificate(
    der: &CertificateDer,
    name: &ServerName,
    now: UnixTime,
) -> Result<ServerCertVerified, Error> {
    let (_, certificate) =
        x509_parser::parse_x509_certificate(der).map_err(|_| CertificateError::BadEncoding)?;
    let (validity, now) = (certificate.validity(), now.as_secs() as i64);
    if now < validity.not_before.timestamp() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now > validity.not_after.timestamp() {
        return Err(CertificateError::Expired.into());
    }
    // As in curl, the common name counts only without a subject alternative name.
    let matches_common_name = matches!(certificate.subject_alternative_name(), Ok(None))
        && (certificate.subject().iter_common_name())
            .any(|it| it.as_str().is_ok_and(|it| it.eq_ignore_ascii_case(&name.to_str())));
    if !matches_common_name {
        verify_server_name(&ParsedCertificate::try_from(der)?, name)?;
    }
    Ok(ServerCertVerified::assertion())
}

impl ServerCertVerifier for LazyVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let TrustStore { verifier, ca_file_certificates } = self.get_trust_store()?;
        if ca_file_certificates.iter().any(|trusted| trusted == end_entity) {
            return verify_pinned_certificate(end_entity, name, now);
        }
        match verifier.verify_server_cert(end_entity, intermediates, name, ocsp, now) {
            Err(_) if self.is_in_cert_file(end_entity) => {
                verify_pinned_certificate(end_entity, name, now)
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.get_trust_store()?.verifier.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.get_trust_store()?.verifier.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
