//! Responds to HTTP authentication challenges with the credentials of `goto` URLs and proxies, each
//! only for its own origin.

use std::collections::{HashMap, HashSet};

use chromiumoxide::cdp::browser_protocol::fetch::{
    AuthChallengeResponse, AuthChallengeResponseResponse, ContinueRequestParams,
    ContinueWithAuthParams, EnableParams, RequestPattern,
};
use serde::Deserialize;
use url::{Origin, Url};

use super::chromium::Chromium;
use super::connection::{BROWSER_SESSION, Connection};
use super::error::{ActionError, BrowserError};
use super::events::parse_url_or_blank;
use super::state::BrowserState;
use crate::drivers::proxy::ProxySettings;
use crate::formats::http::take_credentials;

#[derive(Clone, PartialEq)]
pub struct Credentials {
    username: String,
    password: String,
}

#[derive(Default)]
pub struct Authentication {
    servers: HashMap<Origin, Credentials>,
    proxies: HashMap<Origin, Credentials>,
    /// The request id and origin of each handled challenge. A repeated challenge means that the
    /// credentials were rejected.
    handled_challenges: HashSet<(String, Origin)>,
    /// In an attached browser, requests of other clients are intercepted too.
    is_browser_shared: bool,
}

/// The parameters of `Fetch.requestPaused` and `Fetch.authRequired`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PausedRequest {
    request_id: String,
    frame_id: String,
    auth_challenge: Option<Challenge>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Challenge {
    source: String,
    origin: String,
}

impl Credentials {
    /// Removes the credentials from `url`: a document whose URL has them cannot `fetch` a relative
    /// URL.
    pub fn take_from(url: &mut Url) -> Option<Self> {
        let [username, password] = take_credentials(url)?.map(String::from_utf8_lossy_owned);
        Some(Self { username, password })
    }
}

impl Authentication {
    pub fn new(settings: &ProxySettings, is_browser_shared: bool) -> Self {
        let proxies = [&settings.http, &settings.https].into_iter().flatten().filter_map(|proxy| {
            let credentials = proxy.credentials.clone()?;
            let (username, password) = (credentials.username, credentials.password);
            Some((
                parse_url_or_blank(&proxy.to_string()).origin(),
                Credentials { username, password },
            ))
        });
        Self { proxies: proxies.collect(), is_browser_shared, ..Self::default() }
    }
}

/// Continues an intercepted request, and responds to its challenge if it has one.
pub fn continue_request(state: &mut BrowserState, connection: &Connection, request: PausedRequest) {
    use AuthChallengeResponseResponse::{CancelAuth, Default, ProvideCredentials};
    let PausedRequest { request_id, frame_id, auth_challenge } = request;
    let Some(Challenge { source, origin }) = auth_challenge else {
        return connection.send_no_wait(BROWSER_SESSION, ContinueRequestParams::new(request_id));
    };
    let (auth, origin) = (&mut state.authentication, parse_url_or_blank(&origin).origin());
    let is_own_request = !auth.is_browser_shared || state.frames.contains_key(&frame_id);
    let credentials_by_origin = if source == "Proxy" { &auth.proxies } else { &auth.servers };
    let response = match credentials_by_origin.get(&origin).filter(|_| is_own_request).cloned() {
        None => AuthChallengeResponse::new(Default),
        Some(Credentials { username, password }) => {
            if auth.handled_challenges.insert((request_id.clone(), origin)) {
                let (username, password) = (Some(username), Some(password));
                AuthChallengeResponse { response: ProvideCredentials, username, password }
            } else {
                AuthChallengeResponse::new(CancelAuth)
            }
        }
    };
    connection.send_no_wait(BROWSER_SESSION, ContinueWithAuthParams::new(request_id, response));
}

impl Chromium {
    /// Responds to the challenges of `origin` with `credentials` from now on.
    pub async fn add_credentials(
        &self,
        origin: Origin,
        credentials: Credentials,
    ) -> Result<(), ActionError> {
        let mut is_conflict = false;
        self.state.send_modify(|state| {
            let existing =
                state.authentication.servers.entry(origin).or_insert(credentials.clone());
            is_conflict = *existing != credentials;
        });
        if is_conflict {
            // Chromium would send the cached credentials preemptively, and so act as the previous
            // user.
            return Err(BrowserError::UrlCredentialsConflict.into());
        }
        self.intercept_challenges().await
    }

    pub fn remove_credentials(&self, origin: &Origin) {
        self.state.send_modify(|state| _ = state.authentication.servers.remove(origin));
    }

    /// Interception costs a round trip per request, so it is enabled only for URLs that may need
    /// it.
    pub async fn intercept_challenges(&self) -> Result<(), ActionError> {
        let url_patterns: Vec<String> = match &self.state.borrow().authentication {
            auth if !auth.proxies.is_empty() => vec!["*".into()],
            auth => auth.servers.keys().map(|origin| origin.ascii_serialization() + "/*").collect(),
        };
        if url_patterns.is_empty() {
            return Ok(());
        }
        let patterns = url_patterns
            .into_iter()
            .map(|pattern| RequestPattern { url_pattern: Some(pattern), ..Default::default() });
        let enable =
            EnableParams { patterns: Some(patterns.collect()), handle_auth_requests: Some(true) };
        self.connection.execute(BROWSER_SESSION, enable).await
    }
}
