//! Frames as a packet socket gives them, behind a virtio header. No I/O.
//!
//! With segmentation offload one frame is a batch of packets: one set of headers, and a payload
//! that is to be cut at a fixed length. Any run of its packets is such a batch again.

use std::ops::Range;

pub const VIRTIO_LEN: usize = 10;
const IP: usize = VIRTIO_LEN + 14;
const TCP: u8 = 6;
const UDP: u8 = 17;
const CONGESTION_EXPERIENCED: u8 = 3;
const TCP_FIN_AND_PSH: u8 = 0x09;
const TCP_CWR: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    Ipv4,
    Ipv6,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    family: Family,
    /// UDP, TCP, or 0 for a frame that is passed on without a look at its payload.
    protocol: u8,
    transport: u8,
    headers_len: u8,
    segment_len: u32,
    payload_len: u32,
}

impl Layout {
    /// `frame` has its virtio header at least.
    pub fn of(frame: &[u8]) -> Self {
        let (family, protocol, transport) = match frame.get(IP - 2..) {
            Some([0x08, 0x00, first, _, _, _, _, _, _, _, _, protocol, ..]) if first & 0xf >= 5 => {
                (Family::Ipv4, *protocol, IP + usize::from(first & 0xf) * 4)
            }
            Some([0x86, 0xdd, _, _, _, _, _, _, next, ..]) => (Family::Ipv6, *next, IP + 40),
            _ => (Family::Other, 0, VIRTIO_LEN),
        };
        let transport_len = match protocol {
            UDP => 8,
            TCP => frame.get(transport + 12).map_or(20, |byte| usize::from(byte >> 4).max(5) * 4),
            _ => 0,
        };
        let (family, protocol, headers_len) = match transport + transport_len {
            len if len > frame.len() => (Family::Other, 0, VIRTIO_LEN),
            len => (family, if transport_len > 0 { protocol } else { 0 }, len),
        };
        let payload_len = (frame.len() - headers_len) as u32;
        let gso_size = u16::from_ne_bytes([frame[4], frame[5]]);
        let is_batch = frame[1] != 0 && gso_size > 0 && protocol != 0;
        let segment_len = if is_batch { gso_size.into() } else { payload_len.max(1) };
        let (transport, headers_len) = (transport as u8, headers_len as u8);
        Self { family, protocol, transport, headers_len, segment_len, payload_len }
    }

    pub fn headers_len(&self) -> usize {
        self.headers_len.into()
    }

    pub fn packets(&self) -> usize {
        self.payload_len.div_ceil(self.segment_len).max(1) as usize
    }

    /// Where in the payload those packets lie.
    pub fn payload_of(&self, packets: Range<usize>) -> Range<usize> {
        let start_of = |packet| (self.payload_len as usize).min(packet * self.segment_len as usize);
        start_of(packets.start)..start_of(packets.end)
    }

    /// What a packet with so much payload takes of the link: its Ethernet frame, as `tc` counts it.
    pub fn wire_len(&self, payload_len: usize) -> usize {
        self.headers_len() - VIRTIO_LEN + payload_len
    }

    pub fn takes_mark(&self, frame: &[u8]) -> bool {
        self.ecn_shift().is_some_and(|shift| frame[IP + 1] >> shift & 3 != 0)
    }

    fn ecn_shift(&self) -> Option<u8> {
        match self.family {
            Family::Ipv4 => Some(0),
            Family::Ipv6 => Some(4),
            Family::Other => None,
        }
    }

    /// `frame` has the whole batch's headers and the payload of `packets`. This makes them agree.
    pub fn fit_headers(&self, frame: &mut [u8], packets: Range<usize>, is_marked: bool) {
        let is_part = packets.len() < self.packets();
        if is_part {
            self.fit_to_part(frame, packets);
        }
        if let Some(shift) = self.ecn_shift().filter(|_| is_marked) {
            frame[IP + 1] |= CONGESTION_EXPERIENCED << shift;
        }
        if self.family == Family::Ipv4 && (is_part || is_marked) {
            put(frame, IP + 10, 0);
            put(frame, IP + 10, !sum(&frame[IP..self.transport.into()], 0));
        }
        // The kernel allocates this much in one piece, and the rest in pages.
        frame[2..4].copy_from_slice(&(self.wire_len(0) as u16).to_ne_bytes());
    }

    fn fit_to_part(&self, frame: &mut [u8], packets: Range<usize>) {
        let transport = usize::from(self.transport);
        let transport_len = frame.len() - transport;
        let addresses = if self.family == Family::Ipv4 {
            let id = u16::from_be_bytes([frame[IP + 4], frame[IP + 5]]);
            put(frame, IP + 2, (frame.len() - IP) as u16);
            put(frame, IP + 4, id.wrapping_add(packets.start as u16));
            IP + 12..IP + 20
        } else {
            put(frame, IP + 4, transport_len as u16);
            IP + 8..IP + 40
        };
        // In a batch the checksum is unfinished, and holds only the sum of the pseudo header.
        let unfinished = sum(&frame[addresses], u32::from(self.protocol) + transport_len as u32);
        if self.protocol == UDP {
            put(frame, transport + 4, transport_len as u16);
            put(frame, transport + 6, unfinished);
        } else {
            let number = frame[transport + 4..].first_chunk_mut().expect("the header is whole");
            let skipped = self.payload_of(packets.clone()).start as u32;
            *number = u32::from_be_bytes(*number).wrapping_add(skipped).to_be_bytes();
            frame[transport + 13] &= if packets.start > 0 { !TCP_CWR } else { !0 };
            frame[transport + 13] &=
                if packets.end < self.packets() { !TCP_FIN_AND_PSH } else { !0 };
            put(frame, transport + 16, unfinished);
        }
        if packets.len() == 1 {
            (frame[1], frame[4], frame[5]) = (0, 0, 0);
        }
    }
}

fn put(frame: &mut [u8], at: usize, value: u16) {
    frame[at..at + 2].copy_from_slice(&value.to_be_bytes());
}

/// The Internet checksum's sum, of an even number of bytes.
fn sum(bytes: &[u8], start: u32) -> u16 {
    let words = bytes.as_chunks().0.iter().map(|word| u32::from(u16::from_be_bytes(*word)));
    let fold = |total: u32| (total & 0xffff) + (total >> 16);
    fold(fold(start + words.sum::<u32>())) as u16
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// A frame as the kernel makes it, from packet number `first` of a stream of counting bytes.
    pub fn batch(is_ipv6: bool, protocol: u8, first: usize, len: usize, tcp_flags: u8) -> Vec<u8> {
        const SEGMENT: u16 = 1000;
        let number = |n: usize| (n as u16).to_be_bytes();
        let mut transport = vec![0; if protocol == UDP { 8 } else { 32 }];
        let (total, headers) = (transport.len() + len, transport.len());
        let (addresses, mut ip) = if is_ipv6 {
            (vec![0xfd; 32], [&[0x60, 0x20, 0, 0][..], &number(total), &[protocol, 64]].concat())
        } else {
            let id = number(0xfffe + first);
            let rest = [0x40, 0, 64, protocol, 0, 0];
            (vec![0xc1; 8], [&[0x45, 2][..], &number(20 + total), &id, &rest].concat())
        };
        ip.extend(&addresses);
        if !is_ipv6 {
            let checksum = !sum(&ip, 0);
            put(&mut ip, 10, checksum);
        }
        let pseudo = sum(&[&addresses[..], &[0, protocol], &number(total)].concat(), 0);
        if protocol == UDP {
            put(&mut transport, 4, total as u16);
            put(&mut transport, 6, pseudo);
        } else {
            let sequence = (u32::MAX - 1500).wrapping_add(first as u32 * u32::from(SEGMENT));
            transport[4..8].copy_from_slice(&sequence.to_be_bytes());
            (transport[12], transport[13]) = (0x80, tcp_flags);
            put(&mut transport, 16, pseudo);
        }
        let (kind, size) = if len > SEGMENT.into() { (5, SEGMENT) } else { (0, 0) };
        let headers = ((14 + ip.len() + headers) as u16).to_ne_bytes();
        let virtio = [&[1, kind][..], &headers, &size.to_ne_bytes(), &[0; 4]].concat();
        let kind: &[u8] = if is_ipv6 { &[0x86, 0xdd] } else { &[0x08, 0x00] };
        let payload = (first * usize::from(SEGMENT)..).take(len).map(|n| (n % 251) as u8);
        [&virtio, &[2; 12][..], kind, &ip, &transport, &payload.collect::<Vec<_>>()].concat()
    }

    pub fn udp(first: usize, len: usize) -> Vec<u8> {
        batch(false, UDP, first, len, 0)
    }

    fn part(whole: &[u8], packets: Range<usize>, is_marked: bool) -> Vec<u8> {
        let layout = Layout::of(whole);
        let (headers, payload) = whole.split_at(layout.headers_len());
        let mut frame = [headers, &payload[layout.payload_of(packets.clone())]].concat();
        layout.fit_headers(&mut frame, packets, is_marked);
        frame
    }

    #[test]
    fn the_sum_is_that_of_rfc_1071() {
        assert_eq!(sum(&[0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7], 0), 0xddf2);
    }

    #[test]
    fn every_run_of_a_batch_is_what_its_sender_would_have_made_of_those_packets() {
        for (is_ipv6, protocol) in [(false, UDP), (true, UDP), (false, TCP), (true, TCP)] {
            let whole = batch(is_ipv6, protocol, 0, 4300, 0x99);
            assert_eq!(Layout::of(&whole).packets(), 5);
            for (first, end) in
                (0..5).flat_map(|first| (first + 1..=5).map(move |end| (first, end)))
            {
                let flags = 0x10 | (0x80 * u8::from(first == 0)) | (0x09 * u8::from(end == 5));
                let len = 4300.min(1000 * end) - 1000 * first;
                let expected = batch(is_ipv6, protocol, first, len, flags);
                assert!(part(&whole, first..end, false) == expected, "{first}..{end}");
            }
        }
    }

    #[test]
    fn a_mark_changes_the_two_bits_and_keeps_the_header_valid() {
        let [v4, v6] = [false, true].map(|is_ipv6| batch(is_ipv6, UDP, 0, 500, 0));
        assert!([&v4, &v6].iter().all(|frame| Layout::of(frame).takes_mark(frame)));
        let [v4, v6] = [v4, v6].map(|frame| part(&frame, 0..1, true));
        assert_eq!((v4[IP + 1], sum(&v4[IP..IP + 20], 0), v6[IP + 1]), (0x03, 0xffff, 0x30));
    }

    #[test]
    fn no_frame_is_too_short_or_too_odd() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..50_000 {
            let mut frame = batch(round % 2 == 0, [UDP, TCP][round / 2 % 2], 0, 2500, 0);
            frame[random.usize(..100)] = random.u8(..);
            frame.truncate(if random.bool() { random.usize(VIRTIO_LEN..120) } else { 9000 });
            let layout = Layout::of(&frame);
            let last = layout.packets() - 1;
            assert_eq!(part(&frame, 0..last + 1, layout.takes_mark(&frame)).len(), frame.len());
            assert!(part(&frame, last..last + 1, false).len() <= frame.len());
        }
    }
}
