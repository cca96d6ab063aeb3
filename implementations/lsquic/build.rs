use std::env;
use std::path::PathBuf;

const HEADER: &str = "
#include <sys/uio.h>
#include <lsquic.h>
#include <lsxpack_header.h>
#include <openssl/ssl.h>

/* From lsquic_stream.h. The public header has no way to reset a stream. */
void lsquic_stream_maybe_reset(lsquic_stream_t *, uint64_t error_code, int close);
";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut bindings = bindgen::builder().header_contents("all.h", HEADER);
    for (variable, default) in [("LSQUIC_DIR", "/opt/lsquic"), ("BORINGSSL_DIR", "/opt/boringssl")]
    {
        println!("cargo:rerun-if-env-changed={variable}");
        let prefix = env::var(variable).unwrap_or(default.to_owned());
        println!("cargo:rustc-link-search=native={prefix}/lib");
        bindings = bindings.clang_arg(format!("-I{prefix}/include"));
    }
    bindings
        .allowlist_item(
            "(lsquic|LSQUIC|LSENG|SSL|TLS)_.*|TLS1_3_VERSION|X509_VERIFY_PARAM_set1_host",
        )
        .prepend_enum_name(false)
        .derive_default(true)
        .layout_tests(false)
        .generate_comments(false)
        .generate()?
        .write_to_file(PathBuf::from(env::var("OUT_DIR")?).join("bindings.rs"))?;

    for library in ["static=lsquic", "static=ssl", "static=crypto", "stdc++", "z"] {
        println!("cargo:rustc-link-lib={library}");
    }
    // See src/clock.rs.
    println!("cargo:rustc-link-arg=-Wl,--wrap=clock_gettime");
    println!(
        "cargo:rustc-link-arg=-Wl,@{}/../endpoint/src/evp_aead.link",
        env!("CARGO_MANIFEST_DIR")
    );
    Ok(())
}
