fn main() {
    #[cfg(feature = "dpdk")]
    build_dpdk_shim();
    #[cfg(feature = "xdp")]
    build_xdp_shim_and_program();
}

#[cfg(feature = "dpdk")]
fn build_dpdk_shim() {
    println!("cargo:rerun-if-changed=src/dpdk/shim.c");
    let dpdk = pkg_config::Config::new()
        .cargo_metadata(false)
        .probe("libdpdk")
        .expect("DPDK's headers are needed: install libdpdk-dev, or turn the dpdk feature off");
    cc::Build::new()
        .file("src/dpdk/shim.c")
        .includes(&dpdk.include_paths)
        .flags(["-include", "rte_config.h"])
        .flag_if_supported("-march=corei7")
        .flag_if_supported("-mrtm")
        .warnings_into_errors(true)
        .compile("dpdk_shim");
    for path in &dpdk.link_paths {
        println!("cargo:rustc-link-search=native={}", path.display());
    }
    // Drivers are plug-ins, which DPDK loads by itself.
    for library in ["rte_eal", "rte_ethdev", "rte_mbuf", "rte_mempool"] {
        println!("cargo:rustc-link-lib={library}");
    }
}

#[cfg(feature = "xdp")]
fn build_xdp_shim_and_program() {
    for file in ["shim.c", "program.bpf.c", "destination.h"] {
        println!("cargo:rerun-if-changed=src/xdp/{file}");
    }
    cc::Build::new().file("src/xdp/shim.c").warnings_into_errors(true).compile("xdp_shim");
    println!("cargo:rustc-link-lib=xdp");
    println!("cargo:rustc-link-lib=bpf");

    let variable = |name| std::env::var(name).expect("Cargo sets it");
    let status = std::process::Command::new("clang")
        .args(["-target", "bpf", "-O2", "-g", "-Wall", "-Werror", "-c", "src/xdp/program.bpf.c"])
        .arg(format!("-I/usr/include/{}-linux-gnu", variable("CARGO_CFG_TARGET_ARCH")))
        .args(["-o", &format!("{}/program.bpf.o", variable("OUT_DIR"))])
        .status()
        .expect("clang is needed: install it, or turn the xdp feature off");
    assert!(status.success(), "the XDP program does not compile");
}
