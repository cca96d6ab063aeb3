//! `/logs/report.json`, in which a tuned endpoint says what it did.

use std::sync::Mutex;

use anyhow::{Context, Result};
use quicrig_datapath::{Datapath, Effective};
use serde_json::json;

use crate::activity::Activity;
use crate::{Ecn, Options, Role, Stack, Workload, observed};

const REPORT_FILE: &str = "/logs/report.json";

/// Nothing, unless the adapter counts them.
static RETRANSMISSIONS: Mutex<Option<u64>> = Mutex::new(None);

/// A server's adapter calls this as a connection ends, with the packets that it took for lost.
pub fn count_retransmissions(packets: u64) {
    *RETRANSMISSIONS.lock().expect("a panic aborts").get_or_insert(0) += packets;
}

pub(crate) fn write<S: Stack>(
    options: &Options,
    datapath: &dyn Datapath,
    activity: &Activity,
    workload: &Workload,
) -> Result<()> {
    let counters = datapath.counters();
    let ((key, done), (span, busy_in_span)) = (workload.report(), activity.span());
    let mut report = json!({
        "format": 1,
        "effective": effective::<S>(options, datapath),
        "counters": {
            "rx_datagrams": counters.rx_datagrams,
            "rx_bytes": counters.rx_bytes,
            "rx_calls": counters.rx_calls,
            "rx_dropped": counters.rx_dropped,
            "tx_datagrams": counters.tx_datagrams,
            "tx_bytes": counters.tx_bytes,
            "tx_calls": counters.tx_calls,
            "tx_dropped": counters.tx_dropped,
            "busy_ns": activity.busy.as_nanos() as u64,
            "span_ns": span.as_nanos() as u64,
            "busy_in_span_ns": busy_in_span.as_nanos() as u64,
            "private_memory_bytes": private_memory_bytes(),
            "descriptors": std::fs::read_dir("/proc/self/fd")?.count(),
        },
        "caveats": datapath.caveat().as_slice(),
        "gaps_ns": datapath.gaps().map(Vec::from_iter),
        "launch_unix_s": activity.launch.duration_since(std::time::UNIX_EPOCH)?.as_secs_f64(),
        "congestion": activity.congestion.as_ref().map(|log| &log.readings),
        key: done,
        "sent": (options.role == Role::Server).then(|| activity.sent.readings()),
    });
    if let Some(packets) = *RETRANSMISSIONS.lock().expect("a panic aborts") {
        report["counters"]["retransmissions"] = packets.into();
    }
    std::fs::write(REPORT_FILE, format!("{report}\n")).context(REPORT_FILE)
}

fn effective<S: Stack>(options: &Options, datapath: &dyn Datapath) -> Effective {
    let mut effective = datapath.effective();
    if let Some(knobs) = S::knobs(options) {
        effective.extend(knobs.described(options.congestion_control));
    }
    effective.insert("mtu", options.datapath.mtu.to_string());
    effective.insert("aes", if options.has_aes_instructions { "on" } else { "off" }.to_owned());
    effective.insert("cc", options.congestion_control.word().to_owned());
    effective.insert("window", options.window_bytes.to_string());
    if options.ecn() == Ecn::NotEct {
        effective.insert("ecn", "off".to_owned());
    }
    if let Some(perf) = &options.perf {
        effective.extend(perf.described());
    } else if options.role == Role::Client {
        effective.insert("sink", options.sink.word().to_owned());
    }
    effective.extend(observed::of_connection().unwrap_or_else(|| offered(options)));
    effective
}

/// Without a connection nothing was negotiated, and the cell is to fail for that alone.
fn offered(options: &Options) -> Effective {
    let offers = [("http", options.protocol.word()), ("version", options.version.word())];
    let cipher = options.cipher.map(|cipher| ("cipher", cipher.word()));
    offers.into_iter().chain(cipher).map(|(name, word)| (name, word.to_owned())).collect()
}

/// Resident memory that no file backs. The mapped file of a server is not part of it.
fn private_memory_bytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let value = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap_or_default();
    value.trim_end_matches("kB").trim().parse().unwrap_or(0) << 10
}
