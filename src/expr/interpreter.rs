//! Runs a compiled program on jaq, within a budget.

use std::cell::OnceCell;

use jaq_core::box_iter::box_once;
use jaq_core::data::HasLut;
use jaq_core::load::parse::{Def, Term};
use jaq_core::load::{Arena, File, Loader};
use jaq_core::native::Fun;
use jaq_core::{Ctx, DataT, Exn, Filter, Lut, Native, Vars};

use super::budget::{self, AbortReason};
use super::error::clear_raised_error;
use super::json::{self, JqValue};
use super::{EvalError, RootVariable, Variables};
use crate::util::limits::Limits;
use crate::util::value::{Num, Value};

/// How much of the caller's stack an evaluation may use. One that needs more restarts on a
/// dedicated thread, which is safe because evaluation is pure.
const CALLER_STACK_BYTES: usize = 256 << 10;
const DEDICATED_STACK_BYTES: usize = 64 << 20;

pub(crate) struct Jq;

impl DataT for Jq {
    type V<'a> = JqValue;
    type Data<'a> = &'a Interpreter<'a>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlobalVariable {
    Root(RootVariable),
    Alias(usize),
}

pub struct Program {
    pub filter: Filter<Jq>,
    pub native_count: usize,
    pub globals: Vec<GlobalVariable>,
}

pub(crate) struct Interpreter<'a> {
    program: &'a Program,
    halt_filter: &'a OnceCell<Filter<Jq>>,
}

/// jaq requests the lookup table before each term, and that call cannot fail. Once the budget is
/// exhausted, it gets a table in which every term halts; `try` does not catch a halt.
impl<'a> HasLut<'a, Jq> for &'a Interpreter<'a> {
    #[inline]
    fn lut(&self) -> &'a Lut<Jq> {
        match budget::charge_recursive_step() {
            Ok(()) => &self.program.filter.lut,
            Err(_) => &self.halt_filter.get_or_init(|| self.program.build_halt_filter()).lut,
        }
    }
}

/// Compiles `definitions`, the last of which is `main`. The call to `main` is the last term in the
/// lookup table.
pub fn link_definitions<'s>(
    definitions: Vec<Def<&'s str>>,
    natives: Vec<Fun<Jq>>,
    globals: Vec<&'s str>,
) -> Option<Filter<Jq>> {
    let arena = Arena::default();
    let modules = Loader::new(definitions).load(&arena, File { code: "main", path: () }).ok()?;
    let compiler = jaq_core::Compiler::default().with_funs(natives).with_global_vars(globals);
    compiler.compile(modules).ok()
}

/// Runs `task` on a new thread with a stack of `stack_bytes`. Returns `None` if spawning fails.
pub fn run_on_dedicated_stack<T: Send>(
    stack_bytes: usize,
    task: impl FnOnce() -> T + Send,
) -> Option<T> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(stack_bytes).spawn_scoped(scope, task).ok()?;
        Some(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

impl Program {
    pub fn run(&self, variables: &Variables, limits: &Limits) -> Result<Value, EvalError> {
        let attempt = |stack_bytes| {
            budget::reset(limits, stack_bytes);
            clear_raised_error();
            let result = self.evaluate_single_value(variables);
            budget::get_abort_reason().map_or(Ok(result), Err)
        };
        let result = match attempt(CALLER_STACK_BYTES) {
            // Half of the stack is reserved for code that does not check the limit, such as `Drop`.
            Err(AbortReason::RecursionLimit) => {
                run_on_dedicated_stack(DEDICATED_STACK_BYTES, || attempt(DEDICATED_STACK_BYTES / 2))
                    .unwrap_or(Err(AbortReason::RecursionLimit))
            }
            result => result,
        };
        result.unwrap_or_else(|reason| Err(reason.to_error(limits)))
    }

    fn evaluate_single_value(&self, variables: &Variables) -> Result<Value, EvalError> {
        let halt_filter = OnceCell::new();
        let interpreter = Interpreter { program: self, halt_filter: &halt_filter };
        let globals = Vars::new(self.globals.iter().map(|global| global.read(variables)));
        let outputs =
            self.filter.id.run((Ctx::<Jq>::new(&interpreter, globals), JqValue::default()));
        let mut outputs = outputs.map(|output| output.map_err(convert_exception));
        let first = outputs.next().transpose()?.ok_or(EvalError::NoValue)?;
        if let Some(second) = outputs.next().transpose()? {
            return Err(EvalError::MultipleValues {
                first: first.to_string(),
                second: second.to_string(),
            });
        }
        let needs_validation =
            first.built_depth > 0 || matches!(first.value, Value::Num(Num::Float(_)));
        if needs_validation
            && json::measure_value(&first.value).is_ok_and(|metrics| metrics.has_non_finite)
        {
            return Err(EvalError::NonFiniteNumber);
        }
        Ok(first.value)
    }

    #[cold]
    fn build_halt_filter(&self) -> Filter<Jq> {
        let halt = || {
            let native = Native::<Jq>::new(|_| box_once(Err(Exn::halt(0))))
                .with_paths(|_| box_once(Err(Exn::halt(0))))
                .with_update(|_, _| box_once(Err(Exn::halt(0))));
            ("halt", Box::default(), native)
        };
        let term = Def { name: "main", args: Vec::new(), body: Term::Call("halt", Vec::new()) };
        // A table's length is private, but the id of its last term can be compared.
        let mut tables = (6..).filter_map(|doublings| {
            let natives = (0..=self.native_count).map(|_| halt()).collect();
            link_definitions(vec![term.clone(); 1 << doublings], natives, Vec::new())
        });
        tables
            .find(|table| table.id > self.filter.id)
            .expect("the sequence of table sizes is unbounded")
    }
}

impl GlobalVariable {
    fn read(self, variables: &Variables) -> JqValue {
        match self {
            // These two aggregate other values, so they may exceed the nesting or size limit of
            // one.
            Self::Root(RootVariable::Inputs) => {
                JqValue::with_built_depth(variables.inputs.clone(), 1)
            }
            Self::Root(RootVariable::Steps) => {
                JqValue::with_built_depth(variables.steps.clone(), 1)
            }
            Self::Root(RootVariable::Item) => JqValue::from_valid(variables.item.clone()),
            Self::Root(RootVariable::Loop) => JqValue::from_valid(variables.loop_state.clone()),
            Self::Root(RootVariable::Previous) => match &variables.previous {
                Some(output) => JqValue::from_valid(output.clone()),
                None => JqValue { is_unset: true, ..JqValue::default() },
            },
            Self::Alias(index) => {
                JqValue::from_valid(variables.aliases.get(index).cloned().unwrap_or_default())
            }
        }
    }
}

fn convert_exception(exception: Exn<JqValue>) -> EvalError {
    EvalError::from_uncaught(&exception.get_err().map(json::JqError::into_val).unwrap_or_default())
}
