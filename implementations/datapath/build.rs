fn main() {
    #[cfg(feature = "dpdk")]
    build_dpdk_shim();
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
