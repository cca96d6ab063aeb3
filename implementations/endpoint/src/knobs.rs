//! Where the libraries differ although they are given the same settings.

use quicrig_datapath::Effective;

use crate::CongestionControl;

/// docs/images.md has the table of these, and a test holds it to the reports.
pub struct Knobs {
    /// Such as `bbr3`, where the setting says only `bbr`.
    pub bbr_version: &'static str,
    pub initial_window_packets: u32,
    pub initial_rtt_ms: u32,
    pub pacing: &'static str,
    /// The extension by which a sender asks for fewer acknowledgements.
    pub has_ack_frequency: bool,
    /// How far the library may raise the connection's flow control window.
    pub largest_window_bytes: u64,
    /// It starts with smaller packets, and probes its way up.
    pub probes_mtu: bool,
}

impl Knobs {
    pub(crate) fn described(&self, controller: CongestionControl) -> Effective {
        let is_bbr = controller == CongestionControl::Bbr;
        let word = |is_on| if is_on { "on" } else { "off" }.to_owned();
        Effective::from([
            ("cc_version", if is_bbr { self.bbr_version } else { controller.word() }.to_owned()),
            ("initial_cwnd", self.initial_window_packets.to_string()),
            ("initial_rtt_ms", self.initial_rtt_ms.to_string()),
            ("pacing", self.pacing.to_owned()),
            ("pacer", word(self.pacing != "none")),
            ("ack_frequency", word(self.has_ack_frequency)),
            ("largest_window", self.largest_window_bytes.to_string()),
            ("mtu_probes", word(self.probes_mtu)),
        ])
    }
}
