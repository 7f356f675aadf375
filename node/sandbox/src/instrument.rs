//! Rewrites a module while it is compiled, so that another thread can stop it.
//!
//! The module gains a global, the stop flag, and tests it wherever time can pile up: at the head of
//! a loop, at the entry of a function that calls others, and around bulk operations. Wasmer's own
//! means do not serve: metering cannot cancel, and `experimental-host-interrupt` aborts the process
//! during a host call and hangs when it races a trap.

use std::sync::{Arc, OnceLock};

use wasmer::sys::{FunctionMiddleware, MiddlewareError, MiddlewareReaderState, ModuleMiddleware};
use wasmer::wasmparser::Operator::{self, *};
use wasmer::wasmparser::{BlockType, FunctionBody, MemArg, Payload};
use wasmer::{
    ExportIndex, GlobalInit, GlobalType, LocalFunctionIndex, ModuleInfo, Mutability, Type,
};

use crate::validate::payloads;

/// An exported global, which is 1 once the module's own code has reached an `unreachable`.
pub(crate) const ABORTED: &str = "taskgrove:aborted";

/// A function of up to this size that calls nothing is over too soon to need a test at its entry.
const SHORT_FUNCTION_BYTES: usize = 4096;
/// How much is filled or copied between two tests: a few milliseconds of page faults at worst.
const PIECE_BYTES: i32 = 1 << 20;

const NO_RESULT: BlockType = BlockType::Empty;

/// The rewriting of one module.
#[derive(Debug)]
pub(crate) struct Instrumentation {
    tests_at_entry: Vec<bool>,
    globals: OnceLock<Globals>,
}

impl Instrumentation {
    pub(crate) fn of(wasm: &[u8]) -> Arc<Self> {
        let tests_at_entry = payloads(wasm).filter_map(|payload| match payload {
            Payload::CodeSectionEntry(body) => Some(!is_short_leaf(&body)),
            _ => None,
        });
        Arc::new(Self { tests_at_entry: tests_at_entry.collect(), globals: OnceLock::new() })
    }
}

impl ModuleMiddleware for Instrumentation {
    fn transform_module_info(&self, module: &mut ModuleInfo) -> Result<(), MiddlewareError> {
        self.globals.get_or_init(|| Globals::add_to(module));
        Ok(())
    }

    fn generate_function_middleware<'a>(
        &self,
        function: LocalFunctionIndex,
    ) -> Box<dyn FunctionMiddleware<'a> + 'a> {
        Box::new(Rewriter {
            globals: *self.globals.get().expect("wasmer transforms a module before its functions"),
            owes_entry_test: self.tests_at_entry[function.as_u32() as usize],
            follows_short_length: false,
        })
    }
}

fn is_short_leaf(body: &FunctionBody<'_>) -> bool {
    let is_call = |operator| matches!(operator, Ok(Call { .. } | CallIndirect { .. }) | Err(_));
    body.as_bytes().len() <= SHORT_FUNCTION_BYTES
        && body.get_operators_reader().is_ok_and(|reader| !reader.into_iter().any(is_call))
}

/// The indices of the added globals. The module was validated without them, so it cannot name them.
#[derive(Debug, Clone, Copy)]
struct Globals {
    aborted: u32,
    scratch: u32,
    // The operands of a bulk operation, since a middleware cannot add locals.
    target: u32,
    source: u32,
    length: u32,
    /// The module's last global, which is how an `Allowance` knows it.
    stop: u32,
}

impl Globals {
    fn add_to(module: &mut ModuleInfo) -> Self {
        let added = std::array::from_fn(|_| {
            module.global_initializers.push(GlobalInit::I32Const(0));
            module.globals.push(GlobalType::new(Type::I32, Mutability::Var))
        });
        module.exports.insert(ABORTED.to_owned(), ExportIndex::Global(added[0]));
        let [aborted, scratch, target, source, length, stop] = added.map(|index| index.as_u32());
        Self { aborted, scratch, target, source, length, stop }
    }
}

/// The rewriting of one function.
#[derive(Debug)]
struct Rewriter {
    globals: Globals,
    owes_entry_test: bool,
    follows_short_length: bool,
}

type Code<'a> = MiddlewareReaderState<'a>;

impl<'a> FunctionMiddleware<'a> for Rewriter {
    fn feed(&mut self, operator: Operator<'a>, code: &mut Code<'a>) -> Result<(), MiddlewareError> {
        if std::mem::take(&mut self.owes_entry_test) {
            self.test(code);
        }
        let is_short_length = matches!(operator, I32Const { value: 0..=PIECE_BYTES });
        match operator {
            Loop { .. } => {
                code.push_operator(operator);
                self.test_afresh(code);
            }
            MemoryFill { .. } | MemoryCopy { .. } if !self.follows_short_length => {
                self.in_pieces(operator, code);
            }
            MemoryFill { .. }
            | MemoryCopy { .. }
            | MemoryInit { .. }
            | TableFill { .. }
            | TableCopy { .. }
            | TableInit { .. } => {
                code.push_operator(operator);
                self.test(code);
            }
            Unreachable => {
                code.extend([I32Const { value: 1 }, set(self.globals.aborted)]);
                fault(code);
            }
            _ => code.push_operator(operator),
        }
        self.follows_short_length = is_short_length;
        Ok(())
    }
}

impl Rewriter {
    /// Ends the call if the flag is set. It must follow the entry, a call or a write to a global.
    fn test(&self, code: &mut Code<'_>) {
        code.extend([get(self.globals.stop), If { blockty: NO_RESULT }]);
        fault(code);
        code.push_operator(End);
    }

    /// Cranelift reuses the flag's last value unless some global has been written since.
    fn test_afresh(&self, code: &mut Code<'_>) {
        code.extend([I32Const { value: 0 }, set(self.globals.scratch)]);
        self.test(code);
    }

    /// One fill or copy of a gigabyte takes a second, so a long one becomes a loop with a test.
    fn in_pieces<'a>(&self, operation: Operator<'a>, code: &mut Code<'a>) {
        let Globals { target, source, length, .. } = self.globals;
        code.extend([set(length), set(source), set(target)]);
        code.extend([Block { blockty: NO_RESULT }, Loop { blockty: NO_RESULT }]);
        self.test(code);
        code.extend([get(length), PIECE, I32LeU, BrIf { relative_depth: 1 }]);
        code.extend([get(length), PIECE, I32Sub, set(length)]);
        match operation {
            MemoryCopy { .. } => self.copy_piece(&operation, code),
            _ => self.fill_piece(&operation, code),
        }
        code.extend([Br { relative_depth: 0 }, End, End]);
        code.extend([get(target), get(source), get(length), operation]);
    }

    fn fill_piece<'a>(&self, fill: &Operator<'a>, code: &mut Code<'a>) {
        let Globals { target, source: byte, length, .. } = self.globals;
        code.extend([get(target), get(length), I32Add, get(byte), PIECE, fill.clone()]);
    }

    /// The ranges may overlap, so a copy upwards takes the last piece, and any other the first.
    fn copy_piece<'a>(&self, copy: &Operator<'a>, code: &mut Code<'a>) {
        let Globals { target, source, length, .. } = self.globals;
        code.extend([get(target), get(source), I32GtU, If { blockty: NO_RESULT }]);
        code.extend([get(target), get(length), I32Add, get(source), get(length), I32Add]);
        code.extend([PIECE, copy.clone(), Else]);
        code.extend([get(target), get(source), PIECE, copy.clone()]);
        code.extend([get(target), PIECE, I32Add, set(target)]);
        code.extend([get(source), PIECE, I32Add, set(source), End]);
    }
}

const PIECE: Operator<'static> = I32Const { value: PIECE_BYTES };

/// Traps by reading past the end of any memory, which wasmer handles on the signal stack.
///
/// For a plain `unreachable` it takes a backtrace on the module's own stack. If that is nearly full
/// it overflows with the backtrace lock held, and the next trap of any other thread hangs.
fn fault(code: &mut Code<'_>) {
    let memarg = MemArg { align: 0, max_align: 2, offset: 0, memory: 0 };
    code.extend([I32Const { value: -1 }, I32Load { memarg }, Drop, Unreachable]);
}

fn get<'a>(global_index: u32) -> Operator<'a> {
    GlobalGet { global_index }
}

fn set<'a>(global_index: u32) -> Operator<'a> {
    GlobalSet { global_index }
}
