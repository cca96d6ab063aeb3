#!/bin/bash
# list-libraries.sh NAME=PACKAGE...: records the libraries that every result of this image names.
set -euo pipefail
mkdir -p /usr/share/doc/quicrig
for library in "$@"; do
  dpkg-query --show --showformat "${library%=*}\t\${Version}\tDebian's package\n" "${library#*=}"
done > /usr/share/doc/quicrig/peer.tsv
