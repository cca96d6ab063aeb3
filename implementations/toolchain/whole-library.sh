#!/bin/bash
# Compiles an image's QUIC library so that it is optimised as a whole.
#
#   whole-library ARCHIVE FLAG... < LIST   make ARCHIVE of the C files that LIST names, a line each
#   whole-library again [FLAG...]          make it again with further flags, if there is one
set -euo pipefail
kept=/usr/local/src/whole-library
# Across files, the compiler would otherwise draw conclusions that the authors never met. picoquic
# gives memcpy a null pointer, for one, and its callers' checks for that must stay.
whole=(-O3 -fPIE -w -flto -fno-delete-null-pointer-checks -fno-strict-aliasing)

compile() {
  cd "$kept"
  printf '%s\n' ./*.i | xargs --max-procs "$(nproc)" --max-args 4 cc -c @flags "${whole[@]}" "$@"
  # Here, and not at each link of the adapter.
  cc -r "${whole[@]}" -flto=auto -flinker-output=nolto-rel -o whole ./*.o
  ar rcs "$(cat archive)" whole
  rm whole ./*.o
}

if [ "$1" = again ]; then
  [ ! -d "$kept" ] || compile "${@:2}"
  exit
fi
mkdir -p "$kept" "$(dirname "$1")"
realpath "$1" > "$kept/archive"
printf '%q\n' "${@:2}" > "$kept/flags"
# Once preprocessed, the files can be compiled again without their tree.
sed -E "s|.*/(.*)\.c$|& -o $kept/\1.i|" \
  | xargs --max-procs "$(nproc)" --max-lines=1 cc -E "@$kept/flags" "${whole[@]}"
compile
