# What every tuned stack needs at run time: libxdp, DPDK with the drivers of common cards, Intel's
# AES-GCM, and the programs that prepare eth0 under upstream's runner.
ARG BASE_IMAGE=quicrig/base
FROM ${BASE_IMAGE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends ethtool iproute2 \
      libbpf1 libipsec-mb2 libssl3t64 libstdc++6 libxdp1 zlib1g \
      librte-mempool-ring25 librte-net-af-packet25 librte-net-af-xdp25 librte-net-memif25 \
      librte-net-e1000-25 librte-net-i40e25 librte-net-iavf25 librte-net-ice25 \
      librte-net-ixgbe25 librte-net-mlx5-25 librte-net-ena25 librte-net-gve25 librte-net-virtio25 \
 && mkdir /usr/share/doc/quicrig \
 && for library in DPDK=librte-eal25 libxdp=libxdp1 intel-ipsec-mb=libipsec-mb2; do \
      dpkg-query --show --showformat "${library%=*}\t\${Version}\tDebian's package\n" "${library#*=}"; \
    done > /usr/share/doc/quicrig/runtime.tsv \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
COPY entrypoint.sh /usr/local/bin/
ENTRYPOINT ["bash", "/usr/local/bin/entrypoint.sh"]
