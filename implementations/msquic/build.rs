use std::env;
use std::path::PathBuf;

const PREFIX: &str = "/opt/msquic";
const SEAM: [&str; 4] = ["bypass.c", "core.c", "execution.c", "sockets.c"];
const PROTECTION: &str = "src/protection.rs";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=src/seam");
    println!("cargo:rerun-if-changed={PROTECTION}");
    let flags = std::fs::read_to_string(format!("{PREFIX}/flags"))?;
    let sources = SEAM.map(|name| format!("src/seam/{name}"));
    let includes =
        ["core", "inc", "platform"].map(|folder| format!("-isystem{PREFIX}/include/{folder}"));
    let flags = || flags.lines().chain(includes.iter().map(String::as_str));

    bindgen::builder()
        .header("src/seam/seam.h")
        .clang_args(flags())
        .allowlist_item("(QUIC|quicrig)_.*|MsQuicOpenVersion")
        .prepend_enum_name(false)
        .derive_default(true)
        .layout_tests(false)
        .generate_comments(false)
        .generate()?
        .write_to_file(PathBuf::from(env::var("OUT_DIR")?).join("bindings.rs"))?;

    // The seam and MsQuic call each other, so a linker that reads each archive once needs it whole.
    cc::Build::new()
        .files(&sources)
        .include("src/seam")
        .flags(flags())
        .flag("-Wno-multichar")
        .warnings_into_errors(true)
        .link_lib_modifier("+whole-archive")
        .compile("seam");
    for file in sources.iter().map(String::as_str).chain([PROTECTION]) {
        for function in wrapped_functions(&std::fs::read_to_string(file)?) {
            println!("cargo:rustc-link-arg=-Wl,--wrap={function}");
        }
    }

    println!("cargo:rustc-link-search=native={PREFIX}/lib");
    for library in ["static=msquic", "static=quictls", "crypto"] {
        println!("cargo:rustc-link-lib={library}");
    }
    Ok(())
}

/// The linker sends every call of `f` to `__wrap_f`, which reaches the original as `__real_f`.
fn wrapped_functions(source: &str) -> impl Iterator<Item = &str> {
    source.split("__wrap_").skip(1).filter_map(|rest| rest.split('(').next())
}
