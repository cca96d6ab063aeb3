# The parent of the stock peers. One installation for all four is much quicker than one each.
ARG BASE_IMAGE=quicrig/base
FROM ${BASE_IMAGE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends ethtool iproute2 \
      curl nginx ngtcp2-client ngtcp2-server \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /etc/ssl/private/*
COPY *.sh nginx.conf /peer/
ENTRYPOINT ["bash", "/peer/entrypoint.sh"]
