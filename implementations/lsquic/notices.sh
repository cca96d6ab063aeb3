#!/bin/bash
# notices.sh TREE: puts the licences of an LSQUIC source tree in /notices.
set -euo pipefail
tree=$1
library=$tree/src/liblsquic
mkdir /notices/{lsquic,ls-qpack,ls-hpack}

# The first comment of a file that holds a whole licence.
licence_in() {
  perl -0777 -ne 'print +(grep /AS IS/, m{/\*.*?\*/}gs)[0], "\n"' "$1"
}

licence_in "$library/ls-qpack/lsqpack.c" > /notices/ls-qpack/LICENSE
licence_in "$tree/src/lshpack/lshpack.c" > /notices/ls-hpack/LICENSE
for part in xxhash rapidhash; do
  if [ -f "$library/lsquic_$part.h" ]; then
    licence_in "$library/lsquic_$part.h" > "/notices/lsquic/$part-LICENSE"
  fi
done

if [ -f "$tree/LICENSE" ]; then
  install -m 644 -t /notices/lsquic "$tree"/LICENSE*
  exit
fi

# The crate leaves out the two files to which the sources refer, so they are put together here.
{
  grep -om 1 'Copyright.*Inc' "$tree/include/lsquic.h"
  echo
  sed -n '/^Permission/,/^SOFTWARE\.$/p' /notices/ls-qpack/LICENSE
} > /notices/lsquic/LICENSE
{
  grep -rhoE 'Copyright.*(Chromium Authors|Google Inc)\.' "$library" | sort -u
  sed '1d; s/the University/Google Inc./; s/THE REGENTS/THE COPYRIGHT HOLDERS/' \
    /usr/share/common-licenses/BSD
} > /notices/lsquic/LICENSE.chrome
