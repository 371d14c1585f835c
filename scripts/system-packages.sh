# shellcheck shell=bash
# Installs missing programs from the system's package manager. Sourced by the other scripts.

has_command() {
  command -v "$1" >/dev/null
}

run_as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_install() {
  if [ -z "${apt_updated:-}" ]; then
    run_as_root apt-get update -qq
    apt_updated=1
  fi
  run_as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# ensure_package CHECK DEBIAN-PACKAGES HOMEBREW-FORMULA: installs unless the command CHECK succeeds.
# shellcheck disable=SC2086 # The package lists are word-split intentionally.
ensure_package() {
  if eval "$1" >/dev/null 2>&1; then
    return
  elif has_command apt-get; then
    echo "Installing $2" >&2
    apt_install $2
  elif has_command brew && [ -n "$3" ]; then
    echo "Installing $3" >&2
    brew install $3
  else
    echo "Please install what Debian calls: $2" >&2
    exit 2
  fi
}

# Prints the path of a Chromium that is not the headless shell.
find_full_chromium() {
  local program
  for program in chromium chromium-browser google-chrome \
    /Applications/Chromium.app/Contents/MacOS/Chromium \
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
    command -v "$program" && return
  done
  return 1
}

has_headless_shell() {
  has_command chromium-headless-shell || has_command chrome-headless-shell
}

# The headless shell starts several times faster, but not every distribution release packages it.
install_headless_shell() {
  if ! has_headless_shell && has_command apt-get; then
    apt_install chromium-headless-shell || true
  fi
}

has_chromium() {
  [ -n "${BROWSERFLOW_BROWSER:-}" ] || has_headless_shell || find_full_chromium >/dev/null
}

ensure_compiler_and_browser() {
  ensure_package "has_command cc" build-essential ""
  has_chromium || install_headless_shell
  ensure_package has_chromium chromium "--cask google-chrome"
}
