#!/bin/bash
# Installs ngtcp2, nghttp3 and Intel's multi-buffer library for AES-GCM. It leaves the linker's flags
# in `flags`, their licences and versions in /notices, and what they need at run time in /runtime.
set -euo pipefail

apt-get update
# DPDK has brought this one along already, but without its copyright file.
apt-get install -y --no-install-recommends --reinstall libipsec-mb-dev
# Only the backports have ngtcp2's helper for OpenSSL.
apt-get install -y --no-install-recommends -t trixie-backports \
  libngtcp2-dev libngtcp2-crypto-ossl-dev libnghttp3-dev

# src/protection.c takes the place of these functions of that helper.
printf -- '-Wl,--wrap=ngtcp2_crypto_%s\n' aead_ctx_{encrypt_init,decrypt_init,free} encrypt decrypt > flags
echo -l:libngtcp2_crypto_ossl.a -l:libngtcp2.a -l:libnghttp3.a -lIPSec_MB -lssl -lcrypto >> flags

mkdir -p /runtime/usr/lib/x86_64-linux-gnu
cp -P /usr/lib/x86_64-linux-gnu/libIPSec_MB.so.* /runtime/usr/lib/x86_64-linux-gnu/
for library in libngtcp2=libngtcp2-dev nghttp3=libnghttp3-dev intel-ipsec-mb=libipsec-mb-dev; do
  install -D -m 644 -t "/notices/${library%=*}" "/usr/share/doc/${library#*=}/copyright"
  dpkg-query --show --showformat "${library%=*}\t\${Version}\tDebian's package\n" "${library#*=}"
done > /notices/ngtcp2.tsv
