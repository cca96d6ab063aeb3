//! `quicrig_path` and `quicrig_address`.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use quicrig_datapath::{Ecn, Path};

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Address {
    ip: [u8; 16],
    pub port: u16,
}

#[derive(Default)]
#[repr(C)]
pub struct MarkedPath {
    pub local: Address,
    pub peer: Address,
    ecn: u8,
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        let ip = match address.ip() {
            IpAddr::V4(ip) => ip.to_ipv6_mapped(),
            IpAddr::V6(ip) => ip,
        };
        Self { ip: ip.octets(), port: address.port() }
    }
}

impl From<Address> for SocketAddr {
    fn from(address: Address) -> Self {
        Self::new(Ipv6Addr::from(address.ip).to_canonical(), address.port)
    }
}

impl MarkedPath {
    pub fn new(path: Path, ecn: Ecn) -> Self {
        Self { local: path.local.into(), peer: path.peer.into(), ecn: ecn as u8 }
    }

    pub fn path(&self) -> Path {
        Path { local: self.local.into(), peer: self.peer.into() }
    }

    pub fn ecn(&self) -> Ecn {
        Ecn::from_traffic_class(self.ecn)
    }
}
