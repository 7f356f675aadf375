//! Files and disks.

use std::fs::{DirBuilder, File, Metadata, Permissions};
use std::io;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// A file's permission bits, as in `0o644`.
pub fn mode(file: &Metadata) -> u32 {
    file.mode() & 0o777
}

pub fn permissions(mode: u32) -> Permissions {
    Permissions::from_mode(mode)
}

/// Makes an empty file, with these permission bits if it is new.
pub fn create_file(path: &Path, mode: u32) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(mode).open(path)
}

/// Makes a folder, and any above it, into which only their owner may look.
pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Reads without moving the file's position, so threads may share the file.
#[inline]
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Whether nothing at all was done to a file between two looks at it.
pub fn is_untouched(then: &Metadata, now: &Metadata) -> bool {
    is_same_file(then, now) && (then.ctime(), then.ctime_nsec()) == (now.ctime(), now.ctime_nsec())
}

pub fn is_writable(path: &Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
}

/// The bytes that are free on the disk that holds `path`, and its size.
pub fn disk_space(path: &Path) -> io::Result<(u64, u64)> {
    let disk = rustix::fs::statvfs(path)?;
    Ok((disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize))
}

pub fn is_on_nfs(_path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    return rustix::fs::statfs(_path).is_ok_and(|it| it.f_type == rustix::fs::NFS_SUPER_MAGIC);
    #[cfg(not(target_os = "linux"))]
    false
}

/// Returns once all that has been written to the disk that holds `file` would survive a power cut.
pub fn sync_disk(_file: &File) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::syncfs(_file)?);
    #[cfg(not(target_os = "linux"))]
    Ok(rustix::fs::sync())
}

pub fn is_stdout_a_file() -> bool {
    Path::new("/dev/stdout").is_file()
}

/// Empties the file that standard error goes to, if it is over `most_bytes`.
pub fn limit_stderr(most_bytes: usize) {
    if rustix::fs::fstat(io::stderr()).is_ok_and(|file| file.st_size as usize > most_bytes) {
        rustix::fs::ftruncate(io::stderr(), 0).ok();
    }
}
