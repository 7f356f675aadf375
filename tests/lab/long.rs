//! A job that lasts long enough for a test to act in its middle, and its right result.

use std::sync::OnceLock;

use serde_json::Value;

use super::Lab;

/// A job of about half a CPU-second, whose value is [`LONG_VALUE`].
pub const LONG: &str =
    "integrate sin(x)*exp(-x/50)+ln(x)/x --from 1 --to 100 --depth 27 --tasks 4096";

/// From the antiderivative `ln(x)^2/2 - exp(-x/50)*(sin(x)/50 + cos(x))/(1 + 1/2500)`.
pub const LONG_VALUE: f64 = 11.034392174758393;

/// Nodes started like this take most of a minute over [`LONG`], so a test can act in the middle.
pub const CRAWL: &str = "--cpu 1";

impl Lab {
    /// Checks a run of [`LONG`] against the closed form, and against the bits of a run alone.
    pub fn check_long(&self, result: &Value) {
        assert!((result["value"].as_f64().unwrap() - LONG_VALUE).abs() < 1e-11, "{result}");
        static ALONE: OnceLock<Value> = OnceLock::new();
        let alone = ALONE.get_or_init(|| self.json(&format!("{LONG} --local")));
        assert_eq!(result["bits"], alone["bits"]);
        let shares = result["peers"].as_array().unwrap();
        let results: u64 = shares.iter().map(|peer| peer["tasks"].as_u64().unwrap()).sum();
        // Checks of volunteers count for the nodes that made them.
        let is_checked = shares.iter().any(|peer| peer["kind"] == "volunteer");
        assert!(
            result["tasks"] == 4096 && (results == 4096 || is_checked && results > 4096),
            "{result}"
        );
    }
}
