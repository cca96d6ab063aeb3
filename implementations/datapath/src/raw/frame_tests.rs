use fastrand::Rng;

use super::*;

const OURS: Mac = Mac([2, 0, 0, 0, 0, 1]);
const THEIRS: Mac = Mac([2, 0, 0, 0, 0, 2]);

fn address(random: &mut Rng, ipv6: bool) -> IpAddr {
    if ipv6 {
        Ipv6Addr::from(random.u128(..)).into()
    } else {
        Ipv4Addr::from(random.u32(..)).into()
    }
}

/// A frame from the peer, and what parsing it should give.
fn datagram(random: &mut Rng) -> (Vec<u8>, Parsed) {
    let ipv6 = random.bool();
    let [local, peer] = [(); 2].map(|()| SocketAddr::new(address(random, ipv6), random.u16(..)));
    let ecn = Ecn::from_traffic_class(random.u8(..));
    let start = udp_headers_len(peer.ip());
    let mut frame = vec![0; start + random.usize(1..1500)];
    random.fill(&mut frame);
    write_udp(
        &mut frame,
        THEIRS,
        OURS,
        Path { local: peer, peer: local },
        ecn,
        Checksums::Software,
    );
    let payload = start..frame.len();
    (frame, Parsed::Udp { path: Path { local, peer }, ecn, payload })
}

#[test]
fn a_written_datagram_parses_back_even_with_ethernet_padding() {
    let mut random = Rng::with_seed(1);
    for _ in 0..5000 {
        let (mut frame, expected) = datagram(&mut random);
        frame.extend((0..random.usize(0..20)).map(|_| 0xaa));
        assert_eq!(parse(&frame, OURS, false), Ok(expected));
    }
}

#[test]
fn a_flipped_payload_bit_or_a_missing_byte_is_damage() {
    let mut random = Rng::with_seed(2);
    for _ in 0..5000 {
        let (mut frame, _) = datagram(&mut random);
        assert_eq!(parse(&frame[..random.usize(..frame.len())], OURS, true), Err(Damaged));
        *frame.last_mut().unwrap() ^= 1 << random.u8(0..8);
        assert_eq!(parse(&frame, OURS, false), Err(Damaged));
    }
}

#[test]
fn a_card_can_complete_an_offloaded_checksum() {
    let mut random = Rng::with_seed(3);
    for _ in 0..500 {
        let (expected, Parsed::Udp { path, ecn, payload }) = datagram(&mut random) else {
            panic!()
        };
        let mut frame = expected.clone();
        write_udp(
            &mut frame,
            THEIRS,
            OURS,
            Path { local: path.peer, peer: path.local },
            ecn,
            Checksums::Hardware,
        );
        let checksum = Sum::default().with(&frame[payload.start - UDP_LEN..]).checksum();
        frame[payload.start - 2..payload.start].copy_from_slice(&checksum);
        assert_eq!(frame, expected);
    }
}

#[test]
fn only_ipv4_omits_a_checksum_and_both_parse_back() {
    let mut random = Rng::with_seed(5);
    for _ in 0..500 {
        let (mut frame, expected) = datagram(&mut random);
        let Parsed::Udp { path, ecn, payload } = expected.clone() else { panic!() };
        let reversed = Path { local: path.peer, peer: path.local };
        write_udp(&mut frame, THEIRS, OURS, reversed, ecn, Checksums::Omitted);
        assert_eq!(frame[payload.start - 2..payload.start] == [0, 0], path.peer.is_ipv4());
        assert_eq!(parse(&frame, OURS, false), Ok(expected));
    }
}

#[test]
fn mutated_headers_never_panic_or_point_outside_the_frame() {
    let mut random = Rng::with_seed(4);
    for _ in 0..100_000 {
        let (mut frame, _) = datagram(&mut random);
        for _ in 0..random.usize(1..4) {
            let at = random.usize(12..frame.len().min(70));
            frame[at] = random.u8(..);
        }
        if let Ok(Parsed::Udp { payload, .. }) = parse(&frame, OURS, true) {
            assert!(frame.get(payload).is_some());
        }
    }
}

#[test]
fn another_hosts_frame_is_foreign() {
    let (frame, _) = datagram(&mut Rng::with_seed(5));
    assert_eq!(parse(&frame, THEIRS, false), Err(Foreign));
}

#[test]
fn questions_and_answers_parse_back_in_both_families() {
    let mut random = Rng::with_seed(6);
    for ipv6 in [false, true] {
        let asker = Neighbour { ip: address(&mut random, ipv6), mac: THEIRS };
        let own = Neighbour { ip: address(&mut random, ipv6), mac: OURS };
        let asked = parse(&question(asker, own.ip), OURS, false);
        assert_eq!(asked, Ok(Parsed::Question { asker, target: own.ip }));
        assert_eq!(parse(&answer(own, asker), THEIRS, false), Ok(Parsed::Answer(own)));
    }
}
