//! Checks and runs a WASI program, whose calls a [`Process`] answers.

use taskgrove_sdk::Host;
use taskgrove_wasi::{End, FUNCTIONS, IMPORT_MODULE, PARAMETERS, Process};
use wasmer::wasmparser::types::EntityType;
use wasmer::wasmparser::{FuncType, ValType};
use wasmer::{
    Extern, ExternType, Function, FunctionEnv, FunctionEnvMut, Memory, RuntimeError, Value,
};

use crate::allowance::Allowance;
use crate::module::Guest;
use crate::validate::{check_function, check_no_start, check_tables, parse_allowed, printable};
use crate::{Invalid, Module, Stop, Trap, abi};

const START: &str = "_start";

/// Checks that `wasm` is a WASI preview 1 command, which needs nothing that the sandbox lacks.
pub fn validate_command(wasm: &[u8]) -> Result<(), Invalid> {
    let types = parse_allowed(wasm)?;
    let types = types.as_ref();
    let export = |wanted| {
        let found = types.core_exports().into_iter().flatten().find(|&(name, _)| name == wanted);
        found.map(|(_, entity)| entity).ok_or(Invalid::NotCommand(wanted))
    };
    check_function(types, START, export(START)?, &FuncType::new([], []))?;
    for (module, name, entity) in types.core_imports().into_iter().flatten() {
        let full_name = printable(&format!("{module}.{name}"));
        match FUNCTIONS.iter().find(|function| function.0 == name && module == IMPORT_MODULE) {
            Some(&function) => check_function(types, &full_name, entity, &signature(function))?,
            None if name.starts_with("sock_") => {
                return Err(Invalid::NotOffered("sockets", full_name));
            }
            None if name.contains("thread") => {
                return Err(Invalid::NotOffered("threads", full_name));
            }
            None => return Err(Invalid::NotWasi(full_name)),
        }
    }
    let EntityType::Memory(_) = export(abi::MEMORY)? else {
        return Err(Invalid::NotCommand(abi::MEMORY));
    };
    check_tables(types)?;
    check_no_start(wasm)
}

fn signature((name, parameters): (&str, &str)) -> FuncType {
    let parameters =
        parameters.bytes().map(|it| if it == b'I' { ValType::I64 } else { ValType::I32 });
    FuncType::new(parameters, (name != "proc_exit").then_some(ValType::I32))
}

/// How a WASI program has ended.
pub struct CommandEnd {
    /// The end that it has come to by itself, or else what has cut it short.
    pub end: Result<End, Trap>,
    /// Whether it has asked for memory that it did not get.
    pub was_refused_memory: bool,
}

/// What a program's imports work with.
struct System<H> {
    lent: Option<(Process, H)>,
    memory: Option<Memory>,
    end: Option<End>,
}

impl Module {
    /// Runs a module that has passed [`validate_command`], and gives back its process and the host.
    pub fn run<H: Host + Send + 'static>(
        &self,
        lent: (Process, H),
        memory_bytes: u64,
        stop: &Stop,
    ) -> ((Process, H), CommandEnd) {
        let allowance = Allowance::new(memory_bytes);
        let store = &mut self.store(&allowance);
        let system = FunctionEnv::new(store, System { lent: Some(lent), memory: None, end: None });
        let imports = self.compiled.imports().filter_map(|import| {
            let ExternType::Function(signature) = import.ty().clone() else { return None };
            let function = FUNCTIONS.iter().position(|&(name, _)| name == import.name())?;
            let call = move |system: FunctionEnvMut<'_, _>, values: &[Value]| {
                call::<H>(function, system, values)
            };
            Some(Extern::Function(Function::new_with_env(store, &system, signature, call)))
        });
        let imports: Vec<_> = imports.collect();
        let attach = |store: &mut _, memory| system.as_mut(store).memory = Some(memory);
        let ran =
            Guest::new(store, self, (&imports, attach), &allowance, stop).and_then(|mut guest| {
                let start = guest.export::<(), ()>(START)?;
                guest.enter(|store| start.call(store))
            });
        let System { lent, end, .. } = system.as_mut(store);
        let end = end.take().map_or(ran.map(|()| End::Exited(0)), Ok);
        let ended = CommandEnd { end, was_refused_memory: allowance.refused_memory() };
        (lent.take().expect("only this takes them"), ended)
    }
}

#[expect(unsafe_code)]
fn call<H: Host + Send + 'static>(
    function: usize,
    mut system: FunctionEnvMut<'_, System<H>>,
    values: &[Value],
) -> Result<Vec<Value>, RuntimeError> {
    let (System { lent: Some((process, host)), memory: Some(memory), end }, store) =
        system.data_and_store_mut()
    else {
        unreachable!("without a start section, a module runs only once it is attached");
    };
    let bits = |value: &Value| value.i64().or(value.i32().map(i64::from)).unwrap_or(0) as u64;
    let arguments: [_; PARAMETERS] = std::array::from_fn(|at| values.get(at).map_or(0, bits));
    let view = memory.view(&store);
    // SAFETY: the memory is not shared, and the module waits for this import to return.
    let mut memory = Linear(unsafe { view.data_unchecked_mut() });
    match process.call(function, arguments, &mut memory, host) {
        Ok(errno) => Ok(vec![Value::I32(errno.into())]),
        Err(ended) => {
            *end = Some(ended);
            Err(RuntimeError::user(Box::new(Trap::Halted)))
        }
    }
}

struct Linear<'a>(&'a mut [u8]);

impl taskgrove_wasi::Memory for Linear<'_> {
    fn read(&self, address: u32, bytes: &mut [u8]) -> bool {
        let source = self.0.get(address as usize..).and_then(|rest| rest.get(..bytes.len()));
        source.map(|source| bytes.copy_from_slice(source)).is_some()
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> bool {
        let target =
            self.0.get_mut(address as usize..).and_then(|rest| rest.get_mut(..bytes.len()));
        target.map(|target| target.copy_from_slice(bytes)).is_some()
    }
}
