#!/bin/bash
# Builds MsQuic, and the TLS half of the quictls that its crate carries, into /opt/msquic.
#
# The ciphers come from Debian's libcrypto, as with MsQuic's option QUIC_USE_SYSTEM_LIBCRYPTO.
# Its CMake files would compile all of quictls even then, so the sources are compiled directly.
set -euo pipefail

version=2.5.1-beta
sha256=bea65fda5241a20053862abd4fc4e8ce92a08b5471a3ce26714d02fe42ebd6f6
prefix=/opt/msquic

work=$(mktemp -d)
cd "$work"
cargo info --quiet "msquic@$version" > /dev/null
crate=$(echo "$CARGO_HOME"/registry/cache/*/"msquic-$version.crate")
echo "$sha256  $crate" | sha256sum --check --quiet
tar -xf "$crate" --strip-components=1
quictls=$work/submodules/quictls
mkdir -p "$prefix/lib" objects

# A slot of the timer wheel is a sorted list. With a second in each, all busy connections share
# one, and every packet walks it. The timers ring as before, since the wheel searches all slots.
sed -i 's|(US_TO_MS(TimeUs) / 1000) %|(US_TO_MS(TimeUs) / 8) %|' src/core/timer_wheel.c
grep -qF '(US_TO_MS(TimeUs) / 8) %' src/core/timer_wheel.c

build_libssl() (
  cd "$quictls"
  perl Configure no-shared no-tests no-makedepend no-deprecated no-dso no-dgram no-dtls no-ssl3 \
    no-tls1 no-tls1_1 no-tls1_2 no-comp no-ct no-gost no-psk no-srp no-srtp no-ec2m > /dev/null
  # libssl needs these two, which a shared libcrypto keeps to itself.
  hidden=(crypto/libcrypto-lib-packet.o ssl/record/libcommon-lib-tls_pad.o)
  make --silent --jobs "$(nproc)" build_generated
  make --silent --jobs "$(nproc)" libssl.a "${hidden[@]}"
  ar rs libssl.a "${hidden[@]}"
  cp libssl.a "$prefix/lib/libquictls.a"
)

build_msquic() (
  cd objects
  # The adapter includes private headers, whose structures depend on these flags.
  printf '%s\n' -fms-extensions -DNDEBUG -D_GNU_SOURCE -DCX_PLATFORM_LINUX -DHAS_SENDMMSG \
    -DHAS_SYSCONF -DHAS__SC_PHYS_PAGES -DQUIC_BUILD_STATIC -DQUIC_EVENTS_STUB -DQUIC_LOGS_STUB \
    -DQUIC_SHARED_EPHEMERAL_WORKAROUND -DVER_BUILD_ID=0 -DVER_SUFFIX=-private > "$prefix/flags"
  platform=(certificates_posix cgroup crypt crypt_openssl datapath_{epoll,linux,raw_dummy,unix,xplat}
    hashtable platform_{posix,worker} storage_posix tls_quictls toeplitz)
  flags=("@$prefix/flags" -I../src/inc -I"$quictls/include")
  # What the adapter replaces at its link must stay outside the core.
  replaced=../src/core/stream_set.c
  printf '%s\n' ../src/core/*.c | grep -vxF "$replaced" | whole-library "$prefix/lib/libmsquic.a" "${flags[@]}"
  { echo "$replaced"; printf '../src/platform/%s.c\n' "${platform[@]}"; } \
    | xargs --max-procs "$(nproc)" --max-args 4 cc -c -O3 -fPIE "${flags[@]}"
  ar rcs "$prefix/lib/libmsquic.a" ./*.o
)

build_libssl
build_msquic
for folder in core inc platform; do
  install -D -m 644 -t "$prefix/include/$folder" src/"$folder"/*.h
done

install -D -m 644 -t /notices/msquic LICENSE THIRD-PARTY-NOTICES
install -D -m 644 -t /notices/quictls "$quictls/LICENSE.txt"
stub='with the trace-only QuicStreamSetGetFlowControlSummary replaced by a stub'
wheel='and slots of 8 ms in its timer wheel'
printf '%s\t%s\t%s\n' \
  MsQuic "${version%-*}" "its makers' crate, msquic $version, $stub, $wheel" \
  quictls 3.1.7 "libssl only, from the copy in the crate msquic $version" > /notices/msquic.tsv
rm -rf "$work" "$CARGO_HOME/registry"
