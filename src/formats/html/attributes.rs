//! Counts the attributes of the tag that the HTML parser is inside, which it does not expose.

#[derive(Clone, Copy, PartialEq)]
enum TagState {
    TagOpen,
    TagName,
    BeforeName,
    Name,
    AfterName,
    BeforeValue,
    Unquoted,
    Quoted(u8),
}

/// Any `<` may have opened the tag, so each starts a candidate parse. Candidates that reach the
/// same state are merged, and keep the highest count.
#[derive(Default)]
pub struct AttributeCounter {
    candidates: Vec<(TagState, usize)>,
}

impl AttributeCounter {
    pub fn feed(&mut self, text: &str) {
        let mut previous = Vec::new();
        for byte in text.bytes() {
            std::mem::swap(&mut previous, &mut self.candidates);
            for (state, count) in previous.drain(..) {
                let Some(next) = next_state(state, byte) else { continue };
                let count = count + usize::from(next == TagState::Name && state != TagState::Name);
                match self
                    .candidates
                    .iter_mut()
                    .find(|(candidate_state, _)| *candidate_state == next)
                {
                    Some((_, highest)) => *highest = count.max(*highest),
                    None => self.candidates.push((next, count)),
                }
            }
            if byte == b'<' {
                self.candidates.push((TagState::TagOpen, 0));
            }
        }
    }

    pub fn max_count(&self) -> usize {
        self.candidates.iter().map(|(_, count)| *count).max().unwrap_or(0)
    }
}

/// Returns `None` if `byte` ends the tag, or shows that the `<` did not open one.
fn next_state(state: TagState, byte: u8) -> Option<TagState> {
    use TagState::*;
    let is_space = byte.is_ascii_whitespace();
    Some(match (state, byte) {
        (Quoted(quote), _) if byte == quote => BeforeName,
        (Quoted(_), _) | (TagOpen, b'/') => state,
        (TagOpen, _) if byte.is_ascii_alphabetic() => TagName,
        (TagOpen, _) | (_, b'>') => return None,
        (BeforeValue, b'"' | b'\'') => Quoted(byte),
        (BeforeValue, _) if is_space => BeforeValue,
        (Name | AfterName, _) if is_space => AfterName,
        _ if is_space => BeforeName,
        (BeforeValue | Unquoted, _) => Unquoted,
        (_, b'/') => BeforeName,
        (TagName, _) => TagName,
        (Name | AfterName, b'=') => BeforeValue,
        _ => Name,
    })
}
