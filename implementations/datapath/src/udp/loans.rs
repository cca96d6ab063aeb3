//! With `MSG_ZEROCOPY` the kernel goes on reading an arena after the call. This keeps track of
//! which arenas it has given back.

use std::collections::HashMap;

use super::control::Completion;

pub(super) struct Loans {
    /// For each arena, its messages that the kernel has yet to complete.
    open: Vec<u32>,
    /// The kernel numbers each socket's messages from 0. A port stands for its socket.
    next_numbers: HashMap<u16, u32>,
    arenas_by_message: HashMap<(u16, u32), usize>,
    pub completed: u64,
    /// Those of the completed messages that the kernel copied after all.
    pub copied: u64,
}

impl Loans {
    pub fn new(arenas: usize) -> Self {
        let (next_numbers, arenas_by_message) = Default::default();
        Self { open: vec![0; arenas], next_numbers, arenas_by_message, completed: 0, copied: 0 }
    }

    pub fn lend(&mut self, arena: usize, port: u16, messages: usize) {
        let number = self.next_numbers.entry(port).or_default();
        for _ in 0..messages {
            self.arenas_by_message.insert((port, *number), arena);
            self.open[arena] += 1;
            *number = number.wrapping_add(1);
        }
    }

    pub fn complete(&mut self, port: u16, Completion { first, last, was_copied }: Completion) {
        for number in (0..=last.wrapping_sub(first)).map(|offset| first.wrapping_add(offset)) {
            if let Some(arena) = self.arenas_by_message.remove(&(port, number)) {
                self.open[arena] -= 1;
                self.completed += 1;
                self.copied += u64::from(was_copied);
            }
        }
    }

    /// The first, because it is the likeliest to be in the CPU's cache.
    pub fn free_arena(&self) -> Option<usize> {
        self.open.iter().position(|&messages| messages == 0)
    }

    pub fn are_open(&self) -> bool {
        !self.arenas_by_message.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arena_is_free_once_all_its_messages_are_complete_in_whatever_order() {
        let done = |first, last| Completion { first, last, was_copied: first == 0 };
        let mut loans = Loans::new(2);
        loans.lend(0, 443, 2);
        loans.lend(1, 443, 1);
        loans.lend(1, 4433, 1);
        loans.complete(443, done(1, 2));
        assert_eq!(loans.free_arena(), None);
        loans.complete(4433, done(0, 0));
        assert_eq!(loans.free_arena(), Some(1));
        loans.complete(443, done(0, 0));
        assert_eq!((loans.free_arena(), loans.are_open()), (Some(0), false));
        assert_eq!((loans.completed, loans.copied), (4, 2));
    }
}
