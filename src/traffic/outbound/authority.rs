//! The project's certificate authority (CA), with which the outbound proxy intercepts HTTPS calls.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use jiff::ToSpan;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;

use crate::drivers::tls;
use crate::traffic::serve::BoxError;
use crate::util::files::{PRIVATE_FILE_MODE, create_ignored_directory, write_atomically};

const CA_VALIDITY_DAYS: i32 = 3650;
/// Some clients reject server certificates with a longer validity period.
const SERVER_VALIDITY_DAYS: i32 = 365;
/// PHP has no environment variable for trusted certificates, but expands variables in ini files.
const PHP_INI: &str = "curl.cainfo=\"${SSL_CERT_FILE}\"\nopenssl.cafile=\"${SSL_CERT_FILE}\"\n";

/// The location of a project's CA files.
#[derive(Clone, Debug)]
pub struct AuthorityFiles {
    pub directory: PathBuf,
}

pub struct CertificateAuthority {
    issuer: Issuer<'static, KeyPair>,
    configs_by_host: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

#[derive(Debug, thiserror::Error)]
pub enum AuthorityError {
    #[error("cannot create a certificate authority in {directory}: {source}")]
    Create { directory: PathBuf, source: BoxError },
    #[error("cannot read the certificate authority in {directory}: {source}")]
    Load { directory: PathBuf, source: BoxError },
}

impl AuthorityFiles {
    pub fn from_project_root(root: &Path) -> Self {
        Self { directory: root.join(".browserflow") }
    }

    pub fn certificate_path(&self) -> PathBuf {
        self.directory.join("ca.pem")
    }

    fn key_path(&self) -> PathBuf {
        self.directory.join("ca-key.pem")
    }

    /// Creates the CA if it does not exist. Returns whether it was created.
    pub fn create_if_missing(&self) -> Result<bool, AuthorityError> {
        let exists = || self.certificate_path().exists() && self.key_path().exists();
        let create_once = || -> Result<bool, BoxError> {
            create_ignored_directory(&self.directory)?;
            // Builds and the recorder start concurrently, and must all use the same CA.
            let lock_file = fs::File::open(&self.directory)?;
            lock_file.lock()?;
            if exists() { Ok(false) } else { self.create().map(|()| true) }
        };
        if exists() {
            return Ok(false);
        }
        create_once()
            .map_err(|source| AuthorityError::Create { directory: self.directory.clone(), source })
    }

    fn create(&self) -> Result<(), BoxError> {
        let mut params = build_certificate_params("browserflow test authority", CA_VALIDITY_DAYS)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = KeyPair::generate()?;
        let certificate = params.self_signed(&key)?;
        let write = |path: PathBuf, mode, text: &str| {
            write_atomically(&path, mode, |out| out.write_all(text.as_bytes()))
        };
        // The directory may have been created manually, and git must still ignore the key.
        write(self.directory.join(".gitignore"), 0o666, "*\n")?;
        write(self.directory.join("php.ini"), 0o666, PHP_INI)?;
        write(self.key_path(), PRIVATE_FILE_MODE, &key.serialize_pem())?;
        Ok(write(self.certificate_path(), 0o666, &certificate.pem())?)
    }

    pub fn load(&self) -> Result<CertificateAuthority, AuthorityError> {
        let read = || -> Result<_, BoxError> {
            let key = KeyPair::from_pem(&fs::read_to_string(self.key_path())?)?;
            Ok(Issuer::from_ca_cert_pem(&fs::read_to_string(self.certificate_path())?, key)?)
        };
        let issuer = read()
            .map_err(|source| AuthorityError::Load { directory: self.directory.clone(), source })?;
        Ok(CertificateAuthority { issuer, configs_by_host: Mutex::default() })
    }
}

impl CertificateAuthority {
    /// Returns a cached TLS server configuration with a certificate for `host`.
    pub fn get_server_config(&self, host: &str) -> Result<Arc<ServerConfig>, BoxError> {
        let mut configs_by_host =
            self.configs_by_host.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(config) = configs_by_host.get(host) {
            return Ok(config.clone());
        }
        let mut params =
            build_certificate_params("browserflow outbound proxy", SERVER_VALIDITY_DAYS)?;
        let name = host.trim_matches(['[', ']']).to_owned();
        params.subject_alt_names = CertificateParams::new([name])?.subject_alt_names;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.into()];
        let mut config = ServerConfig::builder_with_provider(tls::create_crypto_provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(configs_by_host.entry(host.to_owned()).or_insert(Arc::new(config)).clone())
    }
}

fn build_certificate_params(
    common_name: &str,
    validity_days: i32,
) -> Result<CertificateParams, BoxError> {
    let today = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
    let day = |offset: i32| {
        let date = today.checked_add(offset.days())?;
        let (month, day) = (date.month() as u8, date.day() as u8);
        Ok::<_, jiff::Error>(rcgen::date_time_ymd(date.year().into(), month, day))
    };
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, common_name);
    // Backdate by one day to tolerate client clock skew.
    (params.not_before, params.not_after) = (day(-1)?, day(validity_days)?);
    Ok(params)
}
