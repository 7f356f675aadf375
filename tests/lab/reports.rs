//! Reads the JSON that commands print.

use serde_json::Value;

/// The number of the node of this name.
pub fn number(name: &Value) -> u8 {
    name.as_str().unwrap().strip_prefix("lab-").unwrap().parse().unwrap()
}

pub fn online(status: &Value) -> usize {
    status["peers"].as_array().unwrap().iter().filter(|peer| peer["online"] == true).count()
}

/// The numbers of the peers that have a share in a job.
pub fn contributors(job: &Value) -> Vec<u8> {
    job["peers"].as_array().unwrap().iter().map(|peer| number(&peer["name"])).collect()
}

/// The numbers of the volunteers that have a share in a job.
pub fn volunteers(job: &Value) -> Vec<u8> {
    let peers = job["peers"].as_array().unwrap().iter().filter(|peer| peer["kind"] == "volunteer");
    peers.map(|peer| number(&peer["name"])).collect()
}

/// One field of every row of a sweep or a bench.
pub fn column(table: &Value, name: &str) -> Value {
    table["rows"].as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}
