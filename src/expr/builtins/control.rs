//! Builtins for constants, errors and paths, and those that the rewriter inserts.

use jaq_core::box_iter::box_once;
use jaq_core::native::bome;
use jaq_core::{Bind, Cv, Native, ValT};

use super::{Builtin, functions};
use crate::expr::arithmetic::{compare_strict, is_equal_strict};
use crate::expr::budget;
use crate::expr::interpreter::Jq;
use crate::expr::json::{JqError, JqResult, JqValue, KeyRequirement};

/// A recursive call can leave an iterator on the heap, so it costs more than a term.
const RECURSION_COST: usize = 16;

pub const FUNCTIONS: &[Builtin] = functions! {
    "null" => |_| Ok(JqValue::default()),
    "true" => |_| Ok(true.into()),
    "false" => |_| Ok(false.into()),
    "not" => |input| Ok((!input.as_bool()).into()),
    "_equal" => |_, left, right| Ok(is_equal_strict(&left, "==", &right)?.into()),
    "_unequal" => |_, left, right| Ok((!is_equal_strict(&left, "!=", &right)?).into()),
    "_below" => |_, left, right| Ok(compare_strict(&left, "<", &right)?.is_lt().into()),
    "_at_most" => |_, left, right| Ok(compare_strict(&left, "<=", &right)?.is_le().into()),
    "_above" => |_, left, right| Ok(compare_strict(&left, ">", &right)?.is_gt().into()),
    "_at_least" => |_, left, right| Ok(compare_strict(&left, ">=", &right)?.is_ge().into()),
    "_required" => |_, key| Ok(JqValue { key_requirement: KeyRequirement::Required, ..key }),
    "_required_unless_null" => |_, key| Ok(JqValue { key_requirement: KeyRequirement::RequiredUnlessNull, ..key }),
};

/// Builtins that are valid in a path expression or on the left of an assignment.
pub const PATH_FUNCTIONS: &[Builtin] = &[
    Builtin {
        name: "empty",
        parameters: &[],
        native: || {
            Native::<Jq>::new(|_| Box::new(std::iter::empty()))
                .with_paths(|_| Box::new(std::iter::empty()))
                .with_update(|(_, input), _| box_once(Ok(input)))
        },
    },
    Builtin {
        name: "error",
        parameters: &[],
        native: || {
            Native::<Jq>::new(|(_, input)| bome(Err(JqError::new(input))))
                .with_paths(|(_, (input, _))| box_once(Err(JqError::new(input).into())))
                .with_update(|(_, input), _| bome(Err(JqError::new(input))))
        },
    },
    Builtin {
        name: "_round",
        parameters: &[],
        native: || {
            Native::<Jq>::new(|(_, input)| bome(charge_recursion(input)))
                .with_paths(|(_, located)| box_once(charge_recursion(located).map_err(Into::into)))
                .with_update(|(_, input), update| update(input))
        },
    },
    Builtin {
        name: "path",
        parameters: &[Bind::Fun(())],
        native: || {
            Native::<Jq>::new(|(mut context, input): Cv<Jq>| {
                let (target, context) = context.pop_fun();
                let start = (JqValue { path_depth: 1, ..input }, Default::default());
                Box::new(target.paths((context, start)).map(|located| {
                    let keys: Vec<_> = located?.1.iter().cloned().collect();
                    Ok(keys.into_iter().rev().collect())
                }))
            })
        },
    },
];

fn charge_recursion<T>(input: T) -> JqResult<T> {
    budget::charge_work(RECURSION_COST)?;
    Ok(input)
}
