#!/bin/bash
# Builds picotls and picoquic from the sibling folders under $1 into /opt/picoquic.
set -euo pipefail
cd "$1"

cmake -S picotls -B picotls -DCMAKE_BUILD_TYPE=Release -DWITH_FUSION=ON -DCMAKE_POSITION_INDEPENDENT_CODE=ON
cmake --build picotls --parallel "$(nproc)" \
  --target picotls-core picotls-fusion picotls-minicrypto picotls-openssl

cmake -S picoquic -B picoquic -DCMAKE_BUILD_TYPE=Release -DPTLS_WITH_FUSION=ON \
  -DCMAKE_POSITION_INDEPENDENT_CODE=ON -Dpicoquic_BUILD_TESTS=OFF -DBUILD_PICO_SIM=OFF
cmake --build picoquic --parallel "$(nproc)" --target picoquic-core picoquic-log picohttp-core

install -D -m 644 -t /opt/picoquic/lib picotls/lib*.a picoquic/lib*.a
for folder in loglib picohttp picoquic; do
  install -D -m 644 -t /opt/picoquic/include picoquic/"$folder"/*.h
done
install -D -m 644 -t /opt/picoquic picoquic/LICENSE
cp -r picotls/include/. /opt/picoquic/include/
