#!/bin/bash
# Builds the library, run in the workspace's folder, and installs it for pkg-config and for Cargo.
set -euo pipefail

bash cargo-step.sh library quicrig-sdk
built=$CARGO_TARGET_DIR/release/libquicrig_sdk
install -D -m 644 "$built.a" /usr/local/lib/libquicrig_datapath.a
# For languages that load libraries at run time. Outside the linker's path, so that C links statically.
install -D "$built.so" /usr/local/lib/quicrig/libquicrig_datapath.so
install -D -m 644 -t /usr/local/include sdk/include/*.h
install -D -m 644 -t /usr/local/share/quicrig sdk/example/*
install guide.sh /usr/local/bin/quicrig-guide

describe() {
  install -D -m 644 /dev/stdin "/usr/local/lib/pkgconfig/$1.pc" <<END
Name: $1
Description: $2
Version: $(cargo pkgid --frozen quicrig-sdk | sed 's/.*@//')
Cflags: -I/usr/local/include
Libs: -L/usr/local/lib -lquicrig_datapath -Wl,--gc-sections -lrte_eal -lrte_ethdev -lrte_mbuf -lrte_mempool -lxdp -lbpf -lm
END
}
describe quicrig-datapath "Bursts of UDP datagrams over kernel sockets, AF_XDP or DPDK"
describe quicrig-endpoint "A whole tuned endpoint around a QUIC library"

# The crates take their versions from the workspace's manifest.
mkdir /usr/local/share/quicrig/crates
cp -r Cargo.toml datapath endpoint /usr/local/share/quicrig/crates/
# What is installed from here on keeps its copyright file, for the image that it goes into.
rm -rf ./* "$CARGO_TARGET_DIR" "$CARGO_HOME/registry/src" /etc/dpkg/dpkg.cfg.d/unread
