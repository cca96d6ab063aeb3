# Adds to lane.yml a holder that is lent a capture port, and runs dumpcap on it for each cell.
services:
  capture:
    image: ${TOOLS_IMAGE}
    container_name: ${LANE}-capture
    network_mode: none
    cap_add: [NET_ADMIN, NET_RAW, SYS_ADMIN]
    stdin_open: true
    logging: {driver: none}
    tmpfs: ["/logs"]
    labels:
      quicrig.run: ${RUN_ID}
      quicrig.owner: ${RUN_OWNER}
      quicrig.lane: ${LANE}
