#!/bin/bash
# Builds the AWS-LC that the aws-lc-sys crate carries, once, into /opt/aws-lc.
# Left to the workspace, it would be compiled again whenever the lock file changed.
set -euo pipefail

version=0.44.0
sha256=f09fae7be8bb3174e05c6afdb34199e6dc0c7c04ba9fa237b1967adfbde27483

work=$(mktemp -d)
cd "$work"
cargo info --quiet "aws-lc-sys@$version" > /dev/null
crate=$(echo "$CARGO_HOME"/registry/cache/*/"aws-lc-sys-$version.crate")
echo "$sha256  $crate" | sha256sum --check --quiet
tar -xf "$crate" --strip-components=1

# quiceh links libssl and libcrypto under their plain names.
AWS_LC_SYS_NO_PREFIX=1 CARGO_PROFILE_RELEASE_DEBUG=false \
  cargo build --release --locked --features ssl --target-dir target
built=$(dirname "$(find target -path '*/out/bindings.rs')")
find "$built" -name 'libcrypto.a' -o -name 'libssl.a' | xargs install -D -m 644 -t /opt/aws-lc/lib
install -D -m 644 "$built/bindings.rs" /opt/aws-lc/share/rust/aws_lc_bindings.rs
cp -r "$built/include" /opt/aws-lc/
printf '[env]\nAWS_LC_SYS_SYSTEM_DIR = "/opt/aws-lc"\n' > "$CARGO_HOME/config.toml"

mkdir /notices
release=$(sed -n 's/^#define AWSLC_VERSION_NUMBER_STRING "\(.*\)"/\1/p' /opt/aws-lc/include/openssl/base.h)
printf 'AWS-LC\t%s\t%s\n' "$release" "its makers' crate, aws-lc-sys $version" > /notices/aws-lc.tsv
rm -rf "$work" "$CARGO_HOME/registry"
