#!/bin/sh
# Usage: lint.sh DENO. The page's scripts share one scope, so they are linted and checked as one
# text, in the page's order: only then can a name be found undefined, unused or of the wrong type.
set -eu
deno=$(realpath "$1")
cd "$(dirname "$0")"
export NO_COLOR=1 DENO_NO_UPDATE_CHECK=1
joined=$(mktemp -d)
trap 'rm -rf "$joined"' EXIT

scripts=$(sed -n 's/.*<script defer src="\([^"]*\)".*/\1/p' index.html)
unlisted=$(find assets -name '*.js' | grep -vxF "$scripts" || true)
[ -z "$unlisted" ] || { echo "index.html does not load $unlisted" >&2; exit 1; }
# shellcheck disable=SC2086
set -- $scripts types.js
cat "$@" > "$joined/page.js"
# The browser's globals that the linter does not know.
echo 'const { DOMParser, IntersectionObserver, XMLSerializer, document, history, innerHeight, innerWidth, matchMedia, scrollTo } = globalThis;' \
  | cat "$joined/page.js" - > "$joined/linted.js"

if ! { "$deno" lint --compact "$joined/linted.js" tests && "$deno" check --quiet "$joined/page.js"; } 2> "$joined/report"; then
  # Gives each finding its own file and line again.
  awk 'FILENAME != report { place[NR] = "web/" FILENAME ":" FNR; next }
    match($0, /[^ ]*(linted.js: line |page.js:)[0-9]+/) {
      line = substr($0, RSTART, RLENGTH); sub(/.*[^0-9]/, "", line)
      $0 = substr($0, 1, RSTART - 1) place[line] substr($0, RSTART + RLENGTH)
    }
    { print }' report="$joined/report" "$@" "$joined/report" >&2
  exit 1
fi
