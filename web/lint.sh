#!/bin/sh
# Usage: lint.sh DENO. The page's scripts share one scope, so they are linted as one text:
# only then can a name be found undefined, unused or declared twice.
set -eu
web=$(dirname "$0")
joined=$(mktemp -d)
trap 'rm -rf "$joined"' EXIT
set -- "$1" "$web"/assets/*.js "$web"/assets/*/*.js
deno=$1
shift
# The browser's globals that the linter does not know.
echo 'const { DOMParser, IntersectionObserver, XMLSerializer, document, history, innerHeight, innerWidth, matchMedia, scrollTo } = globalThis;' \
  | cat "$@" - > "$joined/page.js"
if ! NO_COLOR=1 DENO_NO_UPDATE_CHECK=1 "$deno" lint --compact --config "$web/deno.json" "$joined/page.js" 2> "$joined/report"; then
  # Gives each finding its own file and line again.
  awk 'FILENAME != report { place[NR] = FILENAME ":" FNR; next }
    match($0, /: line [0-9]+/) { $0 = place[substr($0, RSTART + 7, RLENGTH - 7)] substr($0, RSTART + RLENGTH) }
    { print }' report="$joined/report" "$@" "$joined/report" >&2
  exit 1
fi
