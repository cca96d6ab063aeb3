//! `/logs/report.json`, in which a tuned endpoint says what it did.

use anyhow::{Context, Result};
use quicrig_datapath::Datapath;
use serde_json::{Value, json};

use crate::{Fetch, Options, Role};

const REPORT_FILE: &str = "/logs/report.json";

pub(crate) fn write(options: &Options, datapath: &dyn Datapath, fetches: &[Fetch]) -> Result<()> {
    let mut effective = datapath.effective();
    effective.insert("http", options.http.word().to_owned());
    effective.insert("version", options.version.word().to_owned());
    effective.insert("cc", options.congestion_control.word().to_owned());
    effective.insert("window", options.window_bytes.to_string());
    if options.role == Role::Client {
        effective.insert("sink", options.sink.word().to_owned());
    }
    let counters = datapath.counters();
    let report = json!({
        "format": 1,
        "effective": effective,
        "counters": {
            "rx_datagrams": counters.rx_datagrams,
            "rx_bytes": counters.rx_bytes,
            "rx_calls": counters.rx_calls,
            "rx_dropped": counters.rx_dropped,
            "tx_datagrams": counters.tx_datagrams,
            "tx_bytes": counters.tx_bytes,
            "tx_calls": counters.tx_calls,
            "tx_dropped": counters.tx_dropped,
            "private_memory_bytes": private_memory_bytes(),
        },
        "transfer": transfer(fetches),
    });
    std::fs::write(REPORT_FILE, format!("{report:#}\n")).context(REPORT_FILE)
}

fn transfer(fetches: &[Fetch]) -> Option<Value> {
    let finished = || fetches.iter().flat_map(|fetch| &fetch.finished);
    let first_request = fetches.first()?.first_request?;
    let last_byte = finished().map(|file| file.at).max()?;
    let files = finished().map(|file| {
        let digest = file.xxh3_128.map(|digest| format!("{digest:032x}"));
        json!({"name": file.name, "bytes": file.bytes, "xxh3_128": digest})
    });
    Some(json!({
        "elapsed_ns": (last_byte - first_request).as_nanos() as u64,
        "files": files.collect::<Vec<_>>(),
    }))
}

/// Resident memory that no file backs. The mapped file of a server is not part of it.
fn private_memory_bytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let value = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap_or_default();
    value.trim_end_matches("kB").trim().parse().unwrap_or(0) << 10
}
