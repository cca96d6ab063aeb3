//! Who this host is on the link, for backends that have no kernel to tell them.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use crate::Variables;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Mac(pub [u8; 6]);

impl Mac {
    pub const BROADCAST: Self = Self([0xff; 6]);

    pub fn is_multicast(self) -> bool {
        self.0[0] & 1 == 1
    }
}

impl FromStr for Mac {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes: Option<Vec<u8>> =
            text.split(':').map(|pair| u8::from_str_radix(pair, 16).ok()).collect();
        let bytes = bytes.and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or("expected a MAC address such as 02:00:00:00:00:01")
    }
}

/// An address with the length of its network's prefix.
#[derive(Clone, Copy, Debug)]
pub struct Subnet<A> {
    pub address: A,
    pub prefix_len: u32,
}

impl<A: FromStr> FromStr for Subnet<A> {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').and_then(|(a, n)| a.parse().ok().zip(n.parse().ok()));
        let (address, prefix_len) = parts.ok_or("expected ADDRESS/PREFIX")?;
        Ok(Self { address, prefix_len })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Addresses {
    pub ipv4: Option<Subnet<Ipv4Addr>>,
    pub ipv6: Option<Subnet<Ipv6Addr>>,
    pub gateway4: Option<Ipv4Addr>,
    pub gateway6: Option<Ipv6Addr>,
    /// Given where nothing answers for the gateways, as on a direct link.
    pub gateway_mac: Option<Mac>,
}

impl Addresses {
    pub fn from_variables(variables: &Variables) -> io::Result<Self> {
        let addresses = Self {
            ipv4: variables.optional("QUICRIG_IPV4")?,
            ipv6: variables.optional("QUICRIG_IPV6")?,
            gateway4: variables.optional("QUICRIG_GATEWAY4")?,
            gateway6: variables.optional("QUICRIG_GATEWAY6")?,
            gateway_mac: variables.optional("QUICRIG_GATEWAY_MAC")?,
        };
        if addresses.ipv4.is_none() && addresses.ipv6.is_none() {
            let message = "this datapath needs QUICRIG_IPV4 or QUICRIG_IPV6";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        Ok(addresses)
    }

    /// Our address in the same family as `other`.
    pub fn own(&self, other: IpAddr) -> Option<IpAddr> {
        match other {
            IpAddr::V4(_) => self.ipv4.map(|subnet| subnet.address.into()),
            IpAddr::V6(_) => self.ipv6.map(|subnet| subnet.address.into()),
        }
    }

    pub fn is_own(&self, address: IpAddr) -> bool {
        self.own(address) == Some(address)
    }

    pub fn gateways(&self) -> impl Iterator<Item = IpAddr> {
        self.gateway4.map(IpAddr::from).into_iter().chain(self.gateway6.map(IpAddr::from))
    }

    /// The neighbour that takes packets for `peer`, if there is one.
    pub fn next_hop(&self, peer: IpAddr) -> Option<IpAddr> {
        let (shared_bits, prefix_len, gateway) = match peer {
            IpAddr::V4(peer) => {
                let own = self.ipv4?;
                let shared = (own.address.to_bits() ^ peer.to_bits()).leading_zeros();
                (shared, own.prefix_len, self.gateway4.map(IpAddr::from))
            }
            IpAddr::V6(peer) => {
                let own = self.ipv6?;
                let shared = (own.address.to_bits() ^ peer.to_bits()).leading_zeros();
                (shared, own.prefix_len, self.gateway6.map(IpAddr::from))
            }
        };
        if shared_bits >= prefix_len { Some(peer) } else { gateway }
    }
}
