//! Indexes the calls that produced a session, and finds those on which another call depends.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use crate::effects::{Action, AllowedHosts, Call, SecretName, SecretTemplate};
use crate::journal::StepPath;
use crate::login::{CsrfTokenStore, IssuedTokens, ResponseFingerprint};
use crate::util::value::Digest;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CookieJarKind {
    Http,
    Browser,
}

/// All `usize` values are indices into `all`, which is in execution order.
#[derive(Default)]
pub struct ProducerIndex {
    pub all: Vec<Rc<SessionProducer>>,
    /// For each producer, whether its session state is missing from this process.
    pub is_pending: Vec<bool>,
    by_domain: HashMap<(CookieJarKind, String), Vec<usize>>,
    pub by_secret_name: HashMap<Box<SecretName>, usize>,
    /// The last call in each tab.
    pub by_tab: HashMap<Rc<str>, usize>,
    /// The last call in each tab of the running browser. `None` until a call succeeds there.
    pub by_live_tab: HashMap<Rc<str>, Option<usize>>,
    /// Tabs whose pages were lost in a browser crash.
    pub lost_tabs: HashSet<Rc<str>>,
    pub tokens: CsrfTokenStore,
}

pub struct SessionProducer {
    pub step: Box<StepPath>,
    pub request: Digest,
    /// Set for a repeatable live call. A recorded call is loaded from the journal.
    pub call: Option<Call>,
    pub jar: CookieJarKind,
    pub domains: BTreeSet<String>,
    pub is_write: bool,
    pub is_repeatable: bool,
    pub is_login: bool,
    /// It is repeated only for its CSRF tokens, which another page may also issue.
    pub is_optional: bool,
    pub fingerprint: ResponseFingerprint,
    pub tab: Rc<str>,
    pub timeout: Duration,
    pub allowed_hosts: Rc<Vec<AllowedHosts>>,
    pub destination: Option<(CookieJarKind, Option<String>)>,
    pub tokens: Option<IssuedTokens>,
    /// The producers of the secrets and tokens that it sent, and of the page that it continued on.
    pub dependencies: Vec<usize>,
}

impl ProducerIndex {
    pub fn set_pending(&mut self, index: usize) {
        self.is_pending[index] = true;
        let producer = &self.all[index];
        for domain in &producer.domains {
            self.by_domain.entry((producer.jar, domain.clone())).or_default().push(index);
        }
    }

    pub fn invalidate_browser_session(&mut self) {
        self.lost_tabs.extend(self.by_live_tab.drain().map(|(tab, _)| tab));
        for index in 0..self.all.len() {
            if self.all[index].jar == CookieJarKind::Browser && !self.is_pending[index] {
                self.set_pending(index);
            }
        }
    }

    /// Returns the producers of the secrets and tokens that `call` sends, and of the page that it
    /// continues on.
    pub fn find_direct_dependencies(&self, call: &Call, tab: &str) -> Vec<usize> {
        let mut dependencies = self.tokens.find_issuers(call);
        if !self.by_secret_name.is_empty() {
            let text = call.to_secret_template();
            dependencies.extend(
                text.secrets().filter_map(|secret| self.by_secret_name.get(secret.secret_name)),
            );
        }
        if continues_on_page(call) {
            dependencies.extend(self.by_tab.get(tab));
        }
        dependencies
    }

    pub fn take_required_producers(
        &mut self,
        call: &Call,
        tab: &str,
    ) -> Vec<(usize, Rc<SessionProducer>)> {
        if self.all.is_empty() {
            return Vec::new();
        }
        let mut worklist = self.find_direct_dependencies(call, tab);
        let mut destinations = HashSet::default();
        let mut enqueue_cookie_producers =
            |producers: &mut Self,
             worklist: &mut Vec<usize>,
             target: Option<(CookieJarKind, Option<String>)>| {
                if let Some(target) = target.filter(|target| destinations.insert(target.clone())) {
                    producers.collect_cookie_producers(target, worklist);
                }
            };
        enqueue_cookie_producers(self, &mut worklist, get_destination(call));
        let mut required = Vec::new();
        while let Some(index) = worklist.pop() {
            if std::mem::take(&mut self.is_pending[index]) {
                let producer = self.all[index].clone();
                worklist.extend(&producer.dependencies);
                enqueue_cookie_producers(self, &mut worklist, producer.destination.clone());
                required.push((index, producer));
            }
        }
        required.sort_unstable_by_key(|(index, _)| *index);
        required
    }

    /// Adds to `worklist` the producers of the cookies for `host`, or of all cookies if it is
    /// `None`.
    fn collect_cookie_producers(
        &mut self,
        (jar, host): (CookieJarKind, Option<String>),
        worklist: &mut Vec<usize>,
    ) {
        let domains: Vec<String> = match &host {
            Some(host) => {
                std::iter::successors(Some(host.as_str()), |host| Some(host.split_once('.')?.1))
                    .map(str::to_owned)
                    .collect()
            }
            None => self.by_domain.keys().map(|(_, domain)| domain.clone()).collect(),
        };
        for domain in domains {
            if let Some(indices) = self.by_domain.get_mut(&(jar, domain)) {
                indices.retain(|index| self.is_pending[*index]);
                worklist.extend(&*indices);
            }
        }
    }

    /// Unregisters the recorded producers of the page and secrets that the live `call` produces
    /// itself.
    pub fn supersede_producers(&mut self, call: &Call, tab: &Rc<str>) {
        let captures = match call {
            Call::Http(call) => &call.capture,
            Call::Browser(call) => {
                let recorded = self.by_tab.remove(tab);
                self.by_live_tab.entry(tab.clone()).or_insert(recorded);
                self.lost_tabs.remove(tab);
                &call.capture
            }
            _ => return,
        };
        for capture in captures {
            self.by_secret_name.remove(&capture.secret_name);
        }
    }
}

/// The browser keeps the credentials in the URL of a `goto` for later steps.
pub fn list_basic_auth_hosts(call: &Call) -> impl Iterator<Item = String> {
    let actions = if let Call::Browser(call) = call { &call.actions[..] } else { &[] };
    actions.iter().filter_map(|action| {
        let Action::Goto(url) = action else { return None };
        let url = ::url::Url::parse(url.as_encoded()).ok()?;
        url.authority().contains('@').then_some(url.host_str()?.to_owned())
    })
}

pub fn continues_on_page(call: &Call) -> bool {
    matches!(call, Call::Browser(call) if call.first_url().is_none())
}

/// Returns the cookie jar that `call` uses, and its host if known.
pub fn get_destination(call: &Call) -> Option<(CookieJarKind, Option<String>)> {
    let parse_host = |url: &SecretTemplate| {
        Some(::url::Url::parse(url.as_encoded()).ok()?.host_str()?.to_owned())
    };
    match call {
        Call::Http(call) if call.browser_cookies => {
            Some((CookieJarKind::Browser, parse_host(&call.url)))
        }
        Call::Http(call) => Some((CookieJarKind::Http, parse_host(&call.url))),
        Call::Browser(call) => {
            Some((CookieJarKind::Browser, call.first_url().and_then(parse_host)))
        }
        _ => None,
    }
}
