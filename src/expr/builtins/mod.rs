//! The registry of jq builtins. A program loads only those that it uses.

mod collections;
mod control;
mod format;
mod locale;
mod regex;
mod scalars;
mod time;

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;
use jaq_core::load::parse::Def;
use jaq_core::native::{Fun, bome};
use jaq_core::{Bind, Cv, Native, ValXs};

use super::interpreter::Jq;
use super::json::{JqResult, JqValue};

/// Names of jaq's native functions that are pure and bounded, indexed by arity.
const JAQ_FUNCTION_NAMES: [&str; 4] = [
    "floor round ceil utf8bytelength explode ascii_downcase ascii_upcase trim ltrim rtrim \
     keys_unsorted acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 \
     fabs frexp j0 j1 lgamma log log10 log1p log2 modf rint sin sinh sqrt tan tanh tgamma trunc \
     y0 y1",
    "first last startswith endswith split",
    "limit skip atan2 copysign fdim fmax fmin fmod hypot ldexp nextafter pow remainder scalbln",
    "range fma",
];

/// A function written in Rust.
struct Builtin {
    name: &'static str,
    parameters: &'static [Bind],
    native: fn() -> Native<Jq>,
}

/// Defines builtins that take value arguments and return one value.
macro_rules! functions {
    ($($name:literal => |$input:pat_param $(, $argument:ident)*| $body:expr),* $(,)?) => {
        &[$($crate::expr::builtins::Builtin {
            name: $name,
            parameters: &[$({ stringify!($argument); jaq_core::Bind::Var(()) }),*],
            native: || jaq_core::Native::new(|call| {
                $crate::expr::builtins::call_builtin(call, |$input, [$($argument),*]| $body)
            }),
        }),*]
    };
}
use functions;

fn call_builtin<'a, const N: usize>(
    (mut context, input): Cv<'a, Jq>,
    function: impl FnOnce(JqValue, [JqValue; N]) -> JqResult,
) -> ValXs<'a, JqValue> {
    let mut arguments = std::array::from_fn(|_| context.pop_var());
    arguments.reverse();
    bome(function(input, arguments))
}

enum FunctionBody {
    /// A line of `definitions.jq`, parsed when first used.
    Definition(&'static str, OnceLock<Box<Def>>),
    Builtin(&'static Builtin),
    Jaq,
}

struct Function {
    name: &'static str,
    arity: usize,
    body: FunctionBody,
}

struct Registry {
    /// In dependency order: a definition follows those that it calls.
    functions: Vec<Function>,
    indices_by_name: HashMap<&'static str, Vec<usize>>,
}

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let defined = include_str!("definitions.jq").lines().filter_map(|line| {
        let (signature, _) = line.strip_prefix("def ")?.split_once(':')?;
        let (name, arity) = signature
            .split_once('(')
            .map_or((signature, 0), |(name, parameters)| (name, parameters.split(';').count()));
        Some(Function { name, arity, body: FunctionBody::Definition(line, OnceLock::new()) })
    });
    let tables = [
        collections::FUNCTIONS,
        collections::BY_KEY_FUNCTIONS,
        control::FUNCTIONS,
        control::PATH_FUNCTIONS,
        format::FUNCTIONS,
        regex::FUNCTIONS,
        scalars::FUNCTIONS,
        time::FUNCTIONS,
    ];
    let builtin = tables.into_iter().flatten().map(|builtin| Function {
        name: builtin.name,
        arity: builtin.parameters.len(),
        body: FunctionBody::Builtin(builtin),
    });
    let from_jaq = JAQ_FUNCTION_NAMES.iter().enumerate().flat_map(|(arity, names)| {
        names.split(' ').map(move |name| Function { name, arity, body: FunctionBody::Jaq })
    });
    let functions: Vec<_> = defined.chain(builtin).chain(from_jaq).collect();
    let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
    for (index, function) in functions.iter().enumerate() {
        by_name.entry(function.name).or_default().push(index);
    }
    Registry { functions, indices_by_name: by_name }
});

fn find_functions(name: &str) -> impl Iterator<Item = (usize, &'static Function)> + use<> {
    let indices = REGISTRY.indices_by_name.get(name).into_iter().flatten();
    indices.map(|index| (*index, &REGISTRY.functions[*index]))
}

pub fn list_arities(name: &str) -> impl Iterator<Item = usize> + use<> {
    find_functions(name).map(|(_, function)| function.arity)
}

/// Lists the names that users can call. Names with a leading `_` are internal.
pub fn list_public_names<'a>() -> impl Iterator<Item = &'a str> {
    REGISTRY.functions.iter().map(|function| function.name).filter(|name| !name.starts_with('_'))
}

/// Returns the error message and help text if `name` is deliberately unavailable.
pub fn explain_unavailable(name: &str) -> Option<(&'static str, &'static str)> {
    const IMPURE: &str = "is not available, because an expression must be deterministic";
    Some(match name {
        "secrets" | "$secrets" => (
            "is not a jq value: no expression can read or transform a secret",
            "write `${{ secrets.NAME }}` on its own, in the arguments of an http or browser step",
        ),
        "now" | "localtime" | "strflocaltime" => (IMPURE, "read the time with a `clock.now` step"),
        "env" | "$ENV" => (IMPURE, "pass the value as an input, or declare it under `secrets`"),
        "debug" | "stderr" | "input_filename" | "input_line_number" => {
            (IMPURE, "`browserflow inspect` shows the output of each step")
        }
        "halt" | "halt_error" => (IMPURE, "fail with `error(MESSAGE)` or an `assert` step"),
        _ => return None,
    })
}

/// The functions that one program needs.
#[derive(Default)]
pub struct BuiltinSet(BTreeSet<usize>);

impl BuiltinSet {
    /// Adds the functions called `name` and, transitively, any whose name occurs in their source.
    pub fn add(&mut self, name: &str) {
        for (index, function) in find_functions(name) {
            if self.0.insert(index)
                && let FunctionBody::Definition(line, _) = function.body
            {
                let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !"_@$".contains(c));
                words.filter(|word| !word.is_empty()).for_each(|word| self.add(word));
            }
        }
    }

    pub fn load(&self) -> (Vec<Def>, Vec<Fun<Jq>>) {
        let (mut definitions, mut natives, mut jaq_names) = (Vec::new(), Vec::new(), Vec::new());
        for function in self.0.iter().map(|index| &REGISTRY.functions[*index]) {
            match &function.body {
                FunctionBody::Definition(line, parsed) => {
                    let parsed = parsed.get_or_init(|| {
                        let parsed = jaq_core::load::parse(line, |parser| parser.defs());
                        Box::new(parsed.expect("the library is valid jq").remove(0))
                    });
                    definitions.push(Def::clone(parsed));
                }
                FunctionBody::Builtin(builtin) => {
                    natives.push((builtin.name, builtin.parameters.into(), (builtin.native)()));
                }
                FunctionBody::Jaq => jaq_names.push(function.name),
            }
        }
        if !jaq_names.is_empty() {
            let jaq_functions = jaq_core::funs().chain(jaq_std::funs());
            natives.extend(jaq_functions.filter(|(name, ..)| jaq_names.contains(name)));
        }
        (definitions, natives)
    }
}
