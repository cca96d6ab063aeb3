fn main() {
    // See src/cipher.rs.
    println!("cargo:rustc-link-arg=-Wl,--wrap=SSL_do_handshake");
}
