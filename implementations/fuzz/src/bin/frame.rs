//! Whatever arrives on a raw port, parsing stays inside it, and what parses can be written again.
#![no_main]

use quicrig_datapath::Path;
use quicrig_datapath::raw::Mac;
use quicrig_datapath::raw::frame::{self, Neighbour, Parsed};

const OURS: Mac = Mac([2, 0, 0, 0, 0, 1]);
const THEIRS: Mac = Mac([2, 0, 0, 0, 0, 2]);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A card's verdict is how a fuzzer gets past the checksums.
    let trusting = frame::parse(bytes, OURS, true);
    if let Ok(checked) = frame::parse(bytes, OURS, false) {
        assert_eq!(Ok(checked), trusting);
    }
    match trusting {
        Ok(Parsed::Udp { path, ecn, payload }) => {
            let start = frame::udp_headers_len(path.peer.ip());
            let mut again = [&vec![0; start], &bytes[payload]].concat();
            let reversed = Path { local: path.peer, peer: path.local };
            frame::write_udp(&mut again, THEIRS, OURS, reversed, ecn, frame::Checksums::Software);
            let expected = Parsed::Udp { path, ecn, payload: start..again.len() };
            assert_eq!(frame::parse(&again, OURS, false), Ok(expected));
        }
        Ok(Parsed::Question { asker, target }) => {
            let own = Neighbour { ip: target, mac: OURS };
            let answer = frame::answer(own, asker);
            assert_eq!(frame::parse(&answer, asker.mac, false), Ok(Parsed::Answer(own)));
        }
        Ok(Parsed::Answer(_)) | Err(_) => {}
    }
});
