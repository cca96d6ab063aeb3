#!/bin/bash
# Runs a fuzz target with coverage and overflow checks, in the workspace's folder.
#
#   fuzz/run.sh frame|request [libFuzzer's options]
set -euo pipefail
host=$(rustc --print host-tuple)
# With a target named, the flags spare build scripts and macros.
export RUSTFLAGS="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4
  -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table
  -Cllvm-args=-sanitizer-coverage-trace-compares -Cdebug-assertions -Ccodegen-units=1"
export CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_OPT_LEVEL=1
exec cargo run --release --frozen --target "$host" --package quicrig-fuzz --bin "$1" -- \
  -artifact_prefix=/tmp/ "${@:2}"
