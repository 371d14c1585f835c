//! Compiles and evaluates jq expressions and `${{ }}` templates.

mod arithmetic;
mod budget;
mod builtins;
mod compile;
mod error;
mod interpreter;
mod json;
mod lints;
mod number;
mod operands;
mod optionality;
mod paths;
mod rewrite;
mod syntax;
mod template;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use error::EvalError;
use foldhash::HashMap;
pub use optionality::Optionality;
pub use paths::get_assumed_output;

use crate::util::limits::Limits;
use crate::util::value::Value;

/// Compiles expressions and caches them by source text and options.
#[derive(Default)]
pub struct Compiler {
    cache: RefCell<HashMap<CacheKey, Expr>>,
}

/// An expression's source text and its [`CompileOptions`].
type CacheKey = (String, Vec<String>);

#[derive(Clone, Copy, Debug, Default)]
pub struct CompileOptions<'a> {
    /// The item names that enclosing loops declare with `as`, outermost first.
    pub aliases: &'a [String],
}

#[derive(Clone, Debug)]
pub struct CompileError {
    /// The byte range in the compiled source text.
    pub range: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

/// The variables that are in scope for an expression.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    pub inputs: Value,
    pub steps: Value,
    pub item: Value,
    pub loop_state: Value,
    /// `None` in round 0, where indexing `previous` yields null.
    pub previous: Option<Value>,
    /// In the order of [`CompileOptions::aliases`].
    pub aliases: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootVariable {
    Inputs,
    Steps,
    Item,
    Loop,
    Previous,
}

/// A use of a variable, such as `steps.list`.
#[derive(Clone, Debug)]
pub struct VariableReference {
    pub root: RootVariable,
    /// The first key, if it is a literal.
    pub key: Option<String>,
    /// The byte range in the source text of the key, or of the root if there is no key.
    pub range: Range<usize>,
    /// The consecutive literal keys after the first, each with its byte range.
    pub inner_keys: Vec<(String, Range<usize>)>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Expr(Arc<CompiledExpr>);

struct CompiledExpr {
    source: String,
    aliases: Vec<String>,
    references: Vec<VariableReference>,
    optionality: Optionality,
    program: interpreter::Program,
}

#[derive(Clone, Debug)]
pub enum TemplatePart {
    Text(String),
    /// `offset` is the byte offset of the expression's source in the template.
    Expr {
        expr: Expr,
        offset: usize,
    },
    /// `${{ secrets.NAME }}` or `${{ secrets.NAME.totp }}`.
    Secret {
        secret_name: String,
        is_totp: bool,
        range: Range<usize>,
    },
}

impl Compiler {
    pub fn compile_expression(
        &self,
        source: &str,
        options: CompileOptions,
    ) -> Result<Expr, CompileError> {
        let key = (source.to_owned(), options.aliases.to_vec());
        if let Some(expr) = self.cache.borrow().get(&key) {
            return Ok(expr.clone());
        }
        let expr = Expr::new(source, options)?;
        self.cache.borrow_mut().insert(key, expr.clone());
        Ok(expr)
    }

    pub fn compile_template(
        &self,
        source: &str,
        options: CompileOptions,
    ) -> Result<Vec<TemplatePart>, CompileError> {
        template::parse_template(source, |inner| self.compile_expression(inner, options))
    }
}

impl Expr {
    fn new(source: &str, options: CompileOptions) -> Result<Self, CompileError> {
        compile::compile_expression(source, options).map(|compiled| Self(Arc::new(compiled)))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    pub fn references(&self) -> &[VariableReference] {
        &self.0.references
    }

    pub fn optionality(&self) -> &Optionality {
        &self.0.optionality
    }

    /// Returns exactly one value, which is valid JSON. Safe on a thread with the default stack
    /// size.
    pub fn eval(&self, variables: &Variables, limits: &Limits) -> Result<Value, EvalError> {
        self.0.program.run(variables, limits)
    }

    /// Returns the source and value of each operand of the top-level comparisons, to report a
    /// failed `assert`.
    pub fn evaluate_operands(
        &self,
        variables: &Variables,
        limits: &Limits,
    ) -> Vec<(String, Value)> {
        let options = CompileOptions { aliases: &self.0.aliases };
        let evaluate = |operand: operands::Operand| {
            // An operand that `and` or `or` short-circuited may read a missing key; report null.
            let program = format!("([{}] // [])[]", operand.program);
            let value = Self::new(&program, options).ok()?.eval(variables, limits).ok()?;
            Some((operand.text.to_owned(), value))
        };
        operands::find_operands(self.source()).into_iter().filter_map(evaluate).collect()
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Expr").field(&self.source()).finish()
    }
}

impl CompileError {
    fn new(range: Range<usize>, message: impl Into<String>) -> Self {
        Self { range, message: message.into(), help: None }
    }

    fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}
