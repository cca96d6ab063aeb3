#!/bin/bash
# The Cargo steps of the Dockerfiles, run in the workspace's folder.
#
#   cargo-step.sh shared PACKAGE        fetch all crates, do the next step, and put it all in /shared
#   cargo-step.sh dependencies PACKAGE  compile what PACKAGE depends on, from the manifests alone
#   cargo-step.sh binary PACKAGE NAME [FLAG...]
#                                       compile PACKAGE with these further flags for rustc, and lay
#                                       out its image's files in /out, with the program as NAME
#   cargo-step.sh library PACKAGE       compile PACKAGE, and add its crates' licences to /notices
set -euo pipefail
package=$2
export CARGO_HTTP_CAINFO=$PWD/host-ca.crt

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

fetch() {
  cargo fetch --locked --target "$(rustc --print host-tuple)"
  # Those that this package needs are unpacked again. The others would slow every later step.
  rm -rf "$CARGO_HOME/registry/src"
}

compile_dependencies() {
  cargo build --release --frozen --package "$package"
  cargo clean --release --frozen --package quicrig-datapath --package quicrig-endpoint \
    --package "$package"
  rm -r ./*
}

# For guide.sh. A QUIC library in Rust is the crate that is named like its stack.
forget_what_is_guided() {
  for crate in quicrig-datapath "$package" "${package%-endpoint}"; do
    if grep -qxF "name = \"$crate\"" Cargo.lock; then
      cargo clean --release --frozen --package "$crate"
    fi
  done
}

add_notices() {
  install -D -m 644 LICENSE /notices/quicrig/LICENSE
  cargo tree --frozen --package "$package" --edges normal,no-proc-macro --prefix none \
    --no-dedupe --format '{p} {l}' | grep -v ' (/' | sort -u > /notices/crates.txt
  while read -r name version _; do
    find "$CARGO_HOME"/registry/src/*/"$name-${version#v}" -maxdepth 1 -type f \
      -iregex '.*/\(licen[cs]e\|copying\|notice\|unlicense\)[^/]*' \
      -exec install -D -m 644 -t "/notices/crates/$name-${version#v}" {} +
  done < /notices/crates.txt
  echo "std v$(rustc --version | cut -d ' ' -f 2) MIT OR Apache-2.0" >> /notices/crates.txt
}

add_placeholders
case $1 in
  shared)
    fetch
    compile_dependencies
    mkdir -p "/shared$CARGO_HOME"
    mv "$CARGO_HOME/registry" "/shared$CARGO_HOME/"
    mv "$CARGO_TARGET_DIR" "/shared$CARGO_TARGET_DIR"
    ;;
  dependencies)
    compile_dependencies
    ;;
  binary)
    [ -z "${GUIDANCE:-}" ] || forget_what_is_guided
    cargo rustc --release --frozen --package "$package" --bin "$package" -- "${@:4}"
    add_notices
    install -D "$CARGO_TARGET_DIR/release/$package" "/out/usr/local/bin/$3"
    mkdir -p /out/usr/share/doc
    cp -rT /notices /out/usr/share/doc/quicrig
    ;;
  library)
    cargo build --release --frozen --package "$package"
    add_notices
    ;;
esac
