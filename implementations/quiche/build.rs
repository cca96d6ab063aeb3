fn main() {
    println!(
        "cargo:rustc-link-arg=-Wl,@{}/../endpoint/src/evp_aead.link",
        env!("CARGO_MANIFEST_DIR")
    );
}
