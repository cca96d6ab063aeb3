# A holder's image with perf, for `--collect perf`.
ARG TOOLS_IMAGE=quicrig/tools
FROM ${TOOLS_IMAGE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends binutils linux-perf \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
