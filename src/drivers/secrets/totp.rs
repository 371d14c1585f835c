//! Time-based one-time codes (RFC 6238).

use data_encoding::BASE32_NOPAD;
use ring::hmac;
use url::Url;

#[derive(Debug, thiserror::Error)]
pub enum TotpError {
    #[error("its URI is not of the type `totp`")]
    UnsupportedType,
    #[error("its URI has no `secret`")]
    MissingSecret,
    #[error("its `algorithm` is not SHA1, SHA256 or SHA512")]
    UnsupportedAlgorithm,
    #[error("its `digits` is not from 6 to 10")]
    InvalidDigits,
    #[error("its `period` is not a positive number of seconds")]
    InvalidPeriod,
    #[error("it is neither base32 nor an otpauth:// URI")]
    InvalidKey,
}

/// `seed` is base32 or an `otpauth://totp/` URI. The error message does not contain it.
pub fn generate_code(seed: &str, unix_seconds: i64) -> Result<String, TotpError> {
    let uri = Url::parse(seed).ok().filter(|uri| uri.scheme() == "otpauth");
    let get_setting = |name| uri.as_ref().and_then(|uri| get_query_parameter(uri, name));
    let key = match &uri {
        Some(uri) if !uri.host_str().is_some_and(|kind| kind.eq_ignore_ascii_case("totp")) => {
            return Err(TotpError::UnsupportedType);
        }
        Some(_) => get_setting("secret").ok_or(TotpError::MissingSecret)?,
        None => seed.to_owned(),
    };
    let algorithm = match get_setting("algorithm").map(|name| name.to_uppercase()).as_deref() {
        None | Some("SHA1") => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        Some("SHA256") => hmac::HMAC_SHA256,
        Some("SHA512") => hmac::HMAC_SHA512,
        Some(_) => return Err(TotpError::UnsupportedAlgorithm),
    };
    let parse_number =
        |name, default| get_setting(name).map_or(Some(default), |text| text.parse().ok());
    let digits = parse_number("digits", 6_u32).filter(|digits| (6..=10).contains(digits));
    let digits = digits.ok_or(TotpError::InvalidDigits)?;
    let period = parse_number("period", 30).filter(|&period| period > 0);
    let period = period.ok_or(TotpError::InvalidPeriod)?;

    let key = decode_key(&key).ok_or(TotpError::InvalidKey)?;
    let counter = unix_seconds / i64::from(period);
    let tag = hmac::sign(&hmac::Key::new(algorithm, &key), &counter.to_be_bytes());
    let tag = tag.as_ref();
    let offset = usize::from(tag[tag.len() - 1] & 0xf);
    let word = tag[offset..offset + 4].iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    Ok(format!("{:01$}", (word & 0x7fff_ffff) % 10_u64.pow(digits), digits as usize))
}

pub fn get_query_parameter(uri: &Url, name: &str) -> Option<String> {
    uri.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Accepts lowercase, grouped and arbitrarily truncated keys, as sites display them.
fn decode_key(key: &str) -> Option<Vec<u8>> {
    let mut specification = BASE32_NOPAD.specification();
    specification.check_trailing_bits = false;
    specification.ignore.push_str(" -=");
    let key = specification.encoding().ok()?.decode(key.to_uppercase().as_bytes()).ok()?;
    (!key.is_empty()).then_some(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totp_codes_match_rfc_6238_test_vectors() {
        let seed = |length| data_encoding::BASE32.encode(&b"1234567890".repeat(7)[..length]);
        let uri = |algorithm, length| {
            format!("otpauth://totp/a?secret={}&digits=8&algorithm={algorithm}", seed(length))
        };
        assert_eq!(generate_code(&uri("SHA1", 20), 1_111_111_109).unwrap(), "07081804");
        assert_eq!(generate_code(&uri("sha256", 32), 59).unwrap(), "46119246");
        assert_eq!(generate_code(&uri("SHA512", 64), 20_000_000_000).unwrap(), "47863826");
        assert_eq!(generate_code("gezd gnbv gy3t qojq gezd gnbv gy3t qojq", 59).unwrap(), "287082");
    }
}
