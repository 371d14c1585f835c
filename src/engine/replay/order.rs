//! Detects invalid reordering of calls. Two reads may be reordered unless one depends on the other.

use crate::effects::{Call, Reply};

/// Calls are identified by their journal index and checked in the flow's execution order.
#[derive(Default)]
pub struct CallOrderChecker {
    /// Applies to all calls. Writes and sleeps are barriers.
    all: OrderingConstraint,
    /// One constraint per cookie jar. Calls that change the jar's cookies are barriers.
    http: OrderingConstraint,
    browser: OrderingConstraint,
    /// Applies to browser calls. Calls that continue on the open page are barriers.
    pages: OrderingConstraint,
    last_page_index: Option<usize>,
}

/// Forbids reordering any call across a barrier call.
#[derive(Default)]
struct OrderingConstraint {
    max_index: Option<usize>,
    max_barrier_index: Option<usize>,
}

impl OrderingConstraint {
    fn check_call(&mut self, index: usize, is_barrier: bool) -> Option<usize> {
        let conflict_candidate = if is_barrier { self.max_index } else { self.max_barrier_index };
        self.max_index = self.max_index.max(Some(index));
        self.max_barrier_index = self.max_barrier_index.max(is_barrier.then_some(index));
        conflict_candidate.filter(|other_index| *other_index > index)
    }
}

impl CallOrderChecker {
    /// Returns the index of a call that was invalidly reordered with this one, and the reason.
    pub fn check_call(
        &mut self,
        index: usize,
        is_write: bool,
        call: &Call,
        reply: &Reply,
    ) -> Option<(usize, &'static str)> {
        let is_sleep = matches!(call, Call::Sleep { .. });
        if let Some(other) = self.all.check_call(index, is_write || is_sleep) {
            return Some((other, "one of them writes or sleeps"));
        }
        let changes_session = match reply {
            Reply::Http(reply) => !reply.session_changes.is_empty(),
            Reply::Page(page) => !page.session_changes.is_empty(),
            _ => false,
        };
        let other = match call {
            Call::Http(call) if call.browser_cookies => {
                self.browser.check_call(index, changes_session)
            }
            Call::Http(_) => self.http.check_call(index, changes_session),
            Call::Browser(call) => {
                if let Some(other) = self.check_page_call(index, call.first_url().is_none()) {
                    return Some((other, "a step continues on another page"));
                }
                self.browser.check_call(index, changes_session)
            }
            _ => None,
        };
        other.map(|other| (other, "one of them sets cookies"))
    }

    fn check_page_call(&mut self, index: usize, continues_on_page: bool) -> Option<usize> {
        let (last, recorded) = (self.last_page_index.replace(index), self.pages.max_index);
        self.pages
            .check_call(index, continues_on_page)
            .or(recorded.filter(|_| continues_on_page && last != recorded))
    }
}
