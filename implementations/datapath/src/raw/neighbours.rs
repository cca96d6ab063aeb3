//! The neighbour table, and the frames that wait for an entry in it. No I/O.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use super::addresses::{Addresses, Mac};
use super::frame::{self, Neighbour};
use crate::Path;

const ASK_AGAIN_AFTER: Duration = Duration::from_millis(200);
const GIVE_UP_AFTER: Duration = Duration::from_secs(5);
/// Bounds on what strangers can make us remember.
const MAX_ENTRIES: usize = 1024;
const MAX_HELD_FRAMES: usize = 64;

pub(super) struct Neighbours {
    mac: Mac,
    addresses: Addresses,
    known: BTreeMap<IpAddr, Mac>,
    /// Most datagrams go the same way as the one before.
    last: Option<Route>,
    held: VecDeque<Held>,
    asked_at: BTreeMap<IpAddr, Instant>,
    /// Frames that are ready to be sent.
    pub outbox: VecDeque<Vec<u8>>,
}

pub(super) struct Route {
    pub path: Path,
    pub next_hop: Option<IpAddr>,
    /// The next hop's, once it is known.
    pub mac: Option<Mac>,
}

struct Held {
    next_hop: IpAddr,
    frame: Vec<u8>,
    since: Instant,
}

impl Neighbours {
    pub fn new(mac: Mac, addresses: Addresses) -> Self {
        let known =
            addresses.gateways().filter_map(|ip| Some((ip, addresses.gateway_mac?))).collect();
        Self {
            mac,
            addresses,
            known,
            last: None,
            held: VecDeque::new(),
            asked_at: BTreeMap::new(),
            outbox: VecDeque::new(),
        }
    }

    #[inline]
    pub fn route(&mut self, path: &Path) -> &Route {
        if self.last.as_ref().is_none_or(|last| last.path != *path) {
            let next_hop = self.addresses.next_hop(path.peer.ip());
            let mac = next_hop.and_then(|hop| self.lookup(hop));
            self.last = Some(Route { path: *path, next_hop, mac });
        }
        self.last.as_ref().expect("it has just been found")
    }

    fn lookup(&self, next_hop: IpAddr) -> Option<Mac> {
        self.known.get(&next_hop).copied()
    }

    /// Keeps a frame until its next hop is known. Returns whether an older one had to go.
    pub fn hold(&mut self, next_hop: IpAddr, frame: Vec<u8>, now: Instant) -> bool {
        self.held.push_back(Held { next_hop, frame, since: now });
        self.held.len() > MAX_HELD_FRAMES && self.held.pop_front().is_some()
    }

    pub fn is_waiting(&self) -> bool {
        !self.held.is_empty()
    }

    /// Asks for the neighbours that frames wait for. Returns how many frames it gave up on.
    pub fn ask(&mut self, now: Instant) -> usize {
        let count = self.held.len();
        self.held.retain(|held| now - held.since < GIVE_UP_AFTER);
        self.asked_at.retain(|_, at| now - *at < ASK_AGAIN_AFTER);
        for &Held { next_hop, .. } in &self.held {
            if let Entry::Vacant(unasked) = self.asked_at.entry(next_hop)
                && let Some(ip) = self.addresses.own(next_hop)
            {
                unasked.insert(now);
                self.outbox.push_back(frame::question(Neighbour { ip, mac: self.mac }, next_hop));
            }
        }
        count - self.held.len()
    }

    pub fn on_question(&mut self, asker: Neighbour, target: IpAddr) {
        if self.addresses.is_own(target) && self.outbox.len() < MAX_HELD_FRAMES {
            self.outbox.push_back(frame::answer(Neighbour { ip: target, mac: self.mac }, asker));
            self.learn(asker);
        }
    }

    pub fn learn(&mut self, Neighbour { ip, mac }: Neighbour) {
        let is_awaited = self.held.iter().any(|held| held.next_hop == ip);
        if self.known.len() < MAX_ENTRIES || is_awaited || self.known.contains_key(&ip) {
            self.known.insert(ip, mac);
            self.last = None;
        }
        self.held.retain_mut(|held| {
            if held.next_hop == ip {
                held.frame[..6].copy_from_slice(&mac.0);
                self.outbox.push_back(std::mem::take(&mut held.frame));
            }
            held.next_hop != ip
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOP: Neighbour =
        Neighbour { ip: IpAddr::V4(std::net::Ipv4Addr::new(192, 0, 2, 9)), mac: Mac([2; 6]) };

    fn table() -> Neighbours {
        let addresses = Addresses { ipv4: "192.0.2.1/24".parse().ok(), ..Addresses::default() };
        Neighbours::new(Mac([4; 6]), addresses)
    }

    #[test]
    fn held_frames_leave_in_order_once_the_answer_comes() {
        let (mut table, now) = (table(), Instant::now());
        table.hold(HOP.ip, vec![1; 7], now);
        table.hold(HOP.ip, vec![3; 7], now);
        table.ask(now);
        assert_eq!(table.outbox.drain(..).count(), 1, "one question for both frames");
        table.learn(HOP);
        assert_eq!(table.outbox, [[2, 2, 2, 2, 2, 2, 1], [2, 2, 2, 2, 2, 2, 3]]);
        assert_eq!(table.lookup(HOP.ip), Some(HOP.mac));
    }

    #[test]
    fn a_route_follows_its_peer_and_what_is_learnt() {
        let mut table = table();
        let to = |peer: IpAddr| Path { local: ([192, 0, 2, 1], 1).into(), peer: (peer, 2).into() };
        assert_eq!(table.route(&to(HOP.ip)).mac, None);
        for mac in [HOP.mac, Mac([6; 6])] {
            table.learn(Neighbour { mac, ..HOP });
            assert_eq!(table.route(&to(HOP.ip)).mac, Some(mac));
        }
        let beyond = table.route(&to([198, 51, 100, 1].into()));
        assert_eq!((beyond.next_hop, beyond.mac), (None, None));
    }

    #[test]
    fn an_unanswered_question_is_asked_again_until_the_frame_is_given_up() {
        let (mut table, now) = (table(), Instant::now());
        table.hold(HOP.ip, vec![0; 7], now);
        let times = [now, now + ASK_AGAIN_AFTER / 2, now + ASK_AGAIN_AFTER, now + GIVE_UP_AFTER];
        assert_eq!(times.map(|time| table.ask(time)), [0, 0, 0, 1]);
        assert_eq!((table.outbox.len(), table.is_waiting()), (2, false));
    }

    #[test]
    fn only_questions_for_our_address_are_answered() {
        let mut table = table();
        table.on_question(HOP, "192.0.2.7".parse().unwrap());
        assert!(table.outbox.is_empty());
        table.on_question(HOP, "192.0.2.1".parse().unwrap());
        assert_eq!(table.outbox.len(), 1);
    }
}
