#!/bin/bash
# Builds the library, run in the workspace's folder, and installs it for pkg-config.
set -euo pipefail

bash cargo-step.sh library quicrig-sdk
install -D -m 644 "$CARGO_TARGET_DIR/release/libquicrig_sdk.a" /usr/local/lib/libquicrig_datapath.a
# For languages that load libraries at run time. Outside the linker's path, so that C links statically.
cargo rustc --release --frozen --package quicrig-sdk --crate-type cdylib
install -D "$CARGO_TARGET_DIR/release/libquicrig_sdk.so" /usr/local/lib/quicrig/libquicrig_datapath.so

install -D -m 644 -t /usr/local/include sdk/include/*.h
install -D -m 644 -t /usr/local/share/quicrig sdk/example/*
install -D -m 644 /dev/stdin /usr/local/lib/pkgconfig/quicrig-datapath.pc <<END
Name: quicrig-datapath
Description: Bursts of UDP datagrams over kernel sockets, AF_XDP or DPDK
Version: $(cargo pkgid --frozen quicrig-sdk | sed 's/.*@//')
Cflags: -I/usr/local/include
Libs: -L/usr/local/lib -lquicrig_datapath -lrte_eal -lrte_ethdev -lrte_mbuf -lrte_mempool -lxdp -lbpf -lm
END
rm -rf ./* "$CARGO_TARGET_DIR" "$CARGO_HOME/registry"
