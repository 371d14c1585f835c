//! Launches a Chromium process. It exits when its pipe closes, so it cannot outlive this process.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use command_fds::{CommandFdExt, FdMapping};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, geteuid, kill_process_group, waitid};

use super::settings::BrowserSettings;
use crate::drivers::proxy::{BypassRule, Proxy, ProxyScheme, ProxySettings};
use crate::util::environment::Environment;

const FLAGS: &[&str] = &[
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-search-engine-choice-screen",
    "--log-level=2",
    // Disable background network traffic.
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-client-side-phishing-detection",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-field-trial-config",
    "--disable-sync",
    "--metrics-recording-only",
    // No flag disables these two services. Chromium rejects port 1 before the DNS lookup.
    "--component-updater=url-source=http://offline.invalid:1",
    "--gaia-url=https://offline.invalid:1",
    // Do not access the user's keyring.
    "--password-store=basic",
    "--use-mock-keychain",
    // Run every tab as if it were in the foreground.
    "--allow-pre-commit-input",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-hang-monitor",
    "--disable-ipc-flooding-protection",
    "--disable-renderer-backgrounding",
    // In containers, /dev/shm is too small for a large page.
    "--disable-dev-shm-usage",
];

const HEADLESS_FLAGS: &[&str] = &[
    "--headless",
    "--hide-scrollbars",
    "--mute-audio",
    "--disable-gpu",
    // Report a mouse, so that `(hover: hover)` and `(pointer: fine)` match.
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
];

const DISABLED_FEATURES: &[&str] = &[
    // These contact external services.
    "AutofillServerCommunication",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "Translate",
    // This would load a different URL than the flow specifies.
    "HttpsUpgrades",
    // These add work or delay to each navigation or click.
    "BackForwardCache",
    "DeferRendererTasksAfterInput",
    "PaintHolding",
    "RenderDocument",
];

/// The only environment variables that Chromium inherits, since others may contain secrets.
const INHERITED_VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LANG",
    "LANGUAGE",
    "TZ",
    "DISPLAY",
    "XAUTHORITY",
    "WAYLAND_DISPLAY",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_TYPE",
    "XDG_DATA_DIRS",
    "FONTCONFIG_FILE",
    "FONTCONFIG_PATH",
    "LD_LIBRARY_PATH",
    "CHROME_DEVEL_SANDBOX",
];

/// Makes a full Chromium download PDFs and allow third-party cookies, as the headless shell does.
const PREFERENCES: &str =
    r#"{"plugins": {"always_open_pdf_externally": true}, "profile": {"cookie_controls_mode": 0}}"#;
const DEFAULT_LANGUAGES: &str = "en-US,en";

/// A full Chromium binds a socket whose path is up to 50 bytes longer than `TMPDIR`, and socket
/// paths are limited to 103 bytes.
const MAX_TMPDIR_BYTES: usize = 53;
const MAX_LOG_BYTES: u64 = 8192;

pub struct ProcessOptions<'a> {
    pub settings: &'a BrowserSettings,
    pub headed: bool,
    pub proxies: &'a ProxySettings,
    pub environment: &'a Environment,
}

pub struct BrowserProcess {
    child: Child,
    is_reaped: bool,
    /// Receives the start of stderr once all of the browser's processes have exited.
    log: mpsc::Receiver<String>,
}

impl BrowserProcess {
    pub fn start(
        program: &Path,
        temp_directory: &Path,
        options: &ProcessOptions,
    ) -> io::Result<(Self, UnixStream)> {
        let &ProcessOptions { settings, headed, proxies, environment } = options;
        fs::create_dir_all(temp_directory.join("profile/Default"))?;
        fs::write(temp_directory.join("profile/Default/Preferences"), PREFERENCES)?;
        let languages = settings.accept_language.as_deref().unwrap_or(DEFAULT_LANGUAGES);
        let (parent_socket, child_socket) = UnixStream::pair()?;
        let pipe_mappings = vec![
            FdMapping { parent_fd: child_socket.try_clone()?.into(), child_fd: 3 },
            FdMapping { parent_fd: child_socket.into(), child_fd: 4 },
        ];
        let inherited = environment.variables().filter(|(name, _)| {
            INHERITED_VARIABLES.iter().any(|allowed| name.eq_ignore_ascii_case(allowed))
        });
        let mut command = Command::new(environment.working_directory().join(program));
        let mut tmpdir = temp_directory;
        if temp_directory.as_os_str().len() > MAX_TMPDIR_BYTES {
            command.current_dir(temp_directory);
            tmpdir = Path::new(".");
        }
        let mut child = command
            .args(FLAGS)
            .args(if headed { &[] } else { HEADLESS_FLAGS })
            .arg(format!("--disable-features={}", DISABLED_FEATURES.join(",")))
            .arg(format!("--user-data-dir={}", temp_directory.join("profile").display()))
            .arg(format!("--accept-lang={languages}"))
            .args(build_proxy_flags(proxies))
            // Saves starting one process. On Linux the network service is not sandboxed anyway.
            .args(cfg!(target_os = "linux").then_some("--enable-features=NetworkServiceInProcess2"))
            // Chromium's sandbox refuses to start as root.
            .args((settings.no_sandbox || geteuid().is_root()).then_some("--no-sandbox"))
            .env_clear()
            .envs(inherited)
            .envs([("TMPDIR", tmpdir), ("CHROME_CONFIG_HOME", temp_directory)])
            // In any other locale, a file whose name is not ASCII cannot be uploaded.
            .env("LC_CTYPE", if cfg!(target_os = "macos") { "UTF-8" } else { "C.UTF-8" })
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            // One signal then kills all of its processes, and Ctrl-C reaches only this process.
            .process_group(0)
            .fd_mappings(pipe_mappings)
            .map_err(io::Error::other)?
            .spawn()?;
        let mut stderr = child.stderr.take().expect("stderr is piped");
        let (sender, log) = mpsc::channel();
        thread::spawn(move || {
            let mut log_prefix = Vec::new();
            let _ = stderr.by_ref().take(MAX_LOG_BYTES).read_to_end(&mut log_prefix);
            let _ = io::copy(&mut stderr, &mut io::sink());
            sender.send(String::from_utf8_lossy(&log_prefix).into_owned())
        });
        Ok((Self { child, is_reaped: false, log }, parent_socket))
    }

    /// Does not reap the child, so that its process group id stays valid for
    /// [`BrowserProcess::kill`].
    pub fn has_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(waitid(WaitId::Pid(Pid::from_child(&self.child)), options), Ok(Some(_)))
    }

    /// Kills all of the browser's processes and returns the start of their stderr.
    pub fn kill(&mut self) -> String {
        // Once the child is reaped, its process id may be reused.
        if !std::mem::replace(&mut self.is_reaped, true) {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
        self.log.recv_timeout(Duration::from_secs(2)).unwrap_or_default()
    }
}

/// Whether a browser has written to the profile in `temp_directory`, which shows that it has
/// access.
pub fn has_written_profile(temp_directory: &Path) -> bool {
    // `BrowserProcess::start` creates one entry in each.
    ["profile", "profile/Default"].iter().any(|path| {
        fs::read_dir(temp_directory.join(path)).is_ok_and(|entries| entries.count() > 1)
    })
}

/// Omits credentials, since other users can read a command line.
fn build_proxy_flags(settings: &ProxySettings) -> Vec<String> {
    let format_rule = |url_scheme, Proxy { scheme, host, port, .. }: &Proxy| {
        let scheme = match scheme {
            ProxyScheme::Socks4a => "socks4",
            ProxyScheme::Socks5h => "socks5",
            scheme => scheme.as_str(),
        };
        format!("{url_scheme}={scheme}://{host}:{port}")
    };
    let proxies = [("http", &settings.http), ("https", &settings.https)].into_iter();
    let rules: Vec<_> =
        proxies.filter_map(|(scheme, proxy)| Some(format_rule(scheme, proxy.as_ref()?))).collect();
    if rules.is_empty() {
        return Vec::new();
    }
    let bypass_rules = settings.bypass_rules.iter().map(|rule| match rule {
        BypassRule::All => "*".to_owned(),
        BypassRule::Network(network) => network.to_string(),
        BypassRule::Domain(domain) => format!("{domain};*.{domain}"),
    });
    vec![
        format!("--proxy-server={}", rules.join(";")),
        format!("--proxy-bypass-list={}", bypass_rules.collect::<Vec<_>>().join(";")),
    ]
}

impl Drop for BrowserProcess {
    fn drop(&mut self) {
        self.kill();
    }
}
