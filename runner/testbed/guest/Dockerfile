# QEMU, and the system that its guests run: a lab host with Docker, SSH and the usual tools.
ARG BASE_IMAGE=quicrig/base
FROM ${BASE_IMAGE}
COPY kernel.sh /guest/
RUN apt-get update \
 && apt-get install -y --no-install-recommends qemu-system-x86 e2fsprogs busybox-static cpio xz-utils \
      docker.io docker-cli docker-compose ethtool iproute2 kmod openssh-server python3 sudo udev \
 && bash /guest/kernel.sh \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
COPY init disk.sh boot.sh state.py /guest/
