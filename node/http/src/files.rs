//! The files of the join page, the embedded widget and the dashboard.

use std::io::Read;
use std::sync::OnceLock;

use flate2::Compression;
use flate2::read::GzEncoder;

pub struct File {
    pub name: &'static str,
    pub bytes: &'static [u8],
    gzipped: OnceLock<Vec<u8>>,
}

macro_rules! files {
    ($($folder:literal: $($name:literal),+;)+) => {
        [$($(File {
            name: $name,
            bytes: include_bytes!(concat!($folder, $name)),
            gzipped: OnceLock::new(),
        }),+),+]
    };
}

pub static VOLUNTEER_FILES: [File; 19] = files! {
    "../../../browser-peer/web/":
        "index.html", "page.css", "page.theme.css", "page.js", "page.credit.js", "embed.js",
        "device.js", "volunteer.js", "core.js", "pipe.js", "channel.js", "storage.js", "pool.js", "worker.js",
        "wasi.js", "engine.js", "frame.js", "native.js";
    "../../assets/": "browser-peer.wasm";
};

/// These are named by their paths in the repository, so that their imports hold there and when served.
pub static DASHBOARD_FILES: [File; 23] = files! {
    "../../":
        "dashboard/index.html", "dashboard/dashboard.css", "dashboard/main.js", "dashboard/dom.js",
        "dashboard/words.js", "dashboard/session.js", "dashboard/overview.js", "dashboard/peers.js",
        "dashboard/jobs.js", "dashboard/job.js", "dashboard/tree.js", "dashboard/access.js",
        "dashboard/colours.js", "dashboard/forms.js", "dashboard/pager.js", "dashboard/start.js",
        "dashboard/sweep.js", "dashboard/links.js", "dashboard/experiments.css";
    "../../../":
        "browser-peer/web/page.theme.css", "clients/javascript/src/transport.js",
        "clients/javascript/src/errors.js", "prototypes/starters/javascript/prototype.js";
};

impl File {
    pub(super) fn media_type(&self) -> &'static str {
        match self.name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            _ => "application/wasm",
        }
    }

    pub(super) fn gzipped(&self) -> &[u8] {
        self.gzipped.get_or_init(|| {
            let mut gzipped = Vec::new();
            let mut encoder = GzEncoder::new(self.bytes, Compression::default());
            encoder
                .read_to_end(&mut gzipped)
                .expect("compressing from memory to memory cannot fail");
            gzipped
        })
    }
}
