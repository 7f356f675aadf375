//! Puts the widget or the join page in a folder of a web site, and replaces none of the site's own files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use html_escape::{encode_double_quoted_attribute, encode_single_quoted_attribute};
use serde_json::json;
use taskgrove_http::VOLUNTEER_FILES;
use taskgrove_machine::text;
use taskgrove_protocol::api::Link;
use taskgrove_protocol::{BlobId, Gateway};
use url::Url;

use super::notice;

/// Holds the hash of each file that was written, by which the next run knows them.
const MANIFEST: &str = "taskgrove-widget.txt";

/// What the top folder of a site is commonly called.
const TOP_FOLDERS: [&str; 9] =
    ["_site", "dist", "htdocs", "html", "public", "public_html", "site", "static", "www"];

#[derive(Clone, Copy, PartialEq)]
pub enum Bundle {
    Widget,
    /// The join page, with the list of gateways that a node would serve.
    Page,
}

impl Bundle {
    /// Each file that is the same for every cluster, with its name.
    fn files<'a>(self) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let is_of_page = |name: &str| name == "index.html" || name.starts_with("page.");
        let files =
            VOLUNTEER_FILES.iter().filter(move |file| self == Self::Page || !is_of_page(file.name));
        files.map(|file| (file.name, file.bytes))
    }

    /// Refuses a folder in which this would replace anything but an earlier copy of itself.
    pub fn check(self, folder: &Path) -> Result<()> {
        let is_taken = |name: &str| folder.join(name).symlink_metadata().is_ok();
        let manifest = fs::read_to_string(folder.join(MANIFEST));
        // A copy of the widget may lack its manifest, and no site has both of these names by chance.
        let has_widget = is_taken("embed.js") && is_taken("browser-peer.wasm");
        if manifest.is_err() && has_widget && self == Self::Widget {
            return Ok(());
        }
        let manifest = manifest.unwrap_or_default();
        let is_ours = |name, ours: &[u8]| {
            fs::read(folder.join(name))
                .is_ok_and(|bytes| bytes == ours || manifest.contains(&entry(name, &bytes)))
        };
        let files =
            self.files().chain((self == Self::Page).then_some((Gateway::LIST_PATH, &[][..])));
        let foreign: Vec<_> =
            files.filter(|&(name, bytes)| is_taken(name) && !is_ours(name, bytes)).collect();
        ensure!(
            foreign.is_empty(),
            "the {} would replace {} in {}; give it a folder of its own, such as {}",
            if self == Self::Page { "page" } else { "widget" },
            text::some(foreign.iter().map(|(name, _)| name)),
            folder.display(),
            folder.join("taskgrove").display()
        );
        Ok(())
    }

    /// Writes in a folder that has passed [`Self::check`]. No file holds the link's token.
    pub fn write(self, link: &Link, folder: &Path) -> Result<()> {
        let gateways = json!(link.gateways).to_string();
        let list = (self == Self::Page).then_some((Gateway::LIST_PATH, gateways.as_bytes()));
        let files: Vec<(&str, &[u8])> = self.files().chain(list).collect();
        // The other bundle may be in this folder too.
        let earlier = fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
        let is_replaced = |line: &str| {
            files.iter().any(|(name, _)| line.trim_end().ends_with(&format!("  {name}")))
        };
        let kept =
            earlier.split_inclusive('\n').filter(|line| !is_replaced(line)).map(String::from);
        let manifest: String =
            files.iter().map(|(name, bytes)| entry(name, bytes)).chain(kept).collect();
        fs::create_dir_all(folder)
            .and_then(|()| {
                files.iter().try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))
            })
            .and_then(|()| fs::write(folder.join(MANIFEST), manifest))
            .with_context(|| format!("cannot write in {}", folder.display()))
    }
}

/// A file's line in the manifest, as `b3sum` prints it.
fn entry(name: &str, bytes: &[u8]) -> String {
    format!("{}  {name}\n", BlobId::of(bytes))
}

/// The tag that adds the widget in `folder`. It holds all that the widget needs, so an https site
/// fetches nothing from a node.
pub fn tag(link: &Link, folder: &Path) -> Result<String> {
    let folder = folder.canonicalize()?;
    let top = top_of_site(&folder)?;
    notice(format_args!(
        "The tag is for a page in {}. For one elsewhere, change its src",
        text::line(&top.display().to_string())
    ));
    let [top, folder] =
        [top, folder].map(|it| Url::from_directory_path(it).expect("it is absolute"));
    Ok(format!(
        r#"<script type="module" src="./{}embed.js" data-token="{}" data-gateways='{}' data-host="{}"></script>"#,
        encode_double_quoted_attribute(&folder.as_str()[top.as_str().len()..]),
        link.token,
        encode_single_quoted_attribute(&json!(link.gateways).to_string()),
        encode_double_quoted_attribute(&link.settings.host),
    ))
}

/// The folder whose pages will have the tag: the nearest above `folder` that has a front page, or
/// else the usual name of a site. Failing that it is the current one, or else the next above.
fn top_of_site(folder: &Path) -> Result<PathBuf> {
    let current = std::env::current_dir()?.canonicalize()?;
    let is_inside = folder.starts_with(&current);
    let above = || folder.ancestors().skip(1).filter(|it| !is_inside || it.starts_with(&current));
    let has_front_page =
        |it: &&Path| ["index.html", "index.php"].iter().any(|name| it.join(name).is_file());
    let has_usual_name = |it: &&Path| TOP_FOLDERS.iter().any(|name| it.ends_with(name));
    let top = above().find(has_front_page).or_else(|| above().find(has_usual_name));
    Ok(top.or(is_inside.then_some(&current)).or(folder.parent()).unwrap_or(folder).to_owned())
}
