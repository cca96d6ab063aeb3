#!/bin/bash
# Builds a tuned endpoint, and if asked, lets a profile of its own work guide the compilers.
#
#   guide.sh on|off PROGRAM COMMAND...
#
# COMMAND makes PROGRAM. It must give $GUIDANCE to the C compiler, or else compile with Cargo. With
# `on` it runs twice, and between the two the program works for some seconds, with no network.
set -euo pipefail
program=$2
command=("${@:3}")
[ "$1" = on ] || exec "${command[@]}"
work=$(mktemp -d)

# Unlike RUSTFLAGS, a wrapper leaves the crates alone that are compiled already.
build() {
  export GUIDANCE=$1 RUSTC_WRAPPER=$work/rustc
  printf '#!/bin/sh\nexec "$@" %s\n' "$2" | install /dev/stdin "$RUSTC_WRAPPER"
  # shellcheck disable=SC2086
  whole-library again $GUIDANCE
  "${command[@]}"
}

make_inputs() {
  mkdir /certs /www
  local new=(openssl req -x509 -quiet -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256)
  "${new[@]}" -subj /CN=authority -keyout "$work/ca.key" -out /certs/ca.pem
  "${new[@]}" -subj /CN=server -keyout /certs/priv.key -out /certs/cert.pem \
    -CA /certs/ca.pem -CAkey "$work/ca.key" \
    -addext subjectAltName=DNS:server -addext basicConstraints=CA:FALSE
  head --bytes 1M /dev/urandom > /www/file
}

practise() {
  timeout 120 env QUICRIG_IN_MEMORY=on ROLE=client TESTCASE=perf QUICRIG_SINK=hash \
    QUICRIG_WINDOW=$((16 << 20)) QUICRIG_DURATION=0.5 REQUESTS=https://server:443/ "$@" "$program" > /dev/null
}

train() {
  local download=(TESTCASE=transfer "REQUESTS=https://server:443/file?size=$((1 << 29))")
  local requests=(QUICRIG_WORKLOAD=requests QUICRIG_REQUEST=512 QUICRIG_RESPONSE=4000)
  practise "${download[@]}"
  # A stack need not have HTTP/3.
  practise "${download[@]}" QUICRIG_HTTP=3 || [ $? = 127 ]
  practise QUICRIG_WORKLOAD=upload QUICRIG_REQUEST=$((1 << 28))
  practise "${requests[@]}" QUICRIG_CONNECTIONS=10 QUICRIG_STREAMS=10
  practise "${requests[@]}" QUICRIG_CONNECTIONS=200
  practise QUICRIG_WORKLOAD=handshakes QUICRIG_CONNECTIONS=16
}

build -fprofile-generate "-Cprofile-generate=$work -Clink-arg=-lgcov -Clink-arg=-lc"
make_inputs
rm -f "$work"/*.profraw
train
# The training meets no datapath and no loss. Both compilers are kept from taking those for cold.
find "$work" -name '*.profraw' -exec llvm-profdata merge -sparse -o "$work/merged" {} +
build '-fprofile-use -fprofile-partial-training' "-Cprofile-use=$work/merged"
rm -r "$work" /certs /www
