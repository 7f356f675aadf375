//! Finds the local files that a sweep's commands name: those that every run is sent, and each row's own.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use taskgrove_machine::Blobs;
use taskgrove_machine::program::{ProgramRow, script};
use taskgrove_sdk::File;

use super::imports::{self, Imports, Leads};
use super::program::is_module;
use crate::data::FileSearch;

/// The local files and folders that the commands of a sweep name.
#[derive(Default)]
pub(super) struct NamedPaths {
    /// The folder that paths lead from.
    pub folder: PathBuf,
    /// What the command names without any placeholder.
    pub shared: BTreeSet<PathBuf>,
    /// The code that those files, and the command itself, refer to.
    pub imported: BTreeSet<PathBuf>,
    /// What only rows' values lead to.
    pub own: BTreeSet<PathBuf>,
    /// The files that are named by absolute paths, and so are not sent.
    pub absolute: BTreeSet<PathBuf>,
    /// The folders that are named, and not sent.
    unsent: BTreeSet<PathBuf>,
    /// The folders here in which a named path would lie. A run may mean to write there.
    pub parents: BTreeSet<PathBuf>,
    /// The programs that runs start.
    programs: BTreeSet<String>,
    /// What each set of leads has found, less what is `imported`.
    followed: HashMap<Leads, Vec<PathBuf>>,
}

/// A path that a run may read, and whether it is sent even if it is a folder.
pub(super) type Named = (PathBuf, bool);

/// The files that only some runs are sent, by name.
#[derive(Default)]
pub(super) struct OwnFiles(BTreeMap<PathBuf, File>);

impl NamedPaths {
    /// Starts from the `paths` that a `run` names whatever its row is.
    pub fn new(
        folder: &Path,
        run: &ProgramRow,
        paths: Vec<Named>,
        templates: &[PathBuf],
    ) -> Result<Self> {
        let mut named = Self { folder: folder.into(), ..Self::default() };
        let shared = named.sort(paths)?;
        let imports = named.imports(run, shared.iter().chain(templates));
        named.followed.insert(imports.leads.clone(), Vec::new());
        (named.imported, named.shared) = (imports.follow()?, shared.into_iter().collect());
        named.imported.retain(|path| !named.shared.contains(path));
        Ok(named)
    }

    /// Adds the `run` of one row, which names these `paths`.
    pub fn add(&mut self, run: &ProgramRow, mut paths: Vec<Named>) -> Result<()> {
        if self.programs.insert(run.command[0].clone()) || imports::is_shell(&run.command[0]) {
            self.check_script(&run.command)?;
        }
        paths.retain(|(path, _)| !self.shared.contains(path) && !self.absolute.contains(path));
        let own = self.sort(paths)?;
        let imports = self.imports(run, &own);
        if !self.followed.contains_key(&imports.leads) {
            let (leads, mut found) = (imports.leads.clone(), imports.follow()?);
            found.retain(|path| !self.is_common(path));
            self.own.extend(found.iter().cloned());
            self.followed.insert(leads, found.into_iter().collect());
        }
        self.own.extend(own);
        Ok(())
    }

    /// What a `run` that has been added, and that names these `paths`, is sent of its own.
    pub fn own_paths(&self, run: &ProgramRow, paths: Vec<Named>) -> Vec<PathBuf> {
        let is_sent = |(path, takes_folder): &Named| {
            self.own.contains(path) && (*takes_folder || !self.folder.join(path).is_dir())
        };
        let mut own: Vec<_> = paths.into_iter().filter(is_sent).map(|(path, _)| path).collect();
        let found =
            (!self.own.is_empty()).then(|| self.followed.get(&self.imports(run, &own).leads));
        own.extend(found.flatten().into_iter().flatten().cloned());
        own
    }

    /// Returns those of the `paths` that are to be sent, and notes what the others are.
    fn sort(&mut self, paths: Vec<Named>) -> Result<Vec<PathBuf>> {
        let mut sent = Vec::new();
        for (path, takes_folder) in paths {
            let parent =
                path.parent().and_then(imports::inside).filter(|it| !it.as_os_str().is_empty());
            self.parents.extend(parent.filter(|it| self.folder.join(it).is_dir()));
            let is_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
            match self.folder.join(or_here(&path)).metadata() {
                Ok(found) if found.is_file() && path.is_absolute() => {
                    _ = self.absolute.insert(path)
                }
                Ok(found) if found.is_file() => {
                    ensure!(
                        is_inside,
                        "{} would lie outside a run's folder; copy it here, or give its whole path on the nodes",
                        path.display()
                    );
                    sent.push(path);
                }
                Ok(found) if found.is_dir() && is_inside && takes_folder => sent.push(path),
                Ok(found) if found.is_dir() && is_inside && path != Path::new("") => {
                    _ = self.unsent.insert(path)
                }
                _ => {}
            }
        }
        Ok(sent)
    }

    fn imports<'a>(
        &self,
        run: &ProgramRow,
        files: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Imports {
        let mut imports = Imports::new(&self.folder);
        imports.add_command(&run.command, &run.env);
        files.into_iter().filter(|path| path.is_relative()).for_each(|path| imports.add_file(path));
        imports
    }

    fn is_common(&self, name: &Path) -> bool {
        self.imported.contains(name) || name.ancestors().any(|it| self.shared.contains(it))
    }

    /// Refuses a script with CRLF that the kernel or a shell is to read. Python itself takes them.
    fn check_script(&self, command: &[String]) -> Result<()> {
        let is_by_shell = imports::is_shell(&command[0]);
        let script =
            command.get(usize::from(is_by_shell)).filter(|it| is_by_shell || it.contains('/'));
        let line = script.and_then(|it| script::first_line(&self.folder.join(it)));
        match script.zip(line.filter(|line| is_by_shell || line.starts_with("#!"))) {
            Some((script, line)) => imports::check_line_ends(script.as_ref(), &line),
            None => Ok(()),
        }
    }

    /// All the files and folders that are sent.
    pub fn sent(&self) -> impl Iterator<Item = &PathBuf> {
        self.shared
            .iter()
            .chain(&self.imported)
            .chain(self.own.iter().filter(|it| !self.is_common(it)))
    }

    /// Reads the files. Returns those that every run is sent, and the others.
    pub fn read(&self, search: &mut FileSearch, blobs: &Blobs) -> Result<(Vec<File>, OwnFiles)> {
        self.sent().try_for_each(|path| search.add(or_here(path)))?;
        let (common, own): (Vec<_>, Vec<_>) =
            search.cut(blobs)?.into_iter().partition(|file| self.is_common(file.name.as_ref()));
        Ok((common, OwnFiles(own.into_iter().map(|it| (it.name.clone().into(), it)).collect())))
    }

    /// The code that is not sent, since the nodes must have it, but that this machine has too.
    pub fn installed_code(&self) -> Result<BTreeSet<PathBuf>> {
        let mut code: BTreeSet<_> = self.programs.iter().filter_map(|name| on_path(name)).collect();
        for path in &self.absolute {
            let (folder, name) =
                (path.parent().unwrap_or(path), Path::new(path.file_name().unwrap_or_default()));
            let mut imports = Imports::new(folder);
            if imports.is_code(name) {
                imports.add_file(name);
                code.extend(
                    imports.follow()?.iter().map(|it| folder.join(it)).chain([path.clone()]),
                );
            }
        }
        Ok(code)
    }

    /// The named folders in which none of the files that are `sent` lies.
    pub fn unsent_folders<'a>(&self, sent: impl Iterator<Item = &'a str>) -> Vec<String> {
        let filled: BTreeSet<_> = sent.flat_map(|name| Path::new(name).ancestors()).collect();
        let unsent = self
            .unsent
            .iter()
            .filter(|it| !filled.contains(it.as_path()) && !self.own.contains(*it));
        unsent.map(|path| path.display().to_string()).collect()
    }
}

impl OwnFiles {
    pub fn all(&self) -> impl Iterator<Item = &File> {
        self.0.values()
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(Path::new(name));
    }

    /// The files that these `paths` name, or hold.
    pub fn of(&self, paths: Vec<PathBuf>) -> Vec<File> {
        let mut files = BTreeMap::new();
        for path in paths {
            files.extend(
                self.0.range(path.clone()..).take_while(|(name, _)| name.starts_with(&path)),
            );
        }
        files.into_values().cloned().collect()
    }
}

/// Where this machine would find a program that is named without a slash.
pub(super) fn on_path(name: &str) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH").filter(|_| !name.contains('/'))?;
    std::env::split_paths(&search_path)
        .map(|it| it.join(name))
        .find(|it| it.is_absolute() && it.is_file())
}

/// The empty path stands for the folder itself.
fn or_here(path: &Path) -> &Path {
    if path == Path::new("") { Path::new(".") } else { path }
}

/// What may be a file: an argument, the value in `--flag=value`, or a program with a slash.
/// A WASI module is sent by itself, and is not in the run's folder.
pub(super) fn words(command: &[String]) -> impl Iterator<Item = &str> {
    let is_apart =
        command.first().is_some_and(|program| !program.contains('/') || is_module(program));
    let words = command.iter().skip(is_apart.into()).flat_map(|argument| {
        [Some(argument.as_str()), argument.split_once('=').map(|(_, value)| value)]
    });
    words.flatten()
}

/// Each of the `words` as a path, once.
pub(super) fn named<'a>(words: impl Iterator<Item = (&'a str, bool)>) -> Vec<Named> {
    let mut paths = BTreeMap::new();
    for (word, takes_folder) in words.filter(|(word, _)| !word.is_empty()) {
        let path = Path::new(word);
        *paths.entry(path.strip_prefix(".").unwrap_or(path).to_owned()).or_default() |=
            takes_folder;
    }
    paths.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Cargo runs tests in the package's folder.
    #[test]
    fn a_folder_that_only_an_argument_names_is_pointed_out() {
        let command = ["ls", "./src", "--in=src/table", "Cargo.toml", ".", "..", "/", "no-such"];
        let run = ProgramRow { command: command.map(String::from).into(), ..ProgramRow::default() };
        let paths = named(words(&run.command).map(|word| (word, false)));
        let paths = NamedPaths::new(Path::new(""), &run, paths, &[]).unwrap();
        assert_eq!(paths.unsent_folders(std::iter::empty()), ["src", "src/table"]);
        assert_eq!(paths.unsent_folders(["src/rows/mod.rs"].into_iter()), ["src/table"]);
    }
}
