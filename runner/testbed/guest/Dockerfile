# QEMU, and the system that its guests run: a lab host with Docker, SSH and the usual tools.
ARG BASE_IMAGE=quicrig/base
FROM ${BASE_IMAGE}
RUN apt-get update \
 && mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: trixie' | head -n 1) \
 && echo "deb $mirror trixie-backports main" > /etc/apt/sources.list.d/backports.list \
 && apt-get update \
 && apt-get install -y --no-install-recommends qemu-system-x86 e2fsprogs busybox-static cpio xz-utils \
      docker.io docker-cli docker-compose ethtool iproute2 kmod openssh-server python3 sudo tcpdump udev
COPY kernel.sh /guest/
RUN apt-get update \
 && bash /guest/kernel.sh stable \
 && bash /guest/kernel.sh newest /trixie-backports \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
COPY init disk.sh boot.sh state.py /guest/
