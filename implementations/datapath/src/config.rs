//! The `QUICRIG_*` variables that choose and tune a datapath.

use std::collections::HashMap;
use std::fmt::Display;
use std::io;
use std::str::FromStr;
use std::time::Duration;

use crate::raw::Addresses;

/// A snapshot of environment variables. An empty value counts as absent, as it does upstream.
#[derive(Clone, Debug, Default)]
pub struct Variables(HashMap<String, String>);

impl Variables {
    pub fn from_process() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> io::Result<Option<T>> {
        let parse = |text: &str| text.parse().map_err(|e| invalid(format!("{name}={text}: {e}")));
        self.text(name).map(parse).transpose()
    }

    pub fn or<T: FromStr<Err: Display>>(&self, name: &str, default: T) -> io::Result<T> {
        Ok(self.optional(name)?.unwrap_or(default))
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> io::Result<T> {
        self.optional(name)?.ok_or_else(|| invalid(format!("{name} is not set")))
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Variables {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

/// Declares an enum that is read from one of a few fixed words.
#[macro_export]
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$doc])* $variant),+ }

        impl $name {
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("expected one of {}", [$($word),+].join(", "))),
                }
            }
        }
    };
}

keywords! {
    /// `Auto` takes a feature where it works; with `On`, its absence is an error.
    Switch { Auto = "auto", On = "on", Off = "off" }
}

keywords! {
    /// What a polling backend does when there is no work.
    Idle { Poll = "poll", Sleep = "sleep" }
}

keywords! {
    /// The directions in which a port honours Ethernet's flow control, in DPDK's order.
    Pause { Off = "off", Receiving = "rx", Sending = "tx", Both = "on" }
}

impl Switch {
    /// Whether the feature is in force, given a way to try it.
    pub(crate) fn resolve(
        self,
        feature: &str,
        attempt: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<bool> {
        match self {
            Self::Off => Ok(false),
            Self::Auto => Ok(attempt().is_ok()),
            Self::On => attempt().map(|()| true).map_err(|cause| unavailable(feature, cause)),
        }
    }
}

pub(crate) fn unavailable(feature: &str, cause: impl Display) -> io::Error {
    let message = format!("{feature}=on was asked for, but is not available: {cause}");
    io::Error::new(io::ErrorKind::Unsupported, message)
}

#[derive(Clone, Debug)]
pub struct Config {
    pub backend: Backend,
    pub mtu: usize,
    pub ecn: Switch,
    pub times_departures: bool,
    /// On a card, which may reset when a datapath takes it: how long its link may need.
    pub link_timeout: Option<Duration>,
    /// Ends a wait for the link. A signal alone does so only if it comes during a sleep.
    pub is_stop_requested: fn() -> bool,
}

#[derive(Clone, Debug)]
pub enum Backend {
    Udp(UdpConfig),
    Xdp(XdpConfig),
    Dpdk(DpdkConfig),
}

#[derive(Clone, Debug)]
pub struct UdpConfig {
    pub gso: Switch,
    pub gro: Switch,
    pub batch: Switch,
    pub msg_zerocopy: Switch,
    pub txtime: Switch,
    /// It asks its sockets again and again, and never sleeps.
    pub busy_polls: bool,
    /// A size that was asked for must be granted in full.
    pub receive_buffer_bytes: Option<usize>,
    pub send_buffer_bytes: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct XdpConfig {
    /// The name of a network interface.
    pub device: String,
    pub addresses: Addresses,
    pub zero_copy: Switch,
    pub idle: Idle,
}

#[derive(Clone, Debug)]
pub struct DpdkConfig {
    /// A PCI address, or a virtual device such as `net_af_xdp,iface=eth0`.
    pub device: String,
    pub addresses: Addresses,
    pub hugepages: Switch,
    pub idle: Idle,
    pub burst: u16,
    pub mbufs: u32,
    pub mbuf_cache: u32,
    pub descriptors: u16,
    /// How many frames may wait for room in the device's own ring.
    pub tx_ring: usize,
    /// What the kernel's driver had on this port. Without it, DPDK's driver decides.
    pub pause: Option<Pause>,
}

impl Config {
    pub fn from_variables(variables: &Variables) -> io::Result<Self> {
        let backend = match variables.text("QUICRIG_DATAPATH").unwrap_or("udp") {
            "udp" => Backend::Udp(UdpConfig::from_variables(variables)?),
            "xdp" => Backend::Xdp(XdpConfig::from_variables(variables)?),
            "dpdk" => Backend::Dpdk(DpdkConfig::from_variables(variables)?),
            other => return Err(invalid(format!("QUICRIG_DATAPATH={other}: no such datapath"))),
        };
        let mtu = variables.or("QUICRIG_MTU", 1500)?;
        if !(1280..=9216).contains(&mtu) {
            return Err(invalid(format!("QUICRIG_MTU={mtu}: expected 1280 to 9216")));
        }
        Ok(Self {
            backend,
            mtu,
            ecn: variables.or("QUICRIG_ECN", Switch::Auto)?,
            times_departures: variables.or("QUICRIG_GAPS", Switch::Off)? == Switch::On,
            link_timeout: variables.optional("QUICRIG_LINK_TIMEOUT")?.map(Duration::from_secs),
            is_stop_requested: || false,
        })
    }

    /// The largest UDP payload that fits the link.
    pub fn max_payload(&self, ipv6: bool) -> usize {
        self.mtu - if ipv6 { 48 } else { 28 }
    }
}

impl UdpConfig {
    fn from_variables(variables: &Variables) -> io::Result<Self> {
        Ok(Self {
            gso: variables.or("QUICRIG_GSO", Switch::Auto)?,
            gro: variables.or("QUICRIG_GRO", Switch::Auto)?,
            batch: variables.or("QUICRIG_BATCH", Switch::Auto)?,
            msg_zerocopy: variables.or("QUICRIG_MSG_ZEROCOPY", Switch::Off)?,
            txtime: variables.or("QUICRIG_TXTIME", Switch::Off)?,
            busy_polls: variables.or("QUICRIG_BUSY_POLL", Switch::Off)? == Switch::On,
            receive_buffer_bytes: variables.optional("QUICRIG_RCVBUF")?,
            send_buffer_bytes: variables.optional("QUICRIG_SNDBUF")?,
        })
    }
}

impl XdpConfig {
    fn from_variables(variables: &Variables) -> io::Result<Self> {
        Ok(Self {
            device: variables.required("QUICRIG_XDP_DEVICE")?,
            addresses: Addresses::from_variables(variables)?,
            zero_copy: variables.or("QUICRIG_ZEROCOPY", Switch::Auto)?,
            idle: variables.or("QUICRIG_IDLE", Idle::Poll)?,
        })
    }
}

impl DpdkConfig {
    /// The defaults are those of Table II in "Kernel Bypass Surgery" (see docs/measuring.md).
    fn from_variables(variables: &Variables) -> io::Result<Self> {
        Ok(Self {
            device: variables.required("QUICRIG_DPDK_DEVICE")?,
            addresses: Addresses::from_variables(variables)?,
            hugepages: variables.or("QUICRIG_HUGEPAGES", Switch::Auto)?,
            idle: variables.or("QUICRIG_IDLE", Idle::Poll)?,
            burst: variables.or("QUICRIG_DPDK_BURST", 32_u16)?.max(1),
            mbufs: variables.or("QUICRIG_DPDK_MBUFS", 16383)?,
            mbuf_cache: variables.or("QUICRIG_DPDK_MBUF_CACHE", 256)?,
            descriptors: variables.or("QUICRIG_DPDK_DESCRIPTORS", 4096)?,
            tx_ring: variables.or("QUICRIG_DPDK_TX_RING", 4096)?,
            pause: variables.optional("QUICRIG_DPDK_PAUSE")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(pairs: &[(&str, &str)]) -> io::Result<Config> {
        Config::from_variables(&pairs.iter().copied().collect())
    }

    #[test]
    fn an_empty_environment_means_kernel_sockets() {
        let config = config(&[("QUICRIG_DATAPATH", "")]).unwrap();
        assert!(matches!(config.backend, Backend::Udp(UdpConfig { gso: Switch::Auto, .. })));
        assert_eq!((config.max_payload(false), config.max_payload(true)), (1472, 1452));
    }

    #[test]
    fn a_bad_value_is_named() {
        let error = config(&[("QUICRIG_GSO", "yes")]).unwrap_err().to_string();
        assert_eq!(error, "QUICRIG_GSO=yes: expected one of auto, on, off");
    }

    #[test]
    fn only_an_explicit_on_makes_a_missing_feature_an_error() {
        let refused = || Err(io::Error::other("no"));
        assert!(!Switch::Auto.resolve("gro", refused).unwrap());
        assert!(Switch::On.resolve("gro", refused).unwrap_err().to_string().contains("gro=on"));
        assert!(!Switch::Off.resolve("gro", || Ok(())).unwrap());
    }
}
