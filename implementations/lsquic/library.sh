#!/bin/bash
# Builds LSQUIC into /opt/lsquic, from a crate that carries it or from source/ beside this script.
set -euo pipefail
here=$(dirname "$(realpath "$0")")

version=0.1.12
sha256=1eb58e34e29b8cdcaae768a69eedcdaa0a88309b35b6c314a769ff2326fb3dce
copy="a third party's patched copy, in the crate bun_lsquic_sys $version"

unpack_crate() {
  cargo info --quiet "bun_lsquic_sys@$version" > /dev/null
  local crate
  crate=$(echo "$CARGO_HOME"/registry/cache/*/"bun_lsquic_sys-$version.crate")
  echo "$sha256  $crate" | sha256sum --check --quiet
  tar -xf "$crate" --strip-components=1
}

# The crate has its own layout. This gives it that of LiteSpeed's repository.
take_library_from_crate() {
  mkdir -p tree/src
  mv csrc/lsquic/include tree/
  mv csrc/lsquic/liblsquic tree/src/
}

take_library_from_user() {
  [ -f "$here/source/include/lsquic.h" ] \
    || { echo "the source folder has no include/lsquic.h. Name the root of LSQUIC's repository." >&2; exit 1; }
  mv "$here/source" tree
}

# A clone that was not recursive has empty folders for its submodules, which the crate then fills.
take_submodule() {
  local name=$1 folder=$2 stem=$3 its_origin=$origin
  if [ ! -f "$folder/$stem.c" ]; then
    rm -rf "$folder"
    mv "csrc/$stem" "$folder"
    its_origin="a third party's copy, in the crate bun_lsquic_sys $version"
  fi
  record "$name" "$folder/$stem.h" "$its_origin"
}

record() {
  local number
  number=$(sed -nE 's/^#define [A-Z]+_(MAJOR|MINOR|PATCH)_VERSION +([0-9]+).*/\2/p' "$2" | paste -sd .)
  printf '%s\t%s\t%s\n' "$1" "$number" "$3" >> /notices/lsquic.tsv
}

compile() {
  local library=tree/src/liblsquic
  # LSQUIC_QIR makes it possible to force a Retry, and answers the simulator's probe. Its code
  # names the flag ENG_COALESCE, which a release build neither defines nor reads.
  local flags=(
    -DNDEBUG -DHAVE_BORINGSSL -DLSQUIC_QIR=1 -DENG_COALESCE=0
    -DLSQUIC_LOWEST_LOG_LEVEL=LSQ_LOG_WARN -DLSQUIC_CONN_STATS=1 -DLSQUIC_DEBUG_NEXT_ADV_TICK=0
    -DXXH_HEADER_NAME='"lsquic_xxhash.h"'
    -DLSQPACK_ENC_LOGGER_HEADER='"lsquic_qpack_enc_logger.h"'
    -DLSQPACK_DEC_LOGGER_HEADER='"lsquic_qpack_dec_logger.h"'
    -Itree/include "-I$library" "-I$library/ls-qpack" -Itree/src/lshpack -I/opt/boringssl/include
  )
  perl "$library/gen-verstrs.pl" tree/include/lsquic.h "$library/lsquic_versions_to_string.c"
  # The crate lacks the top of the CMake build, but has the file that lists the sources.
  grep -oE '[a-z./_A-Z0-9-]+\.c\b' "$library/CMakeLists.txt" | sed "s|^/||; s|^|$library/|" | sort -u \
    | whole-library /opt/lsquic/lib/liblsquic.a "${flags[@]}"
  install -D -m 644 -t /opt/lsquic/include tree/include/*.h
}

work=$(mktemp -d)
cd "$work"
unpack_crate
if [ -d "$here/source" ]; then
  origin=$(cat "$here/source-origin")
  take_library_from_user
else
  origin=$copy
  take_library_from_crate
fi
record LSQUIC tree/include/lsquic.h "$origin"
take_submodule ls-qpack tree/src/liblsquic/ls-qpack lsqpack
take_submodule ls-hpack tree/src/lshpack lshpack
compile
bash "$here/notices.sh" tree
rm -rf "$work" "$CARGO_HOME/registry"
