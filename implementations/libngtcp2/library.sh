#!/bin/bash
# Installs ngtcp2 and nghttp3. It leaves the linker's flags in `flags`, their licences and versions
# in /notices, and in /runtime whatever they need at run time that quicrig's own image lacks.
set -euo pipefail

sed -n 's/^deb /deb-src /p' /etc/apt/sources.list.d/backports.list > /etc/apt/sources.list.d/source.list
apt-get update
apt-get install -y --no-install-recommends dpkg-dev
# Only the backports have ngtcp2's helper for OpenSSL.
apt-get install -y --no-install-recommends -t trixie-backports \
  libngtcp2-dev libngtcp2-crypto-ossl-dev libnghttp3-dev

# Debian's source, compiled again so that it is optimised as a whole, is faster.
apt-get source --download-only "ngtcp2=$(dpkg-query --show --showformat '${Version}' libngtcp2-dev)"
dpkg-source --extract ngtcp2_*.dsc source
# Across files, the compiler would otherwise draw conclusions that the authors never met.
whole_program=(-flto -fno-delete-null-pointer-checks -fno-strict-aliasing)
cmake -S source -B source -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS="${whole_program[*]}" \
  -DENABLE_LIB_ONLY=ON -DENABLE_SHARED_LIB=OFF -DENABLE_OPENSSL=OFF -DBUILD_TESTING=OFF
cmake --build source --parallel "$(nproc)"
cc -r "${whole_program[@]}" -flto=auto -flinker-output=nolto-rel -o /usr/local/lib/ngtcp2.o \
  -Wl,--whole-archive source/lib/libngtcp2.a
rm -r source ngtcp2_*

# src/protection.c takes the place of these functions of that helper.
printf -- '-Wl,--wrap=ngtcp2_crypto_%s\n' aead_ctx_{encrypt_init,decrypt_init,free} encrypt decrypt > flags
echo /usr/local/lib/ngtcp2.o -l:libngtcp2_crypto_ossl.a -l:libnghttp3.a -lIPSec_MB -lssl -lcrypto >> flags

for library in libngtcp2=libngtcp2-dev nghttp3=libnghttp3-dev; do
  install -D -m 644 -t "/notices/${library%=*}" "/usr/share/doc/${library#*=}/copyright"
  dpkg-query --show --showformat "${library%=*}\t\${Version}\tDebian's package\n" "${library#*=}"
done > /notices/ngtcp2.tsv
