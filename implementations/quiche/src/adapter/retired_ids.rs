//! The client's connection IDs that the server has retired.
//!
//! quiche leaves routing to the application, and closes the connection with `InvalidState` if it
//! is handed a late packet for such an ID. A list of the live IDs would drop stateless resets too.

use std::collections::BTreeSet;

use super::connection::ID_LEN;

#[derive(Default)]
pub struct RetiredIds(BTreeSet<Vec<u8>>);

impl RetiredIds {
    pub fn add(&mut self, id: &[u8]) {
        self.0.insert(id.to_vec());
    }

    pub fn is_addressed_by(&self, datagram: &[u8]) -> bool {
        let after_prefix = match datagram {
            [0x80..=0xff, _, _, _, _, _, rest @ ..] | [0..0x80, rest @ ..] => rest,
            _ => return false,
        };
        after_prefix.get(..ID_LEN).is_some_and(|id| self.0.contains(id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_retired_id_in_either_form_of_header() {
        let mut retired = RetiredIds::default();
        retired.add(&[7; ID_LEN]);
        for prefix in [&[0x40][..], &[0xe0, 0, 0, 0, 1, ID_LEN as u8]] {
            assert!(retired.is_addressed_by(&[prefix, &[7; ID_LEN], b"payload"].concat()));
            assert!(!retired.is_addressed_by(&[prefix, &[8; ID_LEN], b"payload"].concat()));
            assert!(!retired.is_addressed_by(&[prefix, &[7; ID_LEN - 1]].concat()));
        }
        assert!(!retired.is_addressed_by(&[]));
    }
}
