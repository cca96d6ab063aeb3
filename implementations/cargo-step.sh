#!/bin/bash
# The Cargo steps of a stack's Dockerfile, run in the workspace's folder.
#
#   cargo-step.sh skeleton              strip everything but the manifests and the lock file
#   cargo-step.sh dependencies PACKAGE  compile what PACKAGE depends on, from a skeleton
#   cargo-step.sh binary PACKAGE        compile PACKAGE into /out/endpoint
set -euo pipefail

# Cargo wants every member to have a target, even those whose sources were left out.
add_placeholders() {
  for manifest in */Cargo.toml; do
    member=$(dirname "$manifest")
    [ -d "$member/src" ] && continue
    mkdir "$member/src"
    touch "$member/src/lib.rs"
    echo 'fn main() {}' > "$member/build.rs"
  done
}

case $1 in
  skeleton)
    find . -type f ! -name Cargo.toml ! -name Cargo.lock ! -name cargo-step.sh -delete
    find . -type d -empty -delete
    ;;
  dependencies)
    add_placeholders
    cargo fetch --locked --target "$(rustc --print host-tuple)"
    cargo build --release --frozen --package "$2"
    cargo clean --release --frozen --package quicrig-datapath --package quicrig-endpoint --package "$2"
    rm -r ./*
    ;;
  binary)
    add_placeholders
    cargo build --release --frozen --package "$2"
    install -D "$CARGO_TARGET_DIR/release/$2" /out/endpoint
    ;;
esac
