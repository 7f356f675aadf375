//! Runs one function of a compiled module, in a fresh instance.

use taskgrove_sdk::{Function, Host};
use wasmer::sys::NativeEngineExt;
use wasmer::{
    DeserializeError, Engine, Extern, Instance, Memory, RuntimeError, Store, TypedFunction,
    WasmTypeList,
};

use crate::allowance::Allowance;
use crate::imports::Imports;
use crate::instrument::ABORTED;
use crate::stop::Watch;
use crate::{Stop, Trap, abi};

/// A prototype or a WASI program, ready to run on any number of threads at once.
#[derive(Debug)]
pub struct Module {
    pub(crate) compiled: wasmer::Module,
    /// An engine never frees machine code, so each module has its own.
    engine: Engine,
    code_bytes: usize,
}

/// What to run, and within which limits.
#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    /// The function.
    pub function: Function,
    /// For an interpreter, the encoded request of `taskgrove_v1_script`.
    pub script: Option<&'a [u8]>,
    /// The function's encoded request.
    pub request: &'a [u8],
    /// The function's seed.
    pub seed: u64,
    /// The most memory that the instance may have. It is rounded down to pages of 64 KiB.
    pub memory_bytes: u64,
    /// The longest reply.
    pub reply_bytes: u64,
}

impl Module {
    /// Calls a function, and gives back the host together with the encoded reply.
    ///
    /// A call that finishes before it notices a stop keeps its reply.
    pub fn call<H: Host + Send + 'static>(
        &self,
        call: Call<'_>,
        host: H,
        stop: &Stop,
    ) -> (H, Result<Vec<u8>, Trap>) {
        if stop.is_stopped() {
            return (host, Err(Trap::Stopped));
        }
        let is_optional = matches!(call.function, Function::Divide | Function::Validate);
        if is_optional && !self.exports(abi::export_name(call.function)) {
            return (host, Ok(abi::LEAF_REPLY.to_vec()));
        }
        let allowance = Allowance::new(call.memory_bytes);
        let mut store = self.store(&allowance);
        let imports = Imports::new(&mut store, host);
        let externs: Vec<_> =
            self.compiled.imports().filter_map(|it| imports.get(&mut store, it.name())).collect();
        let attach = |store: &mut _, memory| imports.attach(store, memory);
        let reply = Guest::new(&mut store, self, (&externs, attach), &allowance, stop)
            .and_then(|mut guest| guest.run(&call));
        // An interpreter that is refused memory tells of it as an error.
        let has_failed = match &reply {
            Ok(reply) => reply.first() == Some(&abi::ERROR_TAG),
            Err(trap) => matches!(trap, Trap::Crashed(_)),
        };
        let reply =
            if has_failed && allowance.refused_memory() { Err(Trap::OutOfMemory) } else { reply };
        (imports.into_host(&mut store), reply)
    }

    /// Makes machine code runnable.
    ///
    /// # Safety
    ///
    /// `code` must be what [`compile`](crate::compile::compile) gives in this build, on this CPU.
    #[expect(unsafe_code)]
    pub(crate) unsafe fn from_code(code: Vec<u8>) -> Result<Self, DeserializeError> {
        let (engine, code_bytes) = (Engine::headless(), code.len());
        // SAFETY: our caller vouches for the code.
        let compiled = unsafe { wasmer::Module::deserialize(&engine, code) }?;
        Ok(Self { compiled, engine, code_bytes })
    }

    pub(crate) fn code_bytes(&self) -> usize {
        self.code_bytes
    }

    fn exports(&self, name: &str) -> bool {
        self.compiled.info().exports.contains_key(name)
    }

    /// The clone of an engine shares its code, but has tunables of its own.
    pub(crate) fn store(&self, allowance: &Allowance) -> Store {
        let mut engine = self.engine.clone();
        engine.set_tunables(allowance.clone());
        Store::new(engine)
    }
}

/// A live instance.
pub(crate) struct Guest<'a> {
    store: &'a mut Store,
    instance: Instance,
    memory: Memory,
    allowance: &'a Allowance,
    watch: Watch<'a>,
}

impl<'a> Guest<'a> {
    /// `attach` tells the `externs` of the instance's memory.
    #[expect(unsafe_code)]
    pub(crate) fn new(
        store: &'a mut Store,
        Module { compiled, .. }: &Module,
        (externs, attach): (&[Extern], impl FnOnce(&mut Store, Memory)),
        allowance: &'a Allowance,
        stop: &'a Stop,
    ) -> Result<Self, Trap> {
        let instance = Instance::new_by_index(store, compiled, externs).map_err(|error| {
            match allowance.lacks_address_space() {
                true => Trap::NoAddressSpace,
                false => Trap::Crashed(format!("it could not start ({error})")),
            }
        })?;
        let memory = instance.exports.get_memory(abi::MEMORY).cloned();
        let memory = memory.map_err(|_| Trap::MissingExport(abi::MEMORY))?;
        attach(store, memory.clone());
        // SAFETY: the flag lives as long as the store, which stays borrowed while the watch lives.
        let watch = unsafe { stop.watch(allowance.stop_flag()) };
        Ok(Self { store, instance, memory, allowance, watch })
    }

    fn run(&mut self, call: &Call<'_>) -> Result<Vec<u8>, Trap> {
        let function = self.export::<(u32, u32, u64), u64>(abi::export_name(call.function))?;
        if let Ok(initialize) = self.export::<(), ()>(abi::INITIALIZE) {
            self.enter(|store| initialize.call(store))?;
        }
        if let Some(request) = call.script {
            let script = self.export::<(u32, u32), ()>(abi::SCRIPT)?;
            let (address, length) = self.write_request(request)?;
            self.enter(|store| script.call(store, address, length))?;
        }
        let (address, length) = self.write_request(call.request)?;
        let reply = self.enter(|store| function.call(store, address, length, call.seed))?;
        self.read_reply((reply >> 32) as u32, reply as u32, call.reply_bytes)
    }

    fn write_request(&mut self, request: &[u8]) -> Result<(u32, u32), Trap> {
        let length = u32::try_from(request.len()).map_err(|_| Trap::OutOfMemory)?;
        let alloc = self.export::<u32, u32>(abi::ALLOC)?;
        let address = self.enter(|store| alloc.call(store, length))?;
        // Null is how `malloc` fails, but otherwise an address like any other.
        if address == 0 && self.allowance.refused_memory() {
            return Err(Trap::OutOfMemory);
        }
        let view = self.memory.view(self.store);
        view.write(address.into(), request).map_err(|_| Trap::OutOfMemory)?;
        Ok((address, length))
    }

    fn read_reply(&self, address: u32, length: u32, limit_bytes: u64) -> Result<Vec<u8>, Trap> {
        if u64::from(length) > limit_bytes {
            return Err(Trap::ReplyTooLarge(length.into()));
        }
        let view = self.memory.view(self.store);
        let range = u64::from(address)..u64::from(address) + u64::from(length);
        let outside = || Trap::outside_memory("the reply", address, length);
        if range.end > view.data_size() {
            return Err(outside());
        }
        view.copy_range_to_vec(range).map_err(|_| outside())
    }

    pub(crate) fn export<Parameters: WasmTypeList, Results: WasmTypeList>(
        &self,
        name: &'static str,
    ) -> Result<TypedFunction<Parameters, Results>, Trap> {
        let function = self.instance.exports.get_typed_function(self.store, name);
        function.map_err(|_| Trap::MissingExport(name))
    }

    /// Runs some of the module's code.
    pub(crate) fn enter<T>(
        &mut self,
        code: impl FnOnce(&mut Store) -> Result<T, RuntimeError>,
    ) -> Result<T, Trap> {
        code(self.store).map_err(|error| match Trap::explain(&error, self.has_aborted()) {
            Trap::Crashed(_) if self.watch.has_fired() => Trap::Stopped,
            trap => trap,
        })
    }

    fn has_aborted(&mut self) -> bool {
        let global = self.instance.exports.get_global(ABORTED);
        global.is_ok_and(|global| global.get(self.store).i32() == Some(1))
    }
}
