//! The endpoint and credentials of the Messages API.

use url::Url;

use crate::formats::http::is_loopback;
use crate::util::environment::Environment;

/// In order of precedence, as in Anthropic's SDKs.
pub const KEY_VARIABLES: [&str; 2] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
const BASE_URL_VARIABLE: &str = "ANTHROPIC_BASE_URL";
const WORKSPACE_VARIABLE: &str = "ANTHROPIC_WORKSPACE_ID";
const DEFAULT_BASE_URL: &str = "https://api.anthropic.com";

/// Omits values, which may be a misplaced key.
#[derive(Debug, thiserror::Error)]
pub enum ApiConfigError {
    #[error("there is no API key: set {}", KEY_VARIABLES.join(" or "))]
    MissingKey,
    #[error("{variable} contains a space, or a character that is not plain ASCII")]
    InvalidVariable { variable: &'static str },
    #[error("{BASE_URL_VARIABLE} is not a URL: {source}")]
    InvalidBaseUrl { source: url::ParseError },
    #[error("{BASE_URL_VARIABLE} must start with https://, except on localhost")]
    InsecureBaseUrl,
    #[error("{BASE_URL_VARIABLE} must have no user, password, query or fragment")]
    ExtraUrlComponent,
}

/// Does not implement `Debug`, since it contains the API key.
pub struct ApiConfig {
    pub url: Url,
    pub key: String,
    workspace: Option<String>,
}

impl ApiConfig {
    pub fn from_environment(environment: &Environment) -> Result<Self, ApiConfigError> {
        let read = |variable| match environment
            .get(variable)
            .map(|it| it.to_string_lossy())
            .as_deref()
            .map(str::trim)
        {
            None | Some("") => Ok(None),
            Some(value) if value.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Ok(Some(value.to_owned()))
            }
            Some(_) => Err(ApiConfigError::InvalidVariable { variable }),
        };
        let [api_key, auth_token] = KEY_VARIABLES;
        let key = read(api_key).transpose().or_else(|| read(auth_token).transpose());
        let key = key.ok_or(ApiConfigError::MissingKey)??;
        let url =
            build_messages_url(read(BASE_URL_VARIABLE)?.as_deref().unwrap_or(DEFAULT_BASE_URL))?;
        Ok(Self { url, key, workspace: read(WORKSPACE_VARIABLE)? })
    }

    /// Every value is a valid header value.
    pub fn headers(&self) -> impl Iterator<Item = (&'static str, String)> {
        let key = ("authorization", format!("Bearer {}", self.key));
        [key].into_iter().chain(self.workspace.clone().map(|id| ("anthropic-workspace-id", id)))
    }
}

fn build_messages_url(base: &str) -> Result<Url, ApiConfigError> {
    let mut url = Url::parse(base).map_err(|source| ApiConfigError::InvalidBaseUrl { source })?;
    if !(url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url))) {
        return Err(ApiConfigError::InsecureBaseUrl);
    }
    if url.authority().contains('@') || url.query().is_some() || url.fragment().is_some() {
        return Err(ApiConfigError::ExtraUrlComponent);
    }
    url.set_path(&format!("{}/v1/messages", url.path().trim_end_matches('/')));
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_base_url_is_allowed_only_for_loopback() {
        let resolve_url = |base: &str| {
            let environment = Environment::new("/").with_variable(KEY_VARIABLES[0], "x");
            ApiConfig::from_environment(&environment.with_variable(BASE_URL_VARIABLE, base))
                .ok()
                .map(|config| config.url.to_string())
        };
        assert_eq!(resolve_url("").unwrap(), "https://api.anthropic.com/v1/messages");
        assert_eq!(
            resolve_url("https://a.example/llm/").unwrap(),
            "https://a.example/llm/v1/messages"
        );
        assert!(
            resolve_url("http://localhost:1").is_some() && resolve_url("http://[::1]:1").is_some()
        );
        assert_eq!(
            [resolve_url("http://a.example"), resolve_url("http://localhost.example")],
            [None, None]
        );
    }
}
