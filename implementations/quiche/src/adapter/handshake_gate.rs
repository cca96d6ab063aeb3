//! Decides, without keeping state, what becomes of a datagram that belongs to no connection.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;

use quiche::{ConnectionId, Header, Type};

use super::connection;

pub enum Admission {
    Ignore,
    /// A Version Negotiation or Retry packet.
    Reply(Vec<u8>),
    /// `original_id` is what the client first chose, if it has been through a Retry.
    Accept {
        id: ConnectionId<'static>,
        original_id: Option<ConnectionId<'static>>,
    },
}

pub struct HandshakeGate {
    /// The key for Retry tokens, if addresses are to be validated.
    retry_key: Option<RandomState>,
}

impl HandshakeGate {
    pub fn new(demands_retry: bool) -> Self {
        Self { retry_key: demands_retry.then(RandomState::new) }
    }

    pub fn admit(&self, header: &Header, datagram_len: usize, peer: IpAddr) -> Admission {
        let is_answerable = !matches!(header.ty, Type::Short | Type::VersionNegotiation);
        if !is_answerable || datagram_len < quiche::MIN_CLIENT_INITIAL_LEN {
            return Admission::Ignore;
        }
        if !quiche::version_is_supported(header.version) {
            return reply(|out| quiche::negotiate_version(&header.scid, &header.dcid, out));
        }
        if header.ty != Type::Initial {
            return Admission::Ignore;
        }
        let id = connection::random_id();
        let Some(key) = &self.retry_key else { return Admission::Accept { id, original_id: None } };

        let seal =
            |original: &[u8], next: &[u8]| key.hash_one((original, next, peer)).to_be_bytes();
        if let Some((tag, original)) = header.token.as_deref().and_then(<[u8]>::split_first_chunk)
            && *tag == seal(original, &header.dcid)
        {
            let id = header.dcid.to_vec().into();
            return Admission::Accept { id, original_id: Some(original.to_vec().into()) };
        }
        let token = [&seal(&header.dcid, &id)[..], &header.dcid].concat();
        reply(|out| quiche::retry(&header.scid, &header.dcid, &id, &token, header.version, out))
    }
}

fn reply(write: impl FnOnce(&mut [u8]) -> quiche::Result<usize>) -> Admission {
    let mut packet = [0; quiche::MIN_CLIENT_INITIAL_LEN];
    write(&mut packet).map_or(Admission::Ignore, |len| Admission::Reply(packet[..len].to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PEER: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);

    fn initial(version: u32, id: &[u8], token: &[u8]) -> Header<'static> {
        let version = version.to_be_bytes();
        let mut packet =
            [&[0xc0][..], &version, &[id.len() as u8], id, &[0, token.len() as u8], token].concat();
        Header::from_slice(&mut packet, 0).unwrap()
    }

    #[test]
    fn only_a_full_sized_datagram_earns_version_negotiation() {
        let (gate, probe) = (HandshakeGate::new(false), initial(0x5741_4954, &[], &[]));
        assert!(matches!(gate.admit(&probe, 1207, PEER), Admission::Reply(p) if p[1..5] == [0; 4]));
        assert!(matches!(gate.admit(&probe, 1199, PEER), Admission::Ignore));
    }

    #[test]
    fn a_retry_token_admits_only_the_address_that_got_it() {
        let gate = HandshakeGate::new(true);
        let Admission::Reply(mut retry) = gate.admit(&initial(1, &[7; 8], &[]), 1200, PEER) else {
            panic!()
        };
        let retry = Header::from_slice(&mut retry, 0).unwrap();
        let second = initial(1, &retry.scid, &retry.token.unwrap());
        let admission = gate.admit(&second, 1200, PEER);
        assert!(
            matches!(admission, Admission::Accept { original_id: Some(id), .. } if *id == [7; 8])
        );
        assert!(matches!(gate.admit(&second, 1200, [127, 0, 0, 2].into()), Admission::Reply(_)));
    }
}
