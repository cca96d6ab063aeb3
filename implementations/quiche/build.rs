fn main() {
    // See endpoint/src/evp_aead.rs.
    for function in ["new", "init", "init_with_direction", "seal", "seal_scatter", "open"] {
        println!("cargo:rustc-link-arg=-Wl,--wrap=EVP_AEAD_CTX_{function}");
    }
}
