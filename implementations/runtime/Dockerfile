# What every tuned stack needs at run time: DPDK with the drivers of common cards, and the
# programs that prepare eth0 under upstream's runner.
ARG BASE_IMAGE=quicrig/base
FROM ${BASE_IMAGE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends ethtool iproute2 libssl3t64 libstdc++6 \
      librte-mempool-ring25 librte-net-af-packet25 librte-net-af-xdp25 librte-net-memif25 \
      librte-net-e1000-25 librte-net-i40e25 librte-net-iavf25 librte-net-ice25 \
      librte-net-ixgbe25 librte-net-mlx5-25 \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
COPY entrypoint.sh /usr/local/bin/
ENTRYPOINT ["bash", "/usr/local/bin/entrypoint.sh"]
