# What an endpoint does before its program starts, under quicrig and the QUIC Interop Runner alike.

# Sends everything through the simulator, which is host 2 of the endpoint's own subnet.
prepare_network() {
  mkdir -p /logs/qlog
  # A tuned image gets a ready eth0, or on a memif none.
  [[ -z ${QUICRIG_CONTRACT:-} ]] || return 0
  local ipv4 ipv6
  read -r ipv4 ipv6 _ < <(hostname -I)
  # The simulator reads raw frames, so their checksums must be filled in.
  ethtool -K eth0 tx off > /dev/null
  ip -batch - << END
route replace 193.167.0.0/16 via ${ipv4%.*}.2
route delete ${ipv4%.*}.0/24
route replace fd00:cafe:cafe::/48 via ${ipv6%:*}:2
route delete ${ipv6%:*}:/64
END
}

# For clients: this port opens once the server, the link and the captures are ready.
wait_for_simulator() {
  local deadline=$((SECONDS + 30))
  until (: > /dev/tcp/sim/57832) 2> /dev/null; do
    if ((SECONDS > deadline)); then
      echo "sim:57832 did not open within 30 s"
      return 1
    fi
    sleep 0.05
  done
}
