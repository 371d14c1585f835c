//! A single pass over a parsed expression that resolves names, records references, and rewrites the
//! constructs whose semantics differ from jaq: comparisons, required keys and recursion.

mod unknown_names;

use std::mem::take;
use std::ops::Range;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Def, Pattern};
use jaq_core::load::span;
use jaq_core::ops::{Cmp, Math};
use jaq_core::path::{Opt, Part, Path};

use super::builtins::{self, BuiltinSet};
use super::interpreter::GlobalVariable;
use super::lints::{check_hyphenated_key, get_literal_key};
use super::{CompileError, CompileOptions, RootVariable, VariableReference};

type Term<'s> = jaq_core::load::parse::Term<&'s str>;
type RewriteResult = Result<(), CompileError>;

const ROOT_VARIABLES: [(&str, RootVariable); 5] = [
    ("inputs", RootVariable::Inputs),
    ("steps", RootVariable::Steps),
    ("item", RootVariable::Item),
    ("loop", RootVariable::Loop),
    ("previous", RootVariable::Previous),
];
/// jaq recurses once for each key of a path.
const MAX_PATH_KEYS: usize = 128;

/// Whether a missing key is an error in a subexpression.
#[derive(Clone, Copy, PartialEq)]
enum KeyPolicy {
    Optional,
    Required,
    /// The target of an assignment or `del` may be missing, but keys read to select it may not.
    Target,
}

impl KeyPolicy {
    /// The policy for a nested condition or argument.
    fn to_read_policy(self) -> Self {
        if self == Self::Target { Self::Required } else { self }
    }

    fn to_target_policy(self) -> Self {
        if self == Self::Required { Self::Target } else { self }
    }
}

#[derive(Default)]
pub struct Dependencies<'s> {
    pub references: Vec<VariableReference>,
    pub globals: Vec<(&'s str, GlobalVariable)>,
    pub builtins: BuiltinSet,
}

#[derive(PartialEq)]
enum LocalBinding<'s> {
    Variable(&'s str),
    Label(&'s str),
    /// `is_being_defined` is true while the function's body is visited, where a call is recursive.
    Function {
        name: &'s str,
        arity: usize,
        is_being_defined: bool,
    },
}

pub struct Rewriter<'s> {
    source: &'s str,
    aliases: &'s [String],
    locals: Vec<LocalBinding<'s>>,
    dependencies: Dependencies<'s>,
    /// The number of visited terms that have paths but that jaq cannot assign through.
    unassignable_count: usize,
}

impl<'s> Rewriter<'s> {
    pub fn rewrite(
        source: &'s str,
        options: CompileOptions<'s>,
        term: &mut Term<'s>,
    ) -> Result<Dependencies<'s>, CompileError> {
        let (aliases, dependencies) = (options.aliases, Dependencies::default());
        let mut rewriter =
            Self { source, aliases, locals: Vec::new(), dependencies, unassignable_count: 0 };
        rewriter.visit_term(term, KeyPolicy::Required)?;
        Ok(rewriter.dependencies)
    }

    fn visit_term(&mut self, term: &mut Term<'s>, key_policy: KeyPolicy) -> RewriteResult {
        let outer_local_count = self.locals.len();
        match term {
            Term::Id | Term::Recurse | Term::Num(_) | Term::Arr(None) => {}
            Term::Str(format, parts) => {
                if let Some(format) = format {
                    self.visit_call(&mut Term::Call(format, Vec::new()), key_policy)?;
                }
                for part in parts {
                    if let StrPart::Term(inner) = part {
                        self.visit_term(inner, key_policy.to_read_policy())?;
                    }
                }
            }
            Term::Arr(Some(inner)) | Term::Neg(inner) => {
                self.visit_term(inner, key_policy.to_read_policy())?
            }
            Term::Obj(entries) => {
                *term = self.rewrite_object(take(entries), key_policy.to_read_policy())?
            }
            Term::BinOp(..) => self.visit_binary_operation(term, key_policy)?,
            Term::Label(name, body) => {
                self.unassignable_count += 1;
                self.locals.push(LocalBinding::Label(name));
                self.visit_term(body, key_policy)?;
            }
            Term::Break(name) if self.locals.contains(&LocalBinding::Label(name)) => {}
            Term::Break(name) => {
                return Err(self.build_error(name, format!("unknown label `{name}`")));
            }
            Term::Fold(kind, source, pattern, parts) => {
                if !(parts.len() == 2 || (parts.len() == 3 && *kind == "foreach")) {
                    return Err(self.build_error(kind, format!("`{kind}` needs `(START; UPDATE)`")));
                }
                self.visit_term(source, key_policy.to_read_policy())?;
                self.visit_term(&mut parts[0], key_policy)?;
                self.bind_pattern(pattern, key_policy.to_read_policy())?;
                parts[1..].iter_mut().try_for_each(|part| self.visit_term(part, key_policy))?;
            }
            Term::TryCatch(body, handler) => {
                self.unassignable_count += 1;
                self.visit_term(
                    body,
                    if handler.is_some() { key_policy } else { KeyPolicy::Optional },
                )?;
                handler.iter_mut().try_for_each(|handler| self.visit_term(handler, key_policy))?;
            }
            Term::IfThenElse(branches, otherwise) => {
                for (condition, then) in branches {
                    self.visit_term(condition, key_policy.to_read_policy())?;
                    self.visit_term(then, key_policy)?;
                }
                otherwise
                    .iter_mut()
                    .try_for_each(|otherwise| self.visit_term(otherwise, key_policy))?;
            }
            Term::Def(definitions, body) => {
                definitions
                    .iter_mut()
                    .try_for_each(|def| self.visit_definition(def, key_policy.to_read_policy()))?;
                self.visit_term(body, key_policy)?;
            }
            Term::Call(..) => self.visit_call(term, key_policy)?,
            Term::Var(name) if self.locals.contains(&LocalBinding::Variable(name)) => {}
            Term::Var(name) => return Err(self.build_unknown_variable_error(name)),
            Term::Path(head, path) => self.visit_path(head, path, key_policy)?,
        }
        self.locals.truncate(outer_local_count);
        Ok(())
    }

    fn rewrite_object(
        &mut self,
        entries: Vec<(Term<'s>, Option<Term<'s>>)>,
        key_policy: KeyPolicy,
    ) -> Result<Term<'s>, CompileError> {
        let mut sum = None;
        for (mut key, mut value) in entries {
            if value.is_none() && !matches!(key, Term::Var(_)) {
                value = Some(Term::Path(Box::new(Term::Id), Part::Index(key.clone()).into()));
            }
            self.visit_term(&mut key, key_policy)?;
            value.iter_mut().try_for_each(|value| self.visit_term(value, key_policy))?;
            // jaq adds the entries from the right, which takes quadratic time.
            let entry = Term::Obj(vec![(key, value)]);
            sum = Some(match sum {
                Some(sum) => Term::BinOp(Box::new(sum), BinaryOp::Math(Math::Add), Box::new(entry)),
                None => entry,
            });
        }
        Ok(sum.unwrap_or(Term::Obj(Vec::new())))
    }

    fn visit_binary_operation(
        &mut self,
        term: &mut Term<'s>,
        key_policy: KeyPolicy,
    ) -> RewriteResult {
        let Term::BinOp(left, operator, right) = term else { return Ok(()) };
        match operator {
            BinaryOp::Pipe(Some(pattern)) => {
                self.visit_term(left, key_policy.to_read_policy())?;
                self.bind_pattern(pattern, key_policy.to_read_policy())?;
                return self.visit_term(right, key_policy);
            }
            BinaryOp::Pipe(None) | BinaryOp::Comma => {
                self.visit_term(left, key_policy)?;
                return self.visit_term(right, key_policy);
            }
            BinaryOp::Alt => {
                self.visit_term(left, KeyPolicy::Optional)?;
                return self.visit_term(right, key_policy);
            }
            BinaryOp::Assign | BinaryOp::Update | BinaryOp::UpdateMath(_) | BinaryOp::UpdateAlt => {
                let previous_count = self.unassignable_count;
                self.visit_term(left, key_policy.to_target_policy())?;
                if self.unassignable_count > previous_count {
                    **left = self.build_internal_call("_by_paths", vec![take(left)]);
                }
            }
            _ => self.visit_term(left, key_policy.to_read_policy())?,
        }
        self.visit_term(right, key_policy.to_read_policy())?;
        let strict_function = match operator {
            BinaryOp::Cmp(Cmp::Eq) => "_equal",
            BinaryOp::Cmp(Cmp::Ne) => "_unequal",
            BinaryOp::Cmp(Cmp::Lt) => "_below",
            BinaryOp::Cmp(Cmp::Le) => "_at_most",
            BinaryOp::Cmp(Cmp::Gt) => "_above",
            BinaryOp::Cmp(Cmp::Ge) => "_at_least",
            _ => return Ok(()),
        };
        *term = self.build_internal_call(strict_function, vec![take(left), take(right)]);
        Ok(())
    }

    fn visit_path(
        &mut self,
        head: &mut Term<'s>,
        path: &mut Path<Term<'s>>,
        key_policy: KeyPolicy,
    ) -> RewriteResult {
        if path.0.len() > MAX_PATH_KEYS {
            let message = format!("a path is over the limit of {MAX_PATH_KEYS} keys");
            return Err(CompileError::new(0..self.source.len(), message));
        }
        let is_bare_name = matches!(head, Term::Call(_, arguments) if arguments.is_empty());
        let reference_index = self.dependencies.references.len();
        self.visit_term(head, key_policy)?;
        let literal_keys = path.0.iter().map_while(|(part, _)| get_literal_key(part));
        let mut literal_keys = literal_keys.map(|key| (key.to_owned(), span(self.source, key)));
        if is_bare_name
            && let Some(reference) = self.dependencies.references.get_mut(reference_index)
            && let Some((key, range)) = literal_keys.next()
        {
            (reference.key, reference.range) = (Some(key), range);
            reference.inner_keys = literal_keys.collect();
        }
        if let Some(key) = path.0.last().and_then(|(part, _)| get_literal_key(part)) {
            check_hyphenated_key(self.source, key, |word| self.is_value_name(word))?;
        }
        let mut requirement_function = "_required";
        for (part, opt) in &mut path.0 {
            if matches!(opt, Opt::Optional) {
                requirement_function = "_required_unless_null";
            }
            match part {
                Part::Index(key) => {
                    self.visit_term(key, key_policy.to_read_policy())?;
                    if key_policy == KeyPolicy::Required && matches!(opt, Opt::Essential) {
                        *key = self.build_internal_call(requirement_function, vec![take(key)]);
                    }
                }
                Part::Range(start, end) => {
                    start.iter_mut().chain(end).try_for_each(|bound| {
                        self.visit_term(bound, key_policy.to_read_policy())
                    })?;
                }
            }
        }
        Ok(())
    }

    /// Brings the variables of `pattern` into scope. They are not visible to its own keys.
    fn bind_pattern(
        &mut self,
        pattern: &mut Pattern<&'s str>,
        key_policy: KeyPolicy,
    ) -> RewriteResult {
        let (mut pending, mut variables) = (vec![pattern], Vec::new());
        while let Some(pattern) = pending.pop() {
            match pattern {
                Pattern::Var(name) => variables.push(LocalBinding::Variable(name)),
                Pattern::Arr(items) => pending.extend(items),
                Pattern::Obj(entries) => {
                    for (key, inner) in entries {
                        self.visit_term(key, key_policy)?;
                        if key_policy == KeyPolicy::Required {
                            *key = self.build_internal_call("_required", vec![take(key)]);
                        }
                        pending.push(inner);
                    }
                }
            }
        }
        self.locals.extend(variables);
        Ok(())
    }

    fn visit_definition(
        &mut self,
        definition: &mut Def<&'s str>,
        key_policy: KeyPolicy,
    ) -> RewriteResult {
        let (name, arity) = (definition.name, definition.args.len());
        if name.starts_with('_') && builtins::list_arities(name).next().is_some() {
            return Err(self.build_error(name, format!("the name `{name}` is reserved")));
        }
        let outer_local_count = self.locals.len();
        for parameter in &definition.args {
            self.locals.push(match parameter.starts_with('$') {
                true => LocalBinding::Variable(parameter),
                false => {
                    LocalBinding::Function { name: parameter, arity: 0, is_being_defined: false }
                }
            });
        }
        // In jq a parameter `$x` can be called as `x` too.
        let callable = definition.args.iter().filter_map(|parameter| {
            let name = parameter.strip_prefix('$')?;
            Some(Def { name, args: Vec::new(), body: Term::Var(*parameter) })
        });
        definition.body = Term::Def(callable.collect(), Box::new(take(&mut definition.body)));
        self.locals.push(LocalBinding::Function { name, arity, is_being_defined: true });
        self.visit_term(&mut definition.body, key_policy)?;
        self.locals.truncate(outer_local_count);
        self.locals.push(LocalBinding::Function { name, arity, is_being_defined: false });
        Ok(())
    }

    fn visit_call(&mut self, term: &mut Term<'s>, key_policy: KeyPolicy) -> RewriteResult {
        let Term::Call(name, arguments) = term else { return Ok(()) };
        let (name, arity) = (*name, arguments.len());
        let local = self.locals.iter().rev().find_map(|local| match local {
            LocalBinding::Function { name: n, arity: a, is_being_defined }
                if (*n, *a) == (name, arity) =>
            {
                Some(*is_being_defined)
            }
            _ => None,
        });
        if local.is_none() {
            if let Some(global) = self.find_global(name).filter(|_| arity == 0) {
                self.record_reference(name, global);
                *term = Term::Var(name);
                return Ok(());
            }
            if name.starts_with('_')
                || !builtins::list_arities(name).any(|known_arity| known_arity == arity)
            {
                return Err(self.build_unknown_function_error(name, arity));
            }
            self.dependencies.builtins.add(name);
        }
        self.unassignable_count +=
            usize::from(matches!(name, "first" | "last" | "limit" | "nth" | "skip"));
        let argument_policy = if matches!(name, "del" | "path") {
            key_policy.to_target_policy()
        } else {
            key_policy.to_read_policy()
        };
        arguments.iter_mut().try_for_each(|argument| self.visit_term(argument, argument_policy))?;
        if local == Some(true) {
            let pipe = |l, r| Term::BinOp(Box::new(l), BinaryOp::Pipe(None), Box::new(r));
            // Tail calls that pass closures would build a chain too deep to drop. Outside tail
            // position they use the stack, which is bounded.
            let call = if arity > 0 { pipe(take(term), Term::Id) } else { take(term) };
            *term = pipe(self.build_internal_call("_round", Vec::new()), call);
        }
        Ok(())
    }

    fn find_global(&self, name: &str) -> Option<GlobalVariable> {
        let root = ROOT_VARIABLES
            .iter()
            .find(|root| root.0 == name)
            .map(|root| GlobalVariable::Root(root.1));
        root.or_else(|| {
            self.aliases.iter().rposition(|alias| alias == name).map(GlobalVariable::Alias)
        })
    }

    fn is_value_name(&self, word: &str) -> bool {
        let defines_word = |local: &LocalBinding| matches!(local, LocalBinding::Function { name, .. } if *name == word);
        word == "length" || self.find_global(word).is_some() || self.locals.iter().any(defines_word)
    }

    fn record_reference(&mut self, name: &'s str, global: GlobalVariable) {
        if !self.dependencies.globals.contains(&(name, global)) {
            self.dependencies.globals.push((name, global));
        }
        if let GlobalVariable::Root(root) = global {
            let (range, inner_keys) = (self.locate_token(name), Vec::new());
            self.dependencies.references.push(VariableReference {
                root,
                key: None,
                range,
                inner_keys,
            });
        }
    }

    fn build_internal_call(&mut self, name: &'static str, arguments: Vec<Term<'s>>) -> Term<'s> {
        self.dependencies.builtins.add(name);
        Term::Call(name, arguments)
    }

    fn locate_token(&self, token: &str) -> Range<usize> {
        span(self.source, token)
    }

    fn build_error(&self, token: &str, message: String) -> CompileError {
        CompileError::new(self.locate_token(token), message)
    }
}
