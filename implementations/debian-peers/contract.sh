# What the stock peers' entry points have in common.
set -euo pipefail
source /peer/network.sh

# The words of REQUESTS, and of CLIENT_PARAMS or SERVER_PARAMS.
read -ra urls <<< "${REQUESTS:-}"
read -ra parameters <<< "${CLIENT_PARAMS:-}${SERVER_PARAMS:-}"
# In bulkgoodput the variable is empty, which a TLS library would take for a file's name.
[[ ${SSLKEYLOGFILE:-} ]] || unset SSLKEYLOGFILE

unsupported() {
  echo "unsupported: TESTCASE=${TESTCASE:-} as ${ROLE:-}"
  exit 127
}

is_discarding() {
  [[ ${QUICRIG_SINK:-} == none ]]
}

# fetch_with_curl OPTION...: replaces the shell. The options come last, so CLIENT_PARAMS cannot
# choose another transport.
fetch_with_curl() {
  local url transfers=()
  for url in "${urls[@]}"; do
    if is_discarding; then
      transfers+=(--output /dev/null --url "$url")
    else
      transfers+=(--output "/downloads/${url##*/}" --url "$url")
    fi
  done
  # OpenSSL would put AES-256 first, and the other stacks use AES-128.
  exec curl --no-progress-meter --fail --globoff --noproxy '*' --cacert /certs/ca.pem \
    --tls13-ciphers TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256 \
    "${parameters[@]}" "$@" "${transfers[@]}"
}
