//! Whatever a client sends on a stream, and however it is cut, it names one path, and the same.
#![no_main]

use quicrig_endpoint::RequestLine;

fn paths(stream: &[u8], piece_len: usize) -> Vec<Vec<u8>> {
    let mut parser = RequestLine::default();
    let pieces = stream.chunks(piece_len).map(|piece| (piece, false)).chain([(&[][..], true)]);
    pieces.filter_map(|(piece, fin)| parser.push(piece, fin).map(<[u8]>::to_vec)).collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&piece_len, stream)) = bytes.split_first() else { return };
    let whole = paths(stream, usize::MAX);
    assert_eq!(whole, paths(stream, usize::from(piece_len) + 1));
    let [path] = &whole[..] else { panic!("{} paths", whole.len()) };
    assert!(!path.iter().any(u8::is_ascii_whitespace));
    assert!(path.is_empty() || stream.starts_with(&[b"GET ", &path[..]].concat()));
});
