//! Compiles a flow and each Tool that it calls, directly or transitively, exactly once.

use std::sync::Arc;

use foldhash::HashMap;

use super::diagnostics::{DiagnosticCollector, Diagnostics, FlowError};
use super::grammar;
use super::lower::{self, CompiledFile, MAX_NESTING, convert_yaml_error};
use super::plan::{Plan, SourceFile};
use super::resolver::{ToolName, ToolResolver};
use crate::expr;
use crate::formats::yaml;

pub fn compile_plan(
    flow: Arc<SourceFile>,
    resolver: &mut dyn ToolResolver,
) -> Result<Plan, Diagnostics> {
    let mut linker = Linker {
        expr_compiler: expr::Compiler::default(),
        resolver,
        sources: vec![flow.clone()],
        tools: HashMap::default(),
        compile_stack: Vec::new(),
        diagnostics: Diagnostics::default(),
    };
    match linker.compile_source(&flow, 0) {
        Some(compiled) if linker.diagnostics.list.is_empty() => Ok(Plan {
            flow: Arc::into_inner(compiled.flow)
                .expect("no step holds a reference to the root flow"),
            sources: linker.sources,
        }),
        _ => Err(linker.diagnostics),
    }
}

pub struct Linker<'a> {
    pub expr_compiler: expr::Compiler,
    resolver: &'a mut dyn ToolResolver,
    sources: Vec<Arc<SourceFile>>,
    /// Keyed by every name that resolved to the Tool. `None` if its declarations are unparsable.
    tools: HashMap<String, Option<CompiledFile>>,
    /// The stack of files being compiled, outermost caller first.
    compile_stack: Vec<Arc<SourceFile>>,
    diagnostics: Diagnostics,
}

impl Linker<'_> {
    /// Returns a flow even if it has errors, so that its callers can still be checked.
    fn compile_source(&mut self, source: &Arc<SourceFile>, depth: usize) -> Option<CompiledFile> {
        let mut collector = DiagnosticCollector::default();
        let first_error_index = self.diagnostics.list.len();
        self.compile_stack.push(source.clone());
        let compiled = match yaml::parse(&source.text) {
            Ok(root) => {
                grammar::check_document(&root, &grammar::FLOW, &source.text, &mut collector);
                lower::lower_file(&root, source, depth, self, &mut collector)
            }
            Err(error) => {
                collector.add(error.offset..error.offset, convert_yaml_error(&error, &source.text));
                None
            }
        };
        self.compile_stack.pop();
        if collector.error_count() > 0 {
            self.diagnostics
                .list
                .splice(first_error_index..first_error_index, collector.into_diagnostics(source));
        }
        compiled
    }

    /// Resolves `name` from the current file and compiles the Tool, nested in `depth` loops and
    /// Tools.
    pub fn compile_tool(
        &mut self,
        name: ToolName,
        depth: usize,
    ) -> Result<Option<CompiledFile>, FlowError> {
        // Inside a Pack, an unqualified name refers to that Pack, so a project cannot shadow it.
        let caller = self.compile_stack.last().cloned().expect("a file is being compiled");
        let caller_pack = caller
            .tool
            .as_deref()
            .and_then(ToolName::parse)
            .and_then(|caller_name| caller_name.pack);
        let name = ToolName { pack: name.pack.or(caller_pack), ..name };
        let requested_name = name.to_string();
        if let Some(cached) = self.tools.get(&requested_name) {
            return Ok(cached.clone());
        }
        let source = self.resolver.resolve_tool(name)?;
        let identity = source.tool.clone().unwrap_or_default();
        if let Some(start) =
            self.compile_stack.iter().position(|ancestor| ancestor.path == source.path)
        {
            let cycle = self.compile_stack[start..].iter().chain([&source]);
            let cycle: Vec<_> = cycle.map(|file| file.path.as_str()).collect();
            return Err(
                FlowError::new("Tools call each other in a cycle").with_help(cycle.join(" -> "))
            );
        }
        let compiled = match self.tools.get(&identity) {
            Some(cached) => cached.clone(),
            None if depth >= MAX_NESTING => return Err(lower::build_nesting_error()),
            None => {
                self.sources.push(source.clone());
                self.compile_source(&source, depth + 1)
            }
        };
        self.tools.insert(identity, compiled.clone());
        self.tools.insert(requested_name, compiled.clone());
        Ok(compiled)
    }
}
