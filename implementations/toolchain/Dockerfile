# Compilers and headers for every stack. Nothing that runs in a test derives from this image.
ARG BASE_IMAGE=quicrig/base
FROM ${BASE_IMAGE}
ENV CARGO_HOME=/cargo CARGO_TARGET_DIR=/target CARGO_HTTP_CAINFO=/build/host-ca.crt
WORKDIR /src
# Trixie's own rustc is too old for quiche, so Rust comes from the backports of the same mirror.
# What no build reads is left out, since some storage drivers walk the whole image at every step.
RUN printf 'path-exclude=%s\n' '/usr/share/doc/*' '/usr/share/cmake-*/Help/*' '/usr/lib/*/librte_*.a' \
      '/usr/lib/llvm-*/lib/*.a' > /etc/dpkg/dpkg.cfg.d/unread \
 && apt-get update \
 && mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: trixie' | head -n 1) \
 && echo "deb $mirror trixie-backports main" > /etc/apt/sources.list.d/backports.list \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      ca-certificates clang cmake doctest-dev ethtool g++ iproute2 libbpf-dev libclang-dev libdpdk-dev \
      libssl-dev libxdp-dev make patch perl pkgconf zlib1g-dev \
 && apt-get install -y --no-install-recommends -t trixie-backports cargo rust-clippy rustc rustfmt \
 && llvm=$(rustc -vV | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p') \
 && apt-get install -y --no-install-recommends -t trixie-backports "llvm-$llvm" \
 && ln -s "/usr/bin/llvm-profdata-$llvm" /usr/local/bin/llvm-profdata \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
COPY whole-library.sh /usr/local/bin/whole-library
