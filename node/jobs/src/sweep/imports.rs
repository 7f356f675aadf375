//! Finds the local code that a script needs: Python's modules, C's headers, and the scripts that it calls.
//!
//! Nothing is parsed in full. A file that is found in vain is only sent in vain.

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use taskgrove_machine::program::script;
use taskgrove_machine::{files, platform};
use taskgrove_protocol::limits::TEMPLATE_BYTES;
use walkdir::WalkDir;

use crate::rows::patterns;

const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "ksh"];

/// The extensions of code that names other files in quotes, after one of [`INCLUDES`].
const INCLUDING: &str = "c h cc cpp cxx hh hpp cu cuh f f90 f95 inc r jl";
const INCLUDES: [&str; 2] = ["include", "source"];

/// The extensions of other scripts.
const SCRIPTS: &str = "pl rb js m awk lua";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Python,
    Shell,
    Including,
    Other,
}

#[derive(Default)]
pub(super) struct Imports {
    /// The folder that paths lead from.
    folder: PathBuf,
    pub leads: Leads,
    /// The files that have been read, and the modules that have been looked for.
    seen: HashSet<PathBuf>,
    found: BTreeSet<PathBuf>,
}

/// What is yet to be looked at. Equal leads find the same files.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Leads {
    /// The folders in which modules and headers are looked for.
    roots: BTreeSet<PathBuf>,
    files: Vec<PathBuf>,
    /// Modules, each with the folder of the file that imports it.
    modules: Vec<(String, PathBuf)>,
}

impl Imports {
    pub fn new(folder: &Path) -> Self {
        let leads = Leads { roots: [PathBuf::new()].into(), ..Leads::default() };
        Self { folder: folder.into(), leads, ..Self::default() }
    }

    /// Looks at code that is in the command itself, as after `python3 -m` or `sh -c`.
    pub fn add_command(&mut self, command: &[String], env: &[(String, String)]) {
        let paths =
            env.iter().filter(|(name, _)| name == "PYTHONPATH").flat_map(|it| it.1.split(':'));
        self.leads.roots.extend(paths.filter_map(|path| inside(path.as_ref())));
        self.add_words(command);
        if let Some(script) = shell_script(command) {
            self.read_shell(script, Path::new(""));
        }
    }

    /// Looks at a file that is sent anyway.
    pub fn add_file(&mut self, path: &Path) {
        if self.language(path).is_some() && self.seen.insert(path.into()) {
            self.leads.roots.extend(path.parent().map(PathBuf::from));
            self.leads.files.push(path.into());
        }
    }

    /// Reads all that has been added, and whatever that leads to. Returns the files that are needed.
    pub fn follow(mut self) -> Result<BTreeSet<PathBuf>> {
        loop {
            if let Some((module, beside)) = self.leads.modules.pop() {
                self.import(&module, &beside);
            } else if let Some(path) = self.leads.files.pop() {
                self.read(&path)?;
            } else {
                return Ok(self.found);
            }
        }
    }

    fn read(&mut self, path: &Path) -> Result<()> {
        let Some(language) = self.language(path).filter(|it| *it != Language::Other) else {
            return Ok(());
        };
        let bytes = files::read(&self.folder.join(path), TEMPLATE_BYTES).unwrap_or_default();
        let (text, beside) = (String::from_utf8_lossy(&bytes), path.parent().unwrap_or(path));
        let text = text.trim_start_matches('\u{feff}');
        match language {
            Language::Python => self.read_python(text, beside),
            Language::Shell => {
                check_line_ends(path, text.split('\n').next().unwrap_or_default())?;
                self.read_shell(text, beside);
            }
            _ => self.read_includes(text, beside),
        }
        Ok(())
    }

    /// Whether the file is a script or a program.
    pub fn is_code(&self, path: &Path) -> bool {
        self.language(path).is_some()
    }

    fn language(&self, path: &Path) -> Option<Language> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_among = |list: &str| list.split(' ').any(|it| it == extension);
        let path = self.folder.join(path);
        let file = path.metadata().ok().filter(|it| it.is_file())?;
        Some(match &*extension {
            "py" => Language::Python,
            "sh" | "bash" => Language::Shell,
            _ if is_among(INCLUDING) => Language::Including,
            _ if is_among(SCRIPTS) => Language::Other,
            _ if platform::mode(&file) & 0o100 == 0 => return None,
            _ => match script::first_line(&path)? {
                line if line.starts_with("\x7fELF") => Language::Other,
                line if !line.starts_with("#!") => return None,
                line if line.contains("python") => Language::Python,
                line if line.split_whitespace().any(is_shell) => Language::Shell,
                _ => Language::Other,
            },
        })
    }

    fn take(&mut self, path: &Path) {
        if let Some(path) = inside(path).filter(|it| self.folder.join(it).is_file()) {
            self.found.insert(path.clone());
            self.leads.files.extend(self.seen.insert(path.clone()).then_some(path));
        }
    }

    fn add_words(&mut self, words: &[String]) {
        let has_python = words.iter().any(|word| file_name(word).starts_with("python"));
        for (place, word) in words.iter().enumerate() {
            let next = words.get(place + 1).map_or("", String::as_str);
            match (word.as_str(), word.strip_prefix("-I")) {
                ("-m", _) if has_python => {
                    self.leads.modules.push((next.to_owned(), PathBuf::new()))
                }
                ("-c", _) if has_python => self.read_python(next, Path::new("")),
                (_, Some(root)) => self
                    .leads
                    .roots
                    .extend(inside(if root.is_empty() { next } else { root }.as_ref())),
                _ => {}
            }
        }
    }

    /// Only code is taken, since any other word may name what an earlier run has written here.
    fn read_shell(&mut self, text: &str, beside: &Path) {
        let words = shell_words(text);
        self.add_words(&words);
        for word in words.iter().filter(|word| word.contains(['.', '/'])) {
            for path in
                [Path::new(word), &beside.join(file_name(word))].into_iter().filter_map(inside)
            {
                if self.is_code(&path) {
                    self.add_file(&path);
                    self.found.insert(path);
                }
            }
        }
    }

    fn read_includes(&mut self, text: &str, beside: &Path) {
        for line in text.lines().filter(|line| INCLUDES.iter().any(|word| line.contains(word))) {
            let Some(name) = line.split(['"', '\'', '<', '>']).nth(1) else { continue };
            for root in self.leads.roots.clone().iter().map(PathBuf::as_path).chain([beside]) {
                self.take(&root.join(name));
            }
        }
    }

    fn read_python(&mut self, text: &str, beside: &Path) {
        for line in text.lines().filter(|line| line.contains("sys.path")) {
            let paths = quoted(line).flat_map(|name| [name.into(), beside.join(name)]);
            self.leads.roots.extend(paths.filter_map(|path| inside(&path)));
        }
        self.leads
            .modules
            .extend(python_modules(text).into_iter().map(|module| (module, beside.into())));
    }

    /// Takes `a.b` and `a`, from each root. A package is taken with all its modules.
    fn import(&mut self, module: &str, beside: &Path) {
        let name = module.trim_start_matches('.');
        let roots = match module.len() - name.len() {
            0 => self.leads.roots.clone(),
            dots => beside.ancestors().nth(dots - 1).map(PathBuf::from).into_iter().collect(),
        };
        for mut path in roots {
            for part in name.split('.').take_while(|part| is_identifier(part)) {
                path.push(part);
                if self.seen.insert(path.join("*")) {
                    self.take_module(&path);
                }
            }
        }
    }

    fn take_module(&mut self, path: &Path) {
        [path.with_extension("py"), path.join("__main__.py")].iter().for_each(|it| self.take(it));
        let compiled = format!("{}.*so", glob::Pattern::escape(&path.to_string_lossy()));
        for name in patterns::find(&compiled, &self.folder).unwrap_or_default() {
            self.take(name.as_ref());
        }
        let package = self.folder.join(path);
        if package.join("__init__.py").is_file() {
            for entry in WalkDir::new(&package).into_iter().flatten() {
                let is_module = entry.path().extension().is_some_and(|it| it == "py" || it == "so");
                if let (true, Ok(name)) = (is_module, entry.path().strip_prefix(&package)) {
                    self.take(&path.join(name));
                }
            }
        }
    }
}

/// Refuses a script whose `first_line` shows that it would be misread.
pub(super) fn check_line_ends(script: &Path, first_line: &str) -> Result<()> {
    ensure!(!first_line.ends_with('\r'), "{}: {}", script.display(), script::HAS_CRLF);
    Ok(())
}

/// What follows `-c`, if the command is a shell's.
pub(super) fn shell_script(command: &[String]) -> Option<&str> {
    let is_flag =
        |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let flag =
        command.first().filter(|it| is_shell(it)).and_then(|_| command.iter().position(is_flag))?;
    command.get(flag + 1).map(String::as_str)
}

/// The words of a shell's script. One that has an operator or an `=` in it is given in pieces too.
pub(super) fn shell_words(script: &str) -> Vec<String> {
    let words = shlex::split(script)
        .unwrap_or_else(|| script.split_whitespace().map(String::from).collect());
    let pieces = |word: String| {
        let pieces =
            word.split(|c| ";&|<>()`=".contains(c)).filter(|it| !it.is_empty() && *it != word);
        let pieces: Vec<_> = pieces.map(String::from).collect();
        [word].into_iter().chain(pieces)
    };
    words.into_iter().flat_map(pieces).collect()
}

pub(super) fn is_shell(program: &str) -> bool {
    SHELLS.contains(&file_name(program))
}

/// The modules that Python source names, and all that it takes from them, since those may be modules too.
fn python_modules(text: &str) -> Vec<String> {
    let text = text.replace("\\\r\n", " ").replace("\\\n", " ");
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or(line));
    let (mut statements, mut modules) = (lines.flat_map(|line| line.split([';', ':'])), Vec::new());
    while let Some(statement) = statements.next() {
        let mut statement = statement.trim().to_owned();
        while statement.starts_with("from ") && statement.contains('(') && !statement.contains(')')
        {
            statement += statements.next().unwrap_or(")");
        }
        let names = |list: &str| {
            let names = list.split([',', '(', ')']).filter_map(|it| it.split_whitespace().next());
            Vec::from_iter(names.map(String::from))
        };
        if let Some(list) = statement.strip_prefix("import ") {
            modules.extend(names(list));
        } else if let Some((module, list)) =
            statement.strip_prefix("from ").and_then(|it| it.split_once(" import"))
        {
            let (module, dot) =
                (module.trim(), if module.trim().ends_with('.') { "" } else { "." });
            modules.extend(names(list).iter().map(|name| format!("{module}{dot}{name}")));
        } else if statement.contains("import_module(") || statement.contains("__import__(") {
            modules.extend(quoted(&statement).map(String::from));
        }
    }
    modules
}

fn quoted(line: &str) -> impl Iterator<Item = &str> {
    line.split(['"', '\'']).skip(1).step_by(2)
}

fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A relative path without its `.` and `..`, unless it leads out of its folder.
pub(super) fn inside(path: &Path) -> Option<PathBuf> {
    path.components().try_fold(PathBuf::new(), |mut plain, part| match part {
        Component::Normal(name) => Some(plain.join(name)),
        Component::CurDir => Some(plain),
        Component::ParentDir => plain.pop().then_some(plain),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(command: &[&str], files: &[(&str, &str)], expected: &str) {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files.iter().chain(&[("unused.py", ""), ("out.txt", "")]) {
            std::io::Write::write_all(
                &mut files::create(folder.path(), name, false).unwrap(),
                text.as_bytes(),
            )
            .unwrap();
        }
        let mut imports = Imports::new(folder.path());
        imports.add_command(&Vec::from_iter(command.iter().map(|it| (*it).to_owned())), &[]);
        command.iter().for_each(|word| imports.add_file(word.as_ref()));
        let found: Vec<_> =
            imports.follow().unwrap().iter().map(|path| path.display().to_string()).collect();
        assert_eq!(found.join(" "), expected);
    }

    #[test]
    fn python_modules_are_followed_however_they_are_imported() {
        let script =
            "import os, a as x  # import unused\ntry: import b\nfrom lib import (\n  c,  # d\n  e)";
        let files = [
            ("run/sim.py", script),
            ("run/a.py", "def f():\n    from pkg.inner import *"),
            ("run/b.cpython-311-x86_64-linux-gnu.so", ""),
            ("run/lib/c.py", "from . import f"),
            ("run/lib/d.py", ""),
            ("run/lib/e.py", "import a"),
            ("run/lib/f.py", ""),
            ("run/pkg/__init__.py", ""),
            ("run/pkg/plugins/g.py", ""),
        ];
        let expected = "run/a.py run/b.cpython-311-x86_64-linux-gnu.so run/lib/c.py run/lib/e.py \
                        run/lib/f.py run/pkg/__init__.py run/pkg/plugins/g.py";
        check(&["python3", "run/sim.py"], &files, expected);
        check(
            &["python3", "-m", "a"],
            &[("a.py", "sys.path.append('s')\nimport b"), ("s/b.py", "")],
            "a.py s/b.py",
        );
        check(&["python3", "-c", "import a; a.f()"], &[("a.py", "")], "a.py");
    }

    #[test]
    fn scripts_and_headers_are_followed_and_data_is_not() {
        let files = [("go.sh", "python3 a.py>out.txt"), ("a.py", "import b"), ("b.py", "")];
        check(&["sh", "-c", "sh go.sh; cat out.txt"], &files, "a.py b.py go.sh");
        let files = [("s/a.c", "#include <b.h>"), ("inc/b.h", "#include \"../c.h\""), ("c.h", "")];
        check(&["cc", "-Iinc", "s/a.c"], &files, "c.h inc/b.h");
    }
}
