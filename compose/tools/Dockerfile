# The image of a lane's holders: their agent, the programs that wire links, and tshark.
ARG BASE_IMAGE=quicrig/base
FROM ${BASE_IMAGE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      ethtool iproute2 libmimalloc3 python3 python3-xxhash tshark \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
# With this allocator tshark takes about a quarter less time.
RUN printf '#!/bin/sh\nLD_PRELOAD=libmimalloc.so.3 exec /usr/bin/tshark "$@"\n' > /usr/local/bin/tshark \
 && chmod +x /usr/local/bin/tshark
COPY agent /usr/lib/python3/dist-packages/agent
CMD ["python3", "-m", "agent"]
