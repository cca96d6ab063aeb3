//! For libraries that know only single connections: which of them has work, and whose a datagram
//! is. With these, a turn of the loop costs the same however many connections are idle.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Instant;

use slotmap::SecondaryMap;

use crate::{ConnectionKey, Path, Transmit};

/// A bound on what strangers can make a server hold.
const MAX_REPLIES: usize = 256;

/// A connection is stirred, then served, then sends in its turn, and then settles until its alarm.
#[derive(Default)]
pub struct Agenda {
    places: SecondaryMap<ConnectionKey, Place>,
    stirred: VecDeque<ConnectionKey>,
    senders: VecDeque<ConnectionKey>,
    alarms: BTreeSet<(Instant, ConnectionKey)>,
    replies: VecDeque<(Path, Vec<u8>)>,
}

#[derive(Default)]
struct Place {
    is_stirred: bool,
    is_sending: bool,
    alarm: Option<Instant>,
}

impl Agenda {
    /// Something has happened to it, or it is new.
    pub fn stir(&mut self, key: ConnectionKey) {
        if let Some(place) = self.places.entry(key).map(|entry| entry.or_default())
            && !std::mem::replace(&mut place.is_stirred, true)
        {
            self.stirred.push_back(key);
        }
    }

    /// Begins a turn, and stirs those whose alarm has come.
    pub fn ring(&mut self, now: Instant) {
        while let Some(&(_, key)) = self.alarms.first().filter(|(due, _)| *due <= now) {
            self.alarms.pop_first();
            self.places[key].alarm = None;
            self.stir(key);
        }
        // Whoever used up the last burst goes last in this one, so that nobody starves.
        self.senders.rotate_left(self.senders.len().min(1));
    }

    /// The next one to serve. It joins the senders.
    pub fn next_stirred(&mut self) -> Option<ConnectionKey> {
        loop {
            let key = self.stirred.pop_front()?;
            let Some(place) = self.places.get_mut(key) else { continue };
            place.is_stirred = false;
            if !std::mem::replace(&mut place.is_sending, true) {
                self.senders.push_back(key);
            }
            return Some(key);
        }
    }

    /// The same one, until it settles or is removed.
    pub fn sender(&mut self) -> Option<ConnectionKey> {
        while !self.places.contains_key(*self.senders.front()?) {
            self.senders.pop_front();
        }
        self.senders.front().copied()
    }

    /// The sender has nothing more to send, and has its next timer then.
    pub fn settle(&mut self, timer: Option<Instant>) {
        let Some(key) = self.sender() else { return };
        self.senders.pop_front();
        let place = &mut self.places[key];
        place.is_sending = false;
        // A timer moves on with every packet. An alarm that rings too early costs less than that.
        if let Some(due) = timer
            && place.alarm.is_none_or(|alarm| due < alarm)
        {
            if let Some(later) = place.alarm.replace(due) {
                self.alarms.remove(&(later, key));
            }
            self.alarms.insert((due, key));
        }
    }

    pub fn remove(&mut self, key: ConnectionKey) {
        if let Some(alarm) = self.places.remove(key).and_then(|place| place.alarm) {
            self.alarms.remove(&(alarm, key));
        }
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        let is_idle = self.stirred.is_empty() && self.senders.is_empty();
        if is_idle { self.alarms.first().map(|&(due, _)| due) } else { Some(now) }
    }

    /// Queues a datagram that belongs to no connection, such as a Retry.
    pub fn reply(&mut self, path: Path, datagram: Vec<u8>) {
        if self.replies.len() < MAX_REPLIES {
            self.replies.push_back((path, datagram));
        }
    }

    pub fn next_reply(&mut self, buffer: &mut [u8]) -> Option<Transmit> {
        let (path, datagram) = self.replies.pop_front()?;
        buffer.get_mut(..datagram.len())?.copy_from_slice(&datagram);
        Some(Transmit::single(path, datagram.len()))
    }
}

/// Connection IDs.
#[derive(Default)]
pub struct Routes {
    keys: HashMap<Box<[u8]>, Option<ConnectionKey>>,
    ids: SecondaryMap<ConnectionKey, Vec<Box<[u8]>>>,
    /// The ID that was found last. A burst mostly has one, and strangers' IDs need a slow hash.
    last: (Vec<u8>, Option<ConnectionKey>),
}

impl Routes {
    pub fn add(&mut self, key: ConnectionKey, id: &[u8]) {
        if let Some(ids) = self.ids.entry(key) {
            ids.or_default().push(id.into());
            self.keys.insert(id.into(), Some(key));
            self.last.1 = None;
        }
    }

    pub fn retire(&mut self, id: &[u8]) {
        self.last.1 = None;
        if let Some(key) = self.keys.get_mut(id) {
            *key = None;
        }
    }

    /// `Some(None)` for a retired ID.
    pub fn find(&mut self, id: &[u8]) -> Option<Option<ConnectionKey>> {
        if self.last.1.is_none() || self.last.0 != id {
            self.last.1 = *self.keys.get(id)?;
            id.clone_into(&mut self.last.0);
        }
        Some(self.last.1)
    }

    pub fn remove(&mut self, key: ConnectionKey) {
        self.last.1 = None;
        for id in self.ids.remove(key).into_iter().flatten() {
            self.keys.remove(&id);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn keys<const N: usize>() -> [ConnectionKey; N] {
        let mut all = slotmap::SlotMap::with_key();
        [(); N].map(|()| all.insert(()))
    }

    fn served(agenda: &mut Agenda, now: Instant) -> Vec<ConnectionKey> {
        agenda.ring(now);
        std::iter::from_fn(|| agenda.next_stirred()).collect()
    }

    #[test]
    fn only_those_with_work_are_visited_and_none_keeps_the_link() {
        let (mut agenda, [a, b, c], now) = (Agenda::default(), keys(), Instant::now());
        [a, b, a, c].into_iter().for_each(|key| agenda.stir(key));
        agenda.remove(c);
        assert_eq!((served(&mut agenda, now), agenda.sender()), (vec![a, b], Some(a)));
        assert_eq!((served(&mut agenda, now), agenda.sender()), (vec![], Some(b)));
        agenda.settle(None);
        agenda.remove(a);
        assert_eq!((agenda.sender(), agenda.deadline(now)), (None, None));
    }

    #[test]
    fn an_alarm_is_never_late_and_goes_with_its_connection() {
        let (mut agenda, [key], now) = (Agenda::default(), keys(), Instant::now());
        let after = |seconds| now + Duration::from_secs(seconds);
        for (timer, alarm) in [(5, 5), (9, 5), (2, 2)] {
            agenda.stir(key);
            served(&mut agenda, now);
            agenda.settle(Some(after(timer)));
            assert_eq!(agenda.deadline(now), Some(after(alarm)));
        }
        assert_eq!(
            [served(&mut agenda, after(1)), served(&mut agenda, after(2))],
            [vec![], vec![key]]
        );
        agenda.settle(Some(after(9)));
        agenda.remove(key);
        assert_eq!(agenda.deadline(now), None);
    }

    #[test]
    fn a_retired_id_is_told_from_an_unknown_one_while_its_connection_lasts() {
        let (mut routes, [key]) = (Routes::default(), keys());
        routes.add(key, b"old");
        routes.add(key, b"new");
        assert_eq!(routes.find(b"old"), Some(Some(key)));
        routes.retire(b"old");
        assert_eq!(
            [b"old", b"new", b"odd"].map(|id| routes.find(id)),
            [Some(None), Some(Some(key)), None]
        );
        routes.remove(key);
        assert!(routes.keys.is_empty() && routes.find(b"new").is_none());
    }
}
