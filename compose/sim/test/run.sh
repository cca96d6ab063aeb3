#!/bin/sh
# Tests the simulator's parts that need neither ns-3 nor a clock. The toolchain image has doctest.
set -eu
cd "$(dirname "$0")/.."
program=$(mktemp)
# As one text, since the headers take most of the time.
printf '#include "%s"\n' src/nat.cc src/packet.cc src/scenario.cc test/*.cc \
  | g++ -std=c++20 -Wall -Werror -I. -Isrc -DDOCTEST_CONFIG_IMPLEMENT_WITH_MAIN -x c++ -o "$program" -
"$program"
