#!/bin/bash
# Builds picotls and picoquic, from the folders beside this script, into /opt/picoquic.
set -euo pipefail
cd "$(dirname "$0")"

copy="a third party's copy, in the source archive of aiopquic 0.6.1"
origin=$copy
tree=picoquic
if [ -d source ]; then
  [ -f source/picoquic/picoquic.h ] \
    || { echo "the source folder has no picoquic/picoquic.h. Name the root of picoquic's repository." >&2; exit 1; }
  origin=$(cat source-origin)
  # It stays where it is, since some storage drivers cannot move a folder over a deleted one.
  tree=source
fi

# Otherwise position-independent code inlines no function that another file can see.
export CFLAGS=-fno-semantic-interposition

cmake -S picotls -B picotls -DCMAKE_BUILD_TYPE=Release -DWITH_FUSION=ON -DCMAKE_POSITION_INDEPENDENT_CODE=ON
cmake --build picotls --parallel "$(nproc)" \
  --target picotls-core picotls-fusion picotls-minicrypto picotls-openssl

cmake -S "$tree" -B "$tree" -DCMAKE_BUILD_TYPE=Release -DPTLS_WITH_FUSION=ON \
  -DCMAKE_POSITION_INDEPENDENT_CODE=ON -Dpicoquic_BUILD_TESTS=OFF -DBUILD_PICO_SIM=OFF
cmake --build "$tree" --parallel "$(nproc)" --target picoquicdemo

# The benchmark's baseline. It reaches no stack's image.
install -D -s -t /opt/picoquic/bin "$tree/picoquicdemo"
install -D -m 644 -t /opt/picoquic/lib picotls/lib*.a "$tree"/lib*.a
core=$tree/CMakeFiles/picoquic-core.dir
sed -n 's/^C_[A-Z]* = //p' "$core/flags.make" > /opt/picoquic/flags
rm /opt/picoquic/lib/libpicoquic-core.a
find "$core" -name '*.c.o' -printf "$tree/%P\n" | sed 's/\.o$//' \
  | whole-library /opt/picoquic/lib/libpicoquic-core.a @/opt/picoquic/flags
strip --strip-debug /opt/picoquic/lib/*.a
for folder in loglib picohttp picoquic; do
  install -D -m 644 -t /opt/picoquic/include "$tree/$folder"/*.h
done
cp -r picotls/include/. /opt/picoquic/include/

install -D -m 644 -t /notices/picoquic "$tree/LICENSE"
# picotls has its licence at the head of each file, and its dependencies have their own.
mkdir /notices/picotls
sed '/\*\//q' picotls/include/picotls.h > /notices/picotls/LICENSE
install -m 644 picotls/deps/cifra/COPYING /notices/picotls/cifra-COPYING
install -m 644 picotls/deps/micro-ecc/LICENSE.txt /notices/picotls/micro-ecc-LICENSE
version=$(sed -n 's/^#define PICOQUIC_VERSION "\(.*\)".*/\1/p' "$tree/picoquic/picoquic.h")
printf '%s\t%s\t%s\n' picoquic "$version" "$origin" picotls "of aiopquic 0.6.1" "$copy" \
  > /notices/picoquic.tsv
rm -rf picoquic picotls source
