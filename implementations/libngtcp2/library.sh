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
cmake -S source -B source -DENABLE_LIB_ONLY=ON -DENABLE_OPENSSL=OFF -DBUILD_TESTING=OFF
printf '%s\n' source/lib/*.c | whole-library /usr/local/lib/libngtcp2_whole.a \
  -DNDEBUG -DHAVE_CONFIG_H -DBUILDING_NGTCP2 -DNGTCP2_STATICLIB -Isource -Isource/lib/includes
rm -r source ngtcp2_*

# src/protection.c takes the place of these functions of that helper.
printf -- '-Wl,--wrap=ngtcp2_crypto_%s\n' aead_ctx_{encrypt_init,decrypt_init,free} encrypt decrypt > flags
echo -l:libngtcp2_crypto_ossl.a -lngtcp2_whole -l:libnghttp3.a -lIPSec_MB -lssl -lcrypto >> flags

for library in libngtcp2=libngtcp2-dev nghttp3=libnghttp3-dev; do
  install -D -m 644 -t "/notices/${library%=*}" "/usr/share/doc/${library#*=}/copyright"
  dpkg-query --show --showformat "${library%=*}\t\${Version}\tDebian's package\n" "${library#*=}"
done > /notices/ngtcp2.tsv
