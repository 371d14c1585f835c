//! The identifiers of steps and calls. No other module parses or formats them.

use crate::util::str_newtype::define_str_newtype;

define_str_newtype! {
    /// Identifies a step or loop item in a run, as in `each[3]/post` and `each[3]`.
    StepPath
}

define_str_newtype! {
    /// Matches a call with its journal record: a [`CallScope`], `#`, and the call's ordinal in it.
    CallId
}

define_str_newtype! {
    /// A step's path. Inside a Tool, the path of the calling step and the loop indices below it, as
    /// in `search[2]`, so that a Tool's steps can be renamed.
    CallScope
}

impl StepPath {
    /// The path of the flow itself.
    pub fn root() -> &'static Self {
        Self::new("")
    }

    pub fn is_root(&self) -> bool {
        self.is_empty()
    }

    pub fn is_top_level(&self) -> bool {
        !self.contains('/')
    }

    pub fn join_step(&self, id: &str) -> Box<Self> {
        Self::from_string(if self.is_root() { id.to_owned() } else { [self, "/", id].concat() })
    }

    pub fn join_iteration(&self, index: usize) -> Box<Self> {
        Self::from_string(append_index(self, index))
    }

    /// Returns the enclosing step, and the iteration index if that step is a loop.
    pub fn parent(&self) -> Option<(&Self, Option<u64>)> {
        let container = self.container()?;
        Some(match container.strip_suffix(']').and_then(|prefix| prefix.rsplit_once('[')) {
            Some((step, iteration)) => (Self::new(step), iteration.parse().ok()),
            None if container == self => return None,
            None => (container, None),
        })
    }

    /// Returns the loop item that this path is, or is a direct child of.
    pub fn item(&self) -> Option<&Self> {
        self.container().filter(|container| container.ends_with(']'))
    }

    /// Returns an item itself, or the item or Tool step that contains a step.
    fn container(&self) -> Option<&Self> {
        if self.ends_with(']') { Some(self) } else { Some(Self::new(self.rsplit_once('/')?.0)) }
    }

    /// Returns the enclosing steps, innermost first.
    pub fn ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(self.parent(), |(step, _)| step.parent()).map(|(step, _)| step)
    }

    /// Returns the step id of each segment.
    pub fn step_ids(&self) -> impl Iterator<Item = &str> {
        self.split('/').map(|segment| segment.split_once('[').map_or(segment, |(id, _)| id))
    }

    pub fn as_call_scope(&self) -> &CallScope {
        CallScope::new(self)
    }
}

impl CallScope {
    pub fn join_iteration(&self, index: usize) -> Box<Self> {
        Self::from_string(append_index(self, index))
    }

    pub fn join_ordinal(&self, ordinal: u32) -> Box<CallId> {
        CallId::from_string([self, "#", itoa::Buffer::new().format(ordinal)].concat())
    }
}

impl CallId {
    /// Returns the id that an event stores, or else that of the first call of `step`.
    pub fn from_event(step: &StepPath, stored: Option<Box<Self>>) -> Box<Self> {
        stored.unwrap_or_else(|| step.as_call_scope().join_ordinal(0))
    }

    /// Returns the id to store in an event, or `None` for the first call of `step`.
    pub fn to_event_field(&self, step: &StepPath) -> Option<Box<Self>> {
        (self.strip_suffix("#0") != Some(step)).then(|| self.to_owned())
    }

    /// Returns the call's scope and the scopes that enclose it.
    pub fn scopes(&self) -> impl Iterator<Item = &CallScope> {
        self.match_indices(['#', '[']).map(|(end, _)| CallScope::new(&self[..end]))
    }
}

/// Allocates the exact length, so that boxing the result does not reallocate.
fn append_index(prefix: &str, index: usize) -> String {
    [prefix, "[", itoa::Buffer::new().format(index), "]"].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_lists_its_ancestors_and_ids() {
        let path = StepPath::root()
            .join_step("each")
            .join_iteration(3)
            .join_step("tool")
            .join_step("post");
        assert_eq!(&**path, "each[3]/tool/post");
        assert!(path.ancestors().map(|step| &**step).eq(["each[3]/tool", "each"]));
        assert!(path.step_ids().eq(["each", "tool", "post"]));
        assert_eq!(path.item(), None);
    }

    #[test]
    fn item_and_its_steps_have_the_loop_as_parent() {
        for path in ["each[3]", "each[3]/post"].map(StepPath::new) {
            assert_eq!(path.parent(), Some((StepPath::new("each"), Some(3))));
            assert_eq!(path.item(), Some(StepPath::new("each[3]")));
        }
        assert_eq!(StepPath::new("each").parent(), None);
    }

    #[test]
    fn event_omits_only_the_id_of_a_first_call() {
        let step = StepPath::new("search");
        for (id, is_stored) in [("search#0", false), ("search#10", true), ("search[2]#0", true)] {
            let stored = CallId::new(id).to_event_field(step);
            assert_eq!(stored.is_some(), is_stored);
            assert_eq!(&**CallId::from_event(step, stored), id);
        }
        assert!(
            CallId::new("search[2]#1").scopes().map(|scope| &**scope).eq(["search", "search[2]"])
        );
    }
}
