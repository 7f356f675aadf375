//! Rewrites a JavaScript prototype for a browser's own engine. `web/native.js` is the other side.
//!
//! The result is the body of a function that returns `compute`. Engines differ on `**`, so that becomes
//! a call. Each loop and function gets a mark, where a browser that works only a share of the time rests.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use oxc_allocator::Allocator;
use oxc_ast::ast::{
    AssignmentExpression, BinaryExpression, Expression, FunctionBody, Program, Statement,
};
use oxc_ast_visit::{Visit, walk};
use oxc_parser::Parser;
use oxc_span::{GetSpan, SourceType, Span};
use oxc_syntax::module_record::{ExportExportName, ModuleRecord};
use oxc_syntax::operator::{AssignmentOperator, BinaryOperator};
use serde_json::json;
use taskgrove_client::Client;
use taskgrove_machine::builtin;
use taskgrove_protocol::{Body, JobKind, Spec};

const POW: &str = " taskgrove$pow(";
const MARK: &str = "taskgrove$rest;";

/// The same job, whose leaves browsers may compute on their own engines.
pub async fn allow(spec: Spec, client: &mut Client) -> Result<Spec> {
    let prototype = match (spec.kind, &spec.stages[..]) {
        (JobKind::Run, []) => &spec.prototype,
        (JobKind::RunEach, [prototype]) => prototype,
        _ => bail!("--engine native takes one prototype, and not a workflow"),
    };
    let script = prototype.script.as_ref().context("--engine native is only for JavaScript")?;
    let source = client.fetch(script.source).await?;
    let source = rewrite(String::from_utf8_lossy(&source).trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} cannot have --engine native", script.file))?;
    let bundle = json!({ "source": source, "math": BASE64_STANDARD.encode(builtin::MATH.wasm()) });
    let bundle = client.blobs().put(bundle.to_string().into())?;
    Ok(Spec { leaf_body: Some(Body::NativeScript(prototype.clone(), bundle)), ..spec })
}

fn rewrite(source: &str) -> Result<String> {
    ensure!(!source.contains("taskgrove$"), "names that begin with taskgrove$ are reserved");
    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, source, SourceType::mjs()).parse();
    if let Some(error) = parsed.diagnostics.first() {
        bail!("{error}");
    }
    let mut rewriter = Rewriter { source, edits: Vec::new(), refusal: None };
    rewriter.edits.extend(parsed.program.hashbang.iter().map(|line| (line.span, String::new())));
    rewriter.drop_exports(&parsed.program);
    rewriter.visit_program(&parsed.program);
    let compute = local_compute(&parsed.module_record);
    let rewritten = rewriter.finish()?;
    Ok(format!("{rewritten}\n;return {};", compute.context("it exports no `compute`")?))
}

/// What the file itself calls the function that it exports as `compute`.
fn local_compute(record: &ModuleRecord) -> Option<String> {
    let is_compute = |name: &_| matches!(name, ExportExportName::Name(it) if it.name == "compute");
    let export = record.local_export_entries.iter().find(|it| is_compute(&it.export_name))?;
    Some(export.local_name.name()?.to_string())
}

struct Rewriter<'s> {
    source: &'s str,
    /// The stretches to replace. Of two at one place, the earlier goes first.
    edits: Vec<(Span, String)>,
    /// The first thing that cannot be rewritten, and why.
    refusal: Option<(Span, &'static str)>,
}

impl Rewriter<'_> {
    fn drop_exports(&mut self, program: &Program) {
        for statement in program.body.iter().filter(|it| it.is_module_declaration()) {
            let span = statement.span();
            let text = span.source_text(self.source);
            let rest = text.strip_prefix("export").map(str::trim_start);
            match rest {
                Some(list) if list.starts_with('{') => self.edits.push((span, ";".to_owned())),
                Some(rest) if !rest.starts_with('*') && !rest.starts_with("default") => self
                    .edits
                    .push((Span::sized(span.start, "export".len() as u32), ";".to_owned())),
                _ => self.refuse(span, "it may have no import, and no default export"),
            }
        }
    }

    fn refuse(&mut self, span: Span, why: &'static str) {
        self.refusal.get_or_insert((span, why));
    }

    fn insert(&mut self, at: u32, text: &str) {
        self.edits.push((Span::empty(at), text.to_owned()));
    }

    fn finish(mut self) -> Result<String> {
        if let Some((span, why)) = self.refusal {
            bail!("line {}: {why}", self.source[..span.start as usize].matches('\n').count() + 1);
        }
        self.edits.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut rewritten, mut done) = (String::new(), 0);
        for (span, text) in self.edits {
            rewritten.extend([&self.source[done..span.start as usize], &text]);
            done = span.end as usize;
        }
        Ok(rewritten + &self.source[done..])
    }
}

impl<'a> Visit<'a> for Rewriter<'_> {
    fn visit_binary_expression(&mut self, it: &BinaryExpression<'a>) {
        if it.operator != BinaryOperator::Exponential {
            return walk::walk_binary_expression(self, it);
        }
        self.insert(it.span.start, POW);
        self.visit_expression(&it.left);
        self.edits.push((Span::new(it.left.span().end, it.right.span().start), ",".to_owned()));
        self.visit_expression(&it.right);
        self.insert(it.span.end, ")");
    }

    fn visit_assignment_expression(&mut self, it: &AssignmentExpression<'a>) {
        if it.operator != AssignmentOperator::Exponential {
            return walk::walk_assignment_expression(self, it);
        }
        // The target is written twice, so working it out must change nothing.
        let target = it.left.span().source_text(self.source);
        if ["(", "`", "=", "++", "--", "**", "await", "yield"]
            .iter()
            .any(|mark| target.contains(mark))
        {
            self.refuse(it.span, "write this `**=` as `a = a ** b`");
        }
        self.edits.push((
            Span::new(it.left.span().end, it.right.span().start),
            format!("={POW}{target},"),
        ));
        self.visit_expression(&it.right);
        self.insert(it.span.end, ")");
    }

    fn visit_expression(&mut self, it: &Expression<'a>) {
        if let Expression::ImportExpression(import) = it {
            self.refuse(import.span, "it may have no import");
        }
        walk::walk_expression(self, it);
    }

    fn visit_statement(&mut self, it: &Statement<'a>) {
        let body = match it {
            Statement::DoWhileStatement(it) => it.body.span(),
            Statement::ForInStatement(it) => it.body.span(),
            Statement::ForOfStatement(it) => it.body.span(),
            Statement::ForStatement(it) => it.body.span(),
            Statement::WhileStatement(it) => it.body.span(),
            _ => return walk::walk_statement(self, it),
        };
        self.insert(body.start, &format!("{{{MARK}"));
        walk::walk_statement(self, it);
        self.insert(body.end, "}");
    }

    fn visit_function_body(&mut self, it: &FunctionBody<'a>) {
        // The body of `x => x + 1` has no braces.
        if it.span.source_text(self.source).starts_with('{') {
            self.insert(it.span.start + 1, MARK);
        }
        walk::walk_function_body(self, it);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(source: &str, expected: &str) {
        let rewritten = rewrite(&format!("export const compute = 0;{source}")).unwrap();
        let rewritten = rewritten.replace(POW, "pow(").replace(MARK, "@");
        assert_eq!(rewritten, format!("; const compute = 0;{expected}\n;return compute;"));
    }

    #[test]
    fn a_power_becomes_a_call() {
        check("a * (b + 1) ** c ** -2", "a * pow((b + 1),pow(c,-2))");
        check(
            "f(`** ${x ** 2}`, /[**]/.test, '**') // **",
            "f(`** ${pow(x,2)}`, /[**]/.test, '**') // **",
        );
        check("v[i + 1].x **= n ** 2", "v[i + 1].x=pow(v[i + 1].x,pow(n,2))");
    }

    #[test]
    fn loops_and_functions_are_marked() {
        check("while (a) for (;;) b ** 2", "while (a) {@for (;;) {@pow(b,2)}}");
        check("do {} while (x => x); function f() {}", "do {@{}} while (x => x); function f() {@}");
    }

    #[test]
    fn compute_may_be_exported_under_another_name() {
        assert_eq!(rewrite("let f; export { f as compute }").unwrap(), "let f; ;\n;return f;");
    }

    #[test]
    fn what_cannot_be_rewritten_is_refused_by_line() {
        for source in ["v[i++] **= 2", "import('x')", "import x from 'x'", "export default 1"] {
            let error = rewrite(&format!("export let compute;\n{source}")).unwrap_err();
            assert!(error.to_string().starts_with("line 2: "), "{source}: {error}");
        }
    }
}
