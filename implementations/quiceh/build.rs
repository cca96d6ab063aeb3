fn main() {
    // See src/tls.rs.
    println!("cargo:rustc-link-arg=-Wl,--wrap=SSL_CTX_new,--wrap=SSL_do_handshake");
    println!(
        "cargo:rustc-link-arg=-Wl,@{}/../endpoint/src/evp_aead.link",
        env!("CARGO_MANIFEST_DIR")
    );
}
