//! Builds the WebAssembly in `node/assets`, with the same bytes from any checkout.

use std::{
    env, fs,
    path::{self, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    install, run,
    toolchain::{TARGET, Toolchain},
};

/// `node/assets/NAME.wasm`, built from the library of the package `taskgrove-NAME`.
struct Asset {
    name: &'static str,
    /// Flags for this library alone, so that all assets share their dependencies' builds.
    rustc_flags: &'static [&'static str],
}

const ASSETS: [Asset; 10] = [
    // Every visitor downloads this one, and it does none of the computing.
    Asset { name: "browser-peer", rustc_flags: &["-Copt-level=z"] },
    Asset { name: "integral", rustc_flags: &["-Ctarget-feature=+simd128"] },
    Asset { name: "determinant", rustc_flags: &[] },
    Asset { name: "math", rustc_flags: &[] },
    Asset { name: "pi", rustc_flags: &[] },
    Asset { name: "rows", rustc_flags: &["-Copt-level=s"] },
    Asset { name: "wasi", rustc_flags: &[] },
    Asset { name: "wordcount", rustc_flags: &[] },
    Asset { name: "workflow", rustc_flags: &["-Copt-level=s"] },
    // QuickJS must reach its own limit on recursion well before the real stack ends.
    Asset { name: "javascript", rustc_flags: &["-Clink-arg=-zstack-size=2097152"] },
];

/// QuickJS is C, so its compiler is pinned too. Each program comes with its Debian package.
const PROGRAMS: [(&str, &str); 2] = [("clang-14", "clang-14"), ("llvm-ar-14", "llvm-14")];
const C_FLAGS: &str = "-O2 -mbulk-memory -mnontrapping-fptoint -msign-ext";

/// `cargo xtask assets [--check | NAME...]`
pub fn run_command(args: &[String]) -> Result<()> {
    match args {
        [flag] if flag == "--check" => Builder::new()?.check(),
        names if names.iter().all(|name| ASSETS.iter().any(|asset| asset.name == name)) => {
            Builder::new()?.write(names)
        }
        _ => bail!("usage: cargo xtask assets [--check | NAME...]"),
    }
}

/// Everything that a reproducible build needs, installed.
pub struct Builder {
    pub toolchain: Toolchain,
    /// A target folder of its own, since another compiler uses the main one.
    folder: PathBuf,
}

impl Builder {
    pub fn new() -> Result<Self> {
        install::programs(&PROGRAMS)?;
        let toolchain = Toolchain::find_or_install()?;
        run(&mut toolchain.cargo(&format!("fetch --locked --target {TARGET}"))?)?;
        let main_folder = env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
        Ok(Self { toolchain, folder: path::absolute(main_folder)?.join("assets") })
    }

    /// Fails if a committed file is not what its source builds.
    pub fn check(&self) -> Result<()> {
        let mut stale = Vec::new();
        for asset in &ASSETS {
            if fs::read(asset.path()).ok() != Some(self.build(asset)?) {
                stale.push(asset.path());
            }
        }
        ensure!(stale.is_empty(), "out of date: {}; run `cargo xtask assets`", stale.join(", "));
        Ok(())
    }

    /// Lints the code that only a WebAssembly build sees.
    pub fn clippy(&self) -> Result<()> {
        let packages = ASSETS.iter().map(|asset| format!("--package=taskgrove-{}", asset.name));
        run(self.cargo("clippy")?.args(packages).args(["--", "--deny", "warnings"]))
    }

    /// Builds the assets of these `names`, or with none all of them.
    fn write(&self, names: &[String]) -> Result<()> {
        let is_named = |asset: &&Asset| names.is_empty() || names.iter().any(|it| it == asset.name);
        for asset in ASSETS.iter().filter(is_named) {
            let (path, module) = (asset.path(), self.build(asset)?);
            // Even an identical rewrite would make cargo build the node again.
            if fs::read(&path).ok().as_ref() != Some(&module) {
                fs::write(&path, &module).with_context(|| format!("cannot write {path}"))?;
            }
            println!("{path}: {} bytes", module.len());
        }
        Ok(())
    }

    fn build(&self, asset: &Asset) -> Result<Vec<u8>> {
        let name = asset.name;
        let mut cargo =
            self.cargo(&format!("rustc -p taskgrove-{name} --lib --crate-type cdylib"))?;
        run(cargo.arg("--").args(asset.rustc_flags))?;
        let library = name.replace('-', "_");
        Ok(fs::read(self.folder.join(format!("{TARGET}/wasm/taskgrove_{library}.wasm")))?)
    }

    fn cargo(&self, words: &str) -> Result<Command> {
        let words = format!("{words} --locked --profile wasm --target {TARGET}");
        let remaps = self.local_folders()?.into_iter();
        let remaps =
            remaps.map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display()));
        let [(compiler, _), (archiver, _)] = PROGRAMS;
        let mut command = self.toolchain.cargo(&words)?;
        command
            .env("CARGO_TARGET_DIR", &self.folder)
            .env("CARGO_ENCODED_RUSTFLAGS", remaps.collect::<Vec<_>>().join("\x1f"))
            .env("CC_wasm32_unknown_unknown", compiler)
            .env("AR_wasm32_unknown_unknown", archiver)
            .env("CFLAGS_wasm32_unknown_unknown", C_FLAGS);
        Ok(command)
    }

    /// The folders whose paths would end up in panic messages, each with a name to use instead.
    /// Of two that match, rustc takes the later.
    fn local_folders(&self) -> Result<Vec<(PathBuf, String)>> {
        let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from);
        let cargo_home = cargo_home.or_else(|| Some(env::home_dir()?.join(".cargo")));
        let registries = cargo_home.context("cannot find cargo's home")?.join("registry/src");
        let mut folders = vec![
            (env::current_dir()?, "/taskgrove".into()),
            (self.folder.clone(), "/target".into()),
            self.toolchain.library_source()?,
        ];
        for registry in registries.read_dir()? {
            folders.push((registry?.path(), "/crates".into()));
        }
        Ok(folders)
    }
}

impl Asset {
    fn path(&self) -> String {
        format!("node/assets/{}.wasm", self.name)
    }
}
