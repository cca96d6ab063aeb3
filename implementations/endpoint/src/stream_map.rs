//! Values by the ID of their stream.

use std::collections::HashMap;
use std::hash::BuildHasher;

/// Most connections have one stream at a time. Its value lies in place, since with many connections
/// each further step through memory misses the cache.
pub struct StreamMap<T, H> {
    first: Option<(u64, T)>,
    others: HashMap<u64, T, H>,
}

impl<T, H: Default> Default for StreamMap<T, H> {
    fn default() -> Self {
        Self { first: None, others: HashMap::default() }
    }
}

impl<T, H: BuildHasher> StreamMap<T, H> {
    pub fn get_mut(&mut self, id: u64) -> Option<&mut T> {
        match &mut self.first {
            Some((first, value)) if *first == id => Some(value),
            _ => self.others.get_mut(&id),
        }
    }

    pub fn get_or_insert_with(&mut self, id: u64, make: impl FnOnce() -> T) -> &mut T {
        match &self.first {
            Some((first, _)) if *first != id => self.others.entry(id).or_insert_with(make),
            None if self.others.contains_key(&id) => self.others.entry(id).or_insert_with(make),
            _ => &mut self.first.get_or_insert_with(|| (id, make())).1,
        }
    }

    pub fn remove(&mut self, id: u64) {
        if self.first.take_if(|(first, _)| *first == id).is_none() {
            self.others.remove(&id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_keeps_its_value_while_others_come_and_go() {
        let mut map = StreamMap::<_, std::hash::RandomState>::default();
        assert_eq!([0, 4, 0].map(|id| *map.get_or_insert_with(id, || id + 1)), [1, 5, 1]);
        map.remove(0);
        assert_eq!([4, 8].map(|id| *map.get_or_insert_with(id, || 9)), [5, 9]);
        map.remove(4);
        assert_eq!([0, 4, 8].map(|id| map.get_mut(id).copied()), [None, None, Some(9)]);
    }
}
