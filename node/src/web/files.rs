//! The files of the join page and the embedded widget.

use std::io::Read;
use std::sync::OnceLock;

use flate2::Compression;
use flate2::read::GzEncoder;

pub struct File {
    pub name: &'static str,
    pub bytes: &'static [u8],
    gzipped: OnceLock<Vec<u8>>,
}

macro_rules! file {
    ($name:literal) => {
        file!("../../../browser-peer/web/", $name)
    };
    ($folder:literal, $name:literal) => {
        File {
            name: $name,
            bytes: include_bytes!(concat!($folder, $name)),
            gzipped: OnceLock::new(),
        }
    };
}

pub static FILES: [File; 13] = [
    file!("index.html"),
    file!("page.css"),
    file!("page.js"),
    file!("page.credit.js"),
    file!("embed.js"),
    file!("device.js"),
    file!("volunteer.js"),
    file!("core.js"),
    file!("channel.js"),
    file!("storage.js"),
    file!("crew.js"),
    file!("worker.js"),
    file!("../../assets/", "browser-peer.wasm"),
];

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
