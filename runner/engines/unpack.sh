#!/bin/bash
# Runs in quicrig/base, and writes a tar file of the newest Docker that Debian serves, and of a
# registry, to standard output. runc is left out: Debian's newest needs a newer glibc than most
# machines have, and every machine with Docker has its own.
set -euo pipefail
exec 3>&1 1>&2
cd /tmp

apt-get update -qq --error-on=any
# shellcheck disable=SC2016 # The variable is apt's.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: trixie' | sed -n 1p)
for suite in trixie-backports forky sid; do
  list=/etc/apt/sources.list.d/$suite.list
  echo "deb $mirror $suite main" > "$list"
  if ! apt-get update -qq --error-on=any --no-list-cleanup \
    -o "Dir::Etc::SourceList=$list" -o Dir::Etc::SourceParts=-; then
    echo "warning: apt refuses the index of $suite, so its packages are left out."
    rm "$list"
  fi
done
# With one priority for every suite, the highest version wins.
printf 'Package: *\nPin: release o=Debian*\nPin-Priority: 500\n' > /etc/apt/preferences

apt-get download -qq -o APT::Sandbox::User=root \
  containerd docker.io docker-buildx docker-cli docker-compose docker-registry
mkdir unpacked
printf '%s\n' ./*.deb | xargs -P "$(nproc)" -I{} dpkg-deb --extract {} unpacked/
for package in *.deb; do
  dpkg-deb --show "$package"
done

mkdir bin cli-plugins
mv unpacked/usr/libexec/docker/cli-plugins/* cli-plugins
find unpacked/usr/{bin,sbin} -type f -exec mv -t bin {} +
tar --create bin cli-plugins >&3
