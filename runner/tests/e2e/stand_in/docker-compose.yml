# The contract's addresses and mounts. Nothing answers at port 1, so our simulator takes the place.
x-endpoint: &endpoint
  cap_add: [NET_ADMIN]
  depends_on: [sim]
  extra_hosts: ["server4:193.167.100.100", "server6:fd00:cafe:cafe:100::100"]
  volumes: ["$WWW:/www:ro", "$DOWNLOADS:/downloads", "$CERTS:/certs:ro"]
x-idle: &idle {image: "127.0.0.1:1/absent", networks: {left: {}}}

services:
  sim:
    container_name: sim
    image: 127.0.0.1:1/absent
    cap_add: [NET_ADMIN]
    environment: [SCENARIO, WAITFORSERVER]
    extra_hosts: ["server:193.167.100.100"]
    networks:
      left: {ipv4_address: 193.167.0.2, ipv6_address: "fd00:cafe:cafe::2"}
      right: {ipv4_address: 193.167.100.2, ipv6_address: "fd00:cafe:cafe:100::2"}
  server:
    <<: *endpoint
    container_name: server
    image: $SERVER
    environment: [ROLE=server, TESTCASE, SSLKEYLOGFILE=/logs/keys.log]
    networks:
      right: {ipv4_address: 193.167.100.100, ipv6_address: "fd00:cafe:cafe:100::100"}
  client:
    <<: *endpoint
    container_name: client
    image: $CLIENT
    environment: [ROLE=client, TESTCASE, SSLKEYLOGFILE=/logs/keys.log, REQUESTS]
    networks:
      left: {ipv4_address: 193.167.0.100, ipv6_address: "fd00:cafe:cafe::100"}
  iperf_server: *idle
  iperf_client: *idle

networks:
  left:
    enable_ipv6: true
    ipam: {config: [subnet: 193.167.0.0/24, subnet: "fd00:cafe:cafe::/64"]}
  right:
    enable_ipv6: true
    ipam: {config: [subnet: 193.167.100.0/24, subnet: "fd00:cafe:cafe:100::/64"]}
