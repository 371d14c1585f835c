//! Builtins for regular expressions.

use std::cell::RefCell;
use std::rc::Rc;

use fancy_regex::{Captures, Match, Regex, RegexBuilder};
use foldhash::HashMap;
use jaq_std::ValT as _;

use super::{Builtin, functions};
use crate::expr::budget::{self, AbortReason};
use crate::expr::error::{EvalError, raise_error};
use crate::expr::json::{JqError, JqResult, JqValue};
use crate::util::value::{Value, ValueExt};

const MAX_CACHED_REGEXES: usize = 64;
/// A regex search costs more per byte than a comparison.
const BYTES_SEARCHED_PER_UNIT: usize = 8;
/// The cost of building the object for one match or capture group.
const GROUP_COST: usize = 8;

thread_local! {
    static CACHE: RefCell<HashMap<(String, String), Rc<Regex>>> = RefCell::default();
}

pub const FUNCTIONS: &[Builtin] = functions! {
    "test" => |input, regex, flags| {
        let search = RegexSearch::new(&input, &regex, &flags)?;
        Ok(search.regex.is_match(search.text).map_err(abort_on_backtracking_limit)?.into())
    },
    "_matches" => |input, regex, flags| RegexSearch::new(&input, &regex, &flags)?.collect_matches(),
    "_pieces" => |input, regex, flags| RegexSearch::new(&input, &regex, &flags)?.split_around_matches(),
    "_spliced" => |input| join_replacements(input.require_array()?),
};

struct RegexSearch<'t> {
    input: &'t JqValue,
    text: &'t str,
    regex: Rc<Regex>,
    is_global: bool,
}

impl<'t> RegexSearch<'t> {
    fn new(input: &'t JqValue, pattern: &JqValue, flags: &JqValue) -> JqResult<Self> {
        if let Some([pattern, rest @ ..]) = pattern.value.as_array()
            && matches!(pattern, Value::TStr(_))
        {
            let flags = rest.first().cloned().unwrap_or_default();
            return Self::new(
                input,
                &JqValue::from_valid(pattern.clone()),
                &JqValue::from_valid(flags),
            );
        }
        let flags = if flags.is_null() { "" } else { flags.require_string()? };
        let (text, key) =
            (input.require_string()?, (pattern.require_string()?.to_owned(), flags.to_owned()));
        budget::charge_work(GROUP_COST + (text.len() + key.0.len()) / BYTES_SEARCHED_PER_UNIT)?;
        let regex = CACHE.with_borrow_mut(|cache| {
            if let Some(regex) = cache.get(&key) {
                return Ok(regex.clone());
            }
            let regex = Rc::new(compile_regex(pattern, flags)?);
            if cache.len() == MAX_CACHED_REGEXES {
                cache.clear();
            }
            cache.insert(key, regex.clone());
            JqResult::Ok(regex)
        })?;
        Ok(Self { input, text, regex, is_global: flags.contains('g') })
    }

    fn iter_captures(&self) -> impl Iterator<Item = JqResult<(Match<'t>, Captures<'t, str>)>> {
        let max_matches = if self.is_global { usize::MAX } else { 1 };
        self.regex.captures_iter(self.text).take(max_matches).map(|groups| {
            let groups = groups.map_err(abort_on_backtracking_limit)?;
            budget::charge_work(GROUP_COST * groups.len())?;
            Ok((groups.get(0).expect("group 0 is the match"), groups))
        })
    }

    fn wrap_substring(&self, part: &str) -> JqValue {
        self.input.as_sub_str(part.as_bytes())
    }

    /// Builds the objects that `match` returns. Offsets count characters.
    fn collect_matches(&self) -> JqResult {
        let field = |name: &'static str, value| (JqValue::from_valid(Value::utf8_str(name)), value);
        let (mut byte_offset, mut char_offset) = (0, 0);
        let mut build_group_object = |group: Option<Match>, last_member: (JqValue, JqValue)| {
            let offset = group.map_or(-1, |group| {
                let between =
                    &self.text[byte_offset.min(group.start())..byte_offset.max(group.start())];
                let distance = between.chars().count() as isize;
                char_offset += if group.start() < byte_offset { -distance } else { distance };
                byte_offset = group.start();
                char_offset
            });
            let text = group.map(|group| group.as_str());
            JqValue::from_members([
                field("offset", offset.into()),
                field("length", text.map_or(0, |text| text.chars().count()).into()),
                field("string", text.map(|text| self.wrap_substring(text)).unwrap_or_default()),
                last_member,
            ])
        };
        let matches = self.iter_captures().map(|result| {
            let (full_match, groups) = result?;
            let named = groups.iter().zip(self.regex.capture_names()).skip(1);
            let captures = named.map(|(group, name)| {
                build_group_object(
                    group,
                    field("name", name.map(JqValue::from_text).unwrap_or_default()),
                )
            });
            let captures = captures.collect();
            Ok(build_group_object(Some(full_match), field("captures", captures)))
        });
        matches.collect()
    }

    /// Returns the text between matches, alternating with an object of each match's named groups.
    fn split_around_matches(&self) -> JqResult {
        let (mut segments, mut consumed_bytes) = (Vec::new(), 0);
        for result in self.iter_captures() {
            let (full_match, groups) = result?;
            let named_groups =
                groups.iter().zip(self.regex.capture_names()).filter_map(|(group, name)| {
                    let text = group.map(|group| self.wrap_substring(group.as_str()));
                    Some((JqValue::from_text(name?), text.unwrap_or_default()))
                });
            segments.push(self.wrap_substring(
                &self.text[consumed_bytes.min(full_match.start())..full_match.start()],
            ));
            segments.push(JqValue::from_members(named_groups));
            consumed_bytes = full_match.end();
        }
        segments.push(self.wrap_substring(&self.text[consumed_bytes..]));
        Ok(segments.into_iter().collect())
    }
}

fn compile_regex(pattern: &JqValue, flags: &str) -> JqResult<Regex> {
    if let Some(flag) = flags.chars().find(|flag| !"gixnsp".contains(*flag)) {
        return raise_error(EvalError::InvalidRegexFlag { flag });
    }
    RegexBuilder::new(pattern.require_string()?)
        .oniguruma_mode(true)
        .case_insensitive(flags.contains('i'))
        .ignore_whitespace(flags.contains('x'))
        .dot_matches_new_line(flags.contains('p'))
        .find_not_empty(flags.contains('n'))
        .build()
        .or_else(|error| {
            raise_error(EvalError::InvalidRegex {
                pattern: pattern.to_string(),
                reason: error.to_string(),
            })
        })
}

fn abort_on_backtracking_limit(_: fancy_regex::Error) -> JqError {
    budget::abort_evaluation(AbortReason::BacktrackingLimit).into()
}

/// Joins text segments and arrays of replacements: one result per output of the replacement.
fn join_replacements(segments: &[Value]) -> JqResult {
    let result_count =
        segments.iter().filter_map(Value::as_array).map(<[_]>::len).min().unwrap_or(1);
    let build_result = |index: usize| {
        let mut segments = segments
            .iter()
            .map(|segment| segment.as_array().map_or(segment, |replacements| &replacements[index]));
        segments.try_fold(JqValue::from_text(""), |text, segment| {
            text + JqValue::from_valid(segment.clone())
        })
    };
    (0..result_count).map(build_result).collect()
}
