//! Puts the widget's files in a folder of a web site, and replaces none of the site's own.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use taskgrove_machine::text;
use taskgrove_protocol::BlobId;
use taskgrove_protocol::api::Link;

/// Holds the hash of each file that was written, by which the next run knows them.
const MANIFEST: &str = "taskgrove-widget.txt";

fn files() -> impl Iterator<Item = &'static taskgrove_http::File> + Clone {
    let is_of_page = |name: &str| name == "index.html" || name.starts_with("page.");
    taskgrove_http::VOLUNTEER_FILES.iter().filter(move |file| !is_of_page(file.name))
}

/// Refuses a folder in which the widget would replace anything but an earlier copy of itself.
pub fn check(folder: &Path) -> Result<()> {
    let is_taken = |file: &&taskgrove_http::File| folder.join(file.name).symlink_metadata().is_ok();
    let manifest = fs::read_to_string(folder.join(MANIFEST));
    // A copy may lack its manifest, and no site has all of these names by chance.
    if manifest.is_err() && files().all(|file| is_taken(&file)) {
        return Ok(());
    }
    let manifest = manifest.unwrap_or_default();
    let is_ours = |file: &&taskgrove_http::File| {
        fs::read(folder.join(file.name))
            .is_ok_and(|bytes| bytes == file.bytes || manifest.contains(&entry(file.name, &bytes)))
    };
    let foreign: Vec<_> = files().filter(|file| is_taken(file) && !is_ours(file)).collect();
    ensure!(
        foreign.is_empty(),
        "the widget would replace {} in {}; give it a folder of its own, such as {}",
        text::some(foreign.iter().map(|file| file.name)),
        folder.display(),
        folder.join("taskgrove").display()
    );
    Ok(())
}

/// Writes in a folder that has passed [`check`], and returns the tag that adds the widget. The tag
/// holds all that the widget needs, so an https site makes no request of a node's HTTP port.
pub fn write(link: &Link, folder: &Path) -> Result<String> {
    let manifest: String = files().map(|file| entry(file.name, file.bytes)).collect();
    fs::create_dir_all(folder)
        .and_then(|()| files().try_for_each(|file| fs::write(folder.join(file.name), file.bytes)))
        .and_then(|()| fs::write(folder.join(MANIFEST), manifest))
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let name = folder.file_name().map_or(".".into(), |name| name.to_string_lossy());
    Ok(format!(
        r#"<script type="module" src="./{}/embed.js" data-token="{}" data-gateways='{}' data-host="{}"></script>"#,
        html_escape::encode_double_quoted_attribute(&name),
        link.token,
        html_escape::encode_single_quoted_attribute(&json!(link.gateways).to_string()),
        html_escape::encode_double_quoted_attribute(&link.settings.host),
    ))
}

/// A file's line in the manifest, as `b3sum` prints it.
fn entry(name: &str, bytes: &[u8]) -> String {
    format!("{}  {name}\n", BlobId::of(bytes))
}
