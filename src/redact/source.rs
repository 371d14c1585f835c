//! Masks credentials in source code and free text, which have no parseable field structure.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::fields::KEY_PREFIXES;
use super::names::Sensitivity;
use super::{Masker, REDACTED};

/// Credentials recognizable by their format or by the preceding word. Each is one capture group.
static CREDENTIAL_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:[^-]|-[^-])+)",
        &format!(r"(?-u:\b)((?:sk-|{})[\w-]{{16,}})", KEY_PREFIXES.join("|")),
        r"(?-u:\b)(npm_[A-Za-z0-9]{36}|(?:AKIA|ASIA)[A-Z0-9]{16})",
        r"(?-u:\b)(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
        r#"://[^\s:/@"']*:([^\s/@"']+)@"#,
        r#" (?:-u|--user) +["']?[^\s:"']+:([^\s"'$]+)"#,
        r"(?-u:\b)(?:Bearer|Basic) +([\w.~+/-]*[0-9][\w.~+/-]{6,}=*|[\w.~+/-]{4,}[0-9][\w.~+/-]*=*|[\w.~+/-]{16,}=*)",
    ];
    Regex::new(&patterns.join("|").replace(r"\w", "A-Za-z0-9_")).expect("a valid pattern")
});

static IDENTIFIER_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[A-Za-z_][A-Za-z0-9_-]*").expect("a valid pattern"));

/// Names used for both credentials and other values: `DB_PASS`, `stripeKey`, `sort_key`.
static AMBIGUOUS_NAME_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?:^|[_-])(?i-u:key|pass|pw|salt|auth|credentials?)$|[a-z](?:Key|Pass|Salt)$";
    Regex::new(pattern).expect("a valid pattern")
});

static LONG_WORD_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[A-Za-z0-9+_-]{20,}").expect("a valid pattern"));

/// Matches the text after a name that is assigned a value: `= "x"`, `: &str = "x"`, `' => 'x'`, `",
/// "x"`, `: x`, `("x")`.
static ASSIGNMENT_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) ^
        (?: ["'`]?\]? \s* (?: :[\x20A-Za-z0-9_&'<>?|]{1,40}= | :=|=>|={1,3}|!==?|: ) | ["'],(?:\s*["']?value["']?\s*[:=])? | (?<is>\x20is\x20) | (?<call>\() ) \s*
        (?: [brf@]? (?: "(?<double>(?:[^"\\]|\\.)+)" | '(?<single>[^']+)' | `(?<back>[^`]+)` )
          | (?<bare>[^\s"'`]+) (?<last>\s*(?:\s\#.*)?$)? )"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// Maximum distance from a name to the end of its value. Prevents quadratic time on minified files.
const MAX_ASSIGNMENT_BYTES: usize = 4096;

impl Masker {
    /// Masks a code diff or description: learned credentials, well-known key formats, literals
    /// assigned to a sensitive name, and random-looking words. Prefers false positives to leaks.
    pub fn mask_source(&self, text: &str) -> String {
        // The first pass only learns, since a value may be used before the line that assigns it.
        self.run_source_pass(text);
        // Random-looking words are not learned, since most are ids that should stay visible in
        // traffic.
        let mask_if_random =
            |word: &Captures| if is_random(&word[0]) { REDACTED } else { &word[0] }.to_owned();
        LONG_WORD_PATTERN.replace_all(&self.run_source_pass(text), mask_if_random).into_owned()
    }

    fn run_source_pass(&self, text: &str) -> String {
        let patterns_masked = CREDENTIAL_PATTERN.replace_all(text, |captures: &Captures| {
            let full_match = captures.get_match();
            let secret = captures.iter().skip(1).flatten().next().unwrap_or(full_match);
            self.learn_literal(secret.as_str());
            [
                &text[full_match.start()..secret.start()],
                REDACTED,
                &text[secret.end()..full_match.end()],
            ]
            .concat()
        });
        let secrets_masked = self.mask_known_secrets(&patterns_masked);
        let mut masked = String::with_capacity(text.len());
        let mut previous_name = "";
        // Scan line by line, since one unbalanced quote would desynchronize a scan of the whole
        // text.
        for line in secrets_masked.split_inclusive('\n') {
            let code = line.trim_start_matches(['+', '-', ' ', '\t']);
            masked += &line[..line.len() - code.len()];
            // In a diff of a YAML list, `name:` precedes both the old and the new `value:`.
            let name_and_value = match code.strip_prefix("value:") {
                Some(value) => Some((previous_name, value)),
                None => {
                    previous_name = code.strip_prefix("name:").unwrap_or_default();
                    code.strip_prefix("ENV ").and_then(|rest| rest.split_once(' '))
                }
            };
            let masked_code = name_and_value
                .and_then(|(name, value)| self.mask_trailing_value(code, name, value));
            masked += &self.mask_text(&self.mask_literals(masked_code.as_deref().unwrap_or(code)));
        }
        masked
    }

    /// Masks `value`, a suffix of `line`. Returns `None` unless `name` marks it as a credential.
    fn mask_trailing_value(&self, line: &str, name: &str, value: &str) -> Option<String> {
        let is_padding = |c: char| c.is_whitespace() || c == '"' || c == '\'';
        let (name, literal) = (name.trim_matches(is_padding), value.trim_matches(is_padding));
        let is_secret = self.classify_credential_name(name).is_some()
            || (AMBIGUOUS_NAME_PATTERN.is_match(name) && looks_like_key(literal));
        (is_secret && !literal.is_empty()).then(|| {
            self.learn_literal(literal);
            [&line[..line.len() - value.len()], &value.replacen(literal, REDACTED, 1)].concat()
        })
    }

    fn classify_credential_name(&self, name: &str) -> Option<Sensitivity> {
        self.classify_name(name.as_bytes()).filter(|it| *it > Sensitivity::Related)
    }

    fn mask_literals(&self, line: &str) -> String {
        let (mut masked, mut copied_end) = (String::new(), 0);
        for name in IDENTIFIER_PATTERN.find_iter(line) {
            if name.start() < copied_end {
                continue;
            }
            let sensitivity = self.classify_credential_name(name.as_str());
            if sensitivity.is_none() && !AMBIGUOUS_NAME_PATTERN.is_match(name.as_str()) {
                continue;
            }
            let rest =
                &line[name.end()..line.floor_char_boundary(name.end() + MAX_ASSIGNMENT_BYTES)];
            let value =
                ASSIGNMENT_PATTERN.captures(rest).and_then(|it| extract_literal(&it, sensitivity));
            let Some(value) =
                value.filter(|it| sensitivity.is_some() || looks_like_key(it.as_str()))
            else {
                continue;
            };
            self.learn_literal(value.as_str());
            masked.extend([&line[copied_end..name.end() + value.start()], REDACTED]);
            copied_end = name.end() + value.end();
        }
        masked + &line[copied_end..]
    }

    /// A `value` without a digit is probably an identifier, which must not be masked everywhere.
    fn learn_literal(&self, value: &str) {
        if has_digit(value) {
            self.learn_credential(value);
        }
    }
}

/// Returns the assigned value, unless it is clearly code or a word in a sentence.
fn extract_literal<'a>(
    assignment: &Captures<'a>,
    sensitivity: Option<Sensitivity>,
) -> Option<regex::Match<'a>> {
    let Some(unquoted) = assignment.name("bare") else {
        return ["double", "single", "back"].iter().find_map(|quote| assignment.name(quote));
    };
    let text = unquoted.as_str();
    let is_code = text.starts_with(['$', '{', '[', '(', '|', '>']) || text.ends_with(['(', '[']);
    let is_call = assignment.name("call").is_some()
        || (text.contains('(') && text.trim_end_matches([',', ';']).ends_with(')'));
    let is_number = text.trim_end_matches([',', ';']).bytes().all(|byte| byte.is_ascii_digit());
    let is_setting = assignment.name("last").is_some()
        && assignment.name("is").is_none()
        && !text.ends_with([',', ';', ':']);
    let is_literal = match is_number {
        true => sensitivity == Some(Sensitivity::Everything),
        false => is_setting || has_digit(text),
    };
    (is_literal && !is_code && !is_call).then_some(unquoted)
}

fn looks_like_key(value: &str) -> bool {
    value.len() >= 8 && has_digit(value) && !value.contains(' ')
}

/// Whether `word` alternates between digits, lowercase and uppercase more than identifiers do.
fn is_random(word: &str) -> bool {
    let transitions = word.as_bytes().windows(2).filter(|pair| match (pair[0], pair[1]) {
        (b'a'..=b'z', b'A'..=b'Z') => true,
        (b'0'..=b'9', next) => next.is_ascii_alphabetic(),
        (previous, b'0'..=b'9') => previous.is_ascii_alphabetic(),
        _ => false,
    });
    has_digit(word) && transitions.count() * 4 >= word.len()
}

fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}
