//! Ethernet frames with IPv4, IPv6, UDP, ARP and neighbour discovery. No I/O and no state.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Range;

use super::addresses::Mac;
use super::checksum::Sum;
use crate::{Ecn, Path};

const ETHERNET_LEN: usize = 14;
const IPV4_LEN: usize = 20;
const IPV6_LEN: usize = 40;
const UDP_LEN: usize = 8;

const IPV4: [u8; 2] = [0x08, 0x00];
const ARP: [u8; 2] = [0x08, 0x06];
const IPV6: [u8; 2] = [0x86, 0xdd];
const UDP: u8 = 17;
const ICMPV6: u8 = 58;
/// Ethernet, IPv4, and the lengths of their addresses.
const ARP_PREAMBLE: [u8; 6] = [0, 1, 0x08, 0x00, 6, 4];
const SOLICITATION: u8 = 135;
const ADVERTISEMENT: u8 = 136;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parsed {
    Udp {
        path: Path,
        ecn: Ecn,
        payload: Range<usize>,
    },
    /// An ARP request or a neighbour solicitation.
    Question {
        asker: Neighbour,
        target: IpAddr,
    },
    /// An ARP reply or a neighbour advertisement.
    Answer(Neighbour),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neighbour {
    pub ip: IpAddr,
    pub mac: Mac,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// Valid, perhaps, but of no use to a QUIC endpoint.
    Foreign,
    /// Cut short, or with a wrong checksum.
    Damaged,
}

use Rejection::{Damaged, Foreign};

/// `verified` says that the card has already checked the checksums.
pub fn parse(frame: &[u8], own: Mac, verified: bool) -> Result<Parsed, Rejection> {
    let destination = Mac(array(frame, 0)?);
    if destination != own && !destination.is_multicast() {
        return Err(Foreign);
    }
    let packet = match array(frame, 12)? {
        IPV4 => parse_ipv4(frame, verified)?,
        IPV6 => parse_ipv6(frame)?,
        ARP => return parse_arp(&frame[ETHERNET_LEN..]),
        _ => return Err(Foreign),
    };
    let body = frame.get(packet.body.clone()).ok_or(Damaged)?;
    match packet.protocol {
        UDP => parse_udp(&packet, body, verified),
        ICMPV6 if packet.source.is_ipv6() => parse_discovery(&packet, body, Mac(array(frame, 6)?)),
        _ => Err(Foreign),
    }
}

struct IpPacket {
    source: IpAddr,
    destination: IpAddr,
    protocol: u8,
    traffic_class: u8,
    hop_limit: u8,
    body: Range<usize>,
}

impl IpPacket {
    fn sum(&self, body: &[u8]) -> Sum {
        Sum::pseudo_header(self.source, self.destination, self.protocol, body.len()).with(body)
    }
}

fn parse_ipv4(frame: &[u8], verified: bool) -> Result<IpPacket, Rejection> {
    let header: [u8; IPV4_LEN] = array(frame, ETHERNET_LEN)?;
    let body_start = ETHERNET_LEN + usize::from(header[0] & 0xf) * 4;
    let with_options = frame.get(ETHERNET_LEN..body_start).ok_or(Damaged)?;
    let is_intact = || verified || Sum::default().with_header(with_options).is_intact();
    if header[0] >> 4 != 4 || with_options.len() < IPV4_LEN || !is_intact() {
        return Err(Damaged);
    }
    let is_fragment = number(&header, 6)? & 0x3fff != 0;
    if is_fragment {
        return Err(Foreign);
    }
    Ok(IpPacket {
        source: array::<4>(&header, 12)?.into(),
        destination: array::<4>(&header, 16)?.into(),
        protocol: header[9],
        traffic_class: header[1],
        hop_limit: header[8],
        body: body_start..ETHERNET_LEN + usize::from(number(&header, 2)?),
    })
}

fn parse_ipv6(frame: &[u8]) -> Result<IpPacket, Rejection> {
    let header: [u8; IPV6_LEN] = array(frame, ETHERNET_LEN)?;
    if header[0] >> 4 != 6 {
        return Err(Damaged);
    }
    let body_start = ETHERNET_LEN + IPV6_LEN;
    Ok(IpPacket {
        source: array::<16>(&header, 8)?.into(),
        destination: array::<16>(&header, 24)?.into(),
        protocol: header[6],
        traffic_class: (number(&header, 0)? >> 4) as u8,
        hop_limit: header[7],
        body: body_start..body_start + usize::from(number(&header, 4)?),
    })
}

fn parse_udp(packet: &IpPacket, body: &[u8], verified: bool) -> Result<Parsed, Rejection> {
    let datagram = body.get(..number(body, 4)?.into()).ok_or(Damaged)?;
    let is_unchecked = number(datagram, 6)? == 0;
    let is_acceptable = if is_unchecked {
        packet.source.is_ipv4()
    } else {
        verified || packet.sum(datagram).is_intact()
    };
    if !is_acceptable {
        return Err(Damaged);
    }
    Ok(Parsed::Udp {
        path: Path {
            local: SocketAddr::new(packet.destination, number(datagram, 2)?),
            peer: SocketAddr::new(packet.source, number(datagram, 0)?),
        },
        ecn: Ecn::from_traffic_class(packet.traffic_class),
        payload: packet.body.start + UDP_LEN..packet.body.start + datagram.len(),
    })
}

fn parse_arp(message: &[u8]) -> Result<Parsed, Rejection> {
    if array(message, 0)? != ARP_PREAMBLE {
        return Err(Foreign);
    }
    let sender = Neighbour { mac: Mac(array(message, 8)?), ip: array::<4>(message, 14)?.into() };
    match number(message, 6)? {
        1 => Ok(Parsed::Question { asker: sender, target: array::<4>(message, 24)?.into() }),
        2 => Ok(Parsed::Answer(sender)),
        _ => Err(Foreign),
    }
}

fn parse_discovery(packet: &IpPacket, message: &[u8], sender: Mac) -> Result<Parsed, Rejection> {
    let [kind] = array(message, 0)?;
    // RFC 4861 7.1: a lower hop limit means that the message came from beyond the link.
    if !matches!(kind, SOLICITATION | ADVERTISEMENT) || packet.hop_limit != 255 {
        return Err(Foreign);
    }
    if !packet.sum(message).is_intact() {
        return Err(Damaged);
    }
    let target: IpAddr = array::<16>(message, 8)?.into();
    Ok(if kind == SOLICITATION {
        Parsed::Question { asker: Neighbour { ip: packet.source, mac: sender }, target }
    } else {
        Parsed::Answer(Neighbour { ip: target, mac: sender })
    })
}

fn array<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N], Rejection> {
    bytes.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or(Damaged)
}

fn number(bytes: &[u8], at: usize) -> Result<u16, Rejection> {
    array(bytes, at).map(u16::from_be_bytes)
}

/// The length of everything ahead of a UDP payload.
pub fn udp_headers_len(peer: IpAddr) -> usize {
    ETHERNET_LEN + UDP_LEN + if peer.is_ipv4() { IPV4_LEN } else { IPV6_LEN }
}

crate::keywords! {
    Checksums { Software = "software", Hardware = "hardware", Omitted = "omitted" }
}

/// Fills in the headers of a frame whose payload is already in place. For hardware, the checksum
/// field holds only the sum of the pseudo header. IPv6 allows no checksum to be omitted.
#[inline]
pub fn write_udp(frame: &mut [u8], from: Mac, to: Mac, path: Path, ecn: Ecn, sums: Checksums) {
    let source = Neighbour { ip: path.local.ip(), mac: from };
    let destination = Neighbour { ip: path.peer.ip(), mac: to };
    let datagram = write_ip(frame, source, destination, UDP, ecn);
    let len = datagram.len();
    datagram[0..2].copy_from_slice(&path.local.port().to_be_bytes());
    datagram[2..4].copy_from_slice(&path.peer.port().to_be_bytes());
    datagram[4..6].copy_from_slice(&(len as u16).to_be_bytes());
    datagram[6..8].fill(0);
    let sum = Sum::pseudo_header(source.ip, destination.ip, UDP, len);
    let checksum = match sums {
        Checksums::Omitted if source.ip.is_ipv4() => return,
        Checksums::Hardware => sum.folded(),
        _ => sum.with(datagram).checksum(),
    };
    // Zero would mean "no checksum" (RFC 768).
    datagram[6..8].copy_from_slice(&if checksum == [0, 0] { [0xff, 0xff] } else { checksum });
}

/// Asks who has `target`.
pub fn question(own: Neighbour, target: IpAddr) -> Vec<u8> {
    match target {
        IpAddr::V4(_) => arp(1, own, Neighbour { ip: target, mac: Mac::BROADCAST }),
        IpAddr::V6(target) => {
            let [.., a, b, c] = target.octets();
            let group = Neighbour {
                ip: [0xff, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xff, a, b, c].into(),
                mac: Mac([0x33, 0x33, 0xff, a, b, c]),
            };
            discovery([SOLICITATION, 0, 0, 0, 0], target, 1, own, group)
        }
    }
}

pub fn answer(own: Neighbour, asker: Neighbour) -> Vec<u8> {
    const SOLICITED_AND_OVERRIDING: u8 = 0x60;
    match own.ip {
        IpAddr::V4(_) => arp(2, own, asker),
        IpAddr::V6(target) => {
            discovery([ADVERTISEMENT, 0, 0, 0, SOLICITED_AND_OVERRIDING], target, 2, own, asker)
        }
    }
}

fn arp(operation: u8, from: Neighbour, to: Neighbour) -> Vec<u8> {
    let ethernet = [&to.mac.0[..], &from.mac.0, &ARP].concat();
    let (source, target) = (ipv4(from.ip).octets(), ipv4(to.ip).octets());
    [&ethernet[..], &ARP_PREAMBLE, &[0, operation], &from.mac.0, &source, &to.mac.0, &target]
        .concat()
}

fn discovery(
    start: [u8; 5],
    target: Ipv6Addr,
    option: u8,
    from: Neighbour,
    to: Neighbour,
) -> Vec<u8> {
    let headers = [0; ETHERNET_LEN + IPV6_LEN];
    let mut frame =
        [&headers[..], &start, &[0; 3], &target.octets(), &[option, 1], &from.mac.0].concat();
    let message = write_ip(&mut frame, from, to, ICMPV6, Ecn::NotEct);
    let sum = Sum::pseudo_header(from.ip, to.ip, ICMPV6, message.len()).with(message);
    message[2..4].copy_from_slice(&sum.checksum());
    frame
}

/// Writes the Ethernet and IP headers, and returns the rest of the frame.
fn write_ip(frame: &mut [u8], from: Neighbour, to: Neighbour, protocol: u8, ecn: Ecn) -> &mut [u8] {
    let (ethernet, packet) = frame.split_at_mut(ETHERNET_LEN);
    ethernet[0..6].copy_from_slice(&to.mac.0);
    ethernet[6..12].copy_from_slice(&from.mac.0);
    if let (IpAddr::V6(source), IpAddr::V6(destination)) = (from.ip, to.ip) {
        ethernet[12..].copy_from_slice(&IPV6);
        let (header, body) = packet.split_at_mut(IPV6_LEN);
        let [high, low] = (body.len() as u16).to_be_bytes();
        header[..8].copy_from_slice(&[0x60, (ecn as u8) << 4, 0, 0, high, low, protocol, 255]);
        header[8..24].copy_from_slice(&source.octets());
        header[24..].copy_from_slice(&destination.octets());
        return body;
    }
    const DONT_FRAGMENT: u8 = 0x40;
    ethernet[12..].copy_from_slice(&IPV4);
    let [high, low] = (packet.len() as u16).to_be_bytes();
    let (header, body) = packet.split_at_mut(IPV4_LEN);
    // It is summed before it is stored, since reading back single bytes as words stalls the CPU.
    let mut words = [
        [0x45, ecn as u8, high, low],
        [0, 0, DONT_FRAGMENT, 0],
        [64, protocol, 0, 0],
        ipv4(from.ip).octets(),
        ipv4(to.ip).octets(),
    ];
    [words[2][2], words[2][3]] = Sum::default().with_header(words.as_flattened()).checksum();
    header.copy_from_slice(words.as_flattened());
    body
}

fn ipv4(address: IpAddr) -> Ipv4Addr {
    match address {
        IpAddr::V4(address) => address,
        IpAddr::V6(_) => Ipv4Addr::UNSPECIFIED,
    }
}

#[cfg(test)]
#[path = "frame_tests.rs"]
mod tests;
