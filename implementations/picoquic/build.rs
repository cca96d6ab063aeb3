use std::env;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-env-changed=PICOQUIC_DIR");
    let prefix = env::var("PICOQUIC_DIR").unwrap_or("/opt/picoquic".to_owned());
    let headers = [
        "picoquic_internal.h",
        "picoquic_qlog.h",
        "picotls.h",
        "tls_api.h",
        "picoquic_crypto_provider_api.h",
        "h3zero.h",
        "h3zero_common.h",
    ];
    bindgen::builder()
        .header_contents("all.h", &headers.map(|header| format!("#include <{header}>\n")).concat())
        .clang_arg(format!("-I{prefix}/include"))
        .allowlist_item("(picoquic|h3zero|PICOQUIC|TLS_API)_.*|ptls_get_cipher")
        .prepend_enum_name(false)
        .derive_default(true)
        .layout_tests(false)
        .generate_comments(false)
        .generate()?
        .write_to_file(PathBuf::from(env::var("OUT_DIR")?).join("bindings.rs"))?;

    println!("cargo:rustc-link-search=native={prefix}/lib");
    let picoquic = ["picohttp-core", "picoquic-log", "picoquic-core"];
    let picotls = ["picotls-openssl", "picotls-fusion", "picotls-minicrypto", "picotls-core"];
    for library in picoquic.iter().chain(&picotls) {
        println!("cargo:rustc-link-lib=static={library}");
    }
    println!("cargo:rustc-link-lib=crypto");
    Ok(())
}
