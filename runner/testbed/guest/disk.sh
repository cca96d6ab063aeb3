#!/bin/bash
# Makes the guests' disk from this container's own files, /state/product and the images on
# standard input. An engine of our own unpacks those here, which under emulation takes minutes.
set -euo pipefail
tree=/state/tree
mkdir "$tree"
tar --directory / --create --one-file-system --exclude='./usr/share/'{doc,locale,man,qemu} \
  --exclude='./usr/bin/qemu-*' --exclude=./.dockerenv . | tar --directory "$tree" --extract

dockerd --data-root="$tree/var/lib/docker" --storage-driver=overlay2 \
  --iptables=false --ip6tables=false --ip-forward=false --bridge=none > /state/docker.log 2>&1 &
until docker version > /dev/null 2>&1; do
  kill -0 $! || { cat /state/docker.log >&2; exit 1; }
  sleep 0.2
done
docker load --quiet
kill $!
wait

cp -r /state/product/bin/quicrig "$tree/usr/local/bin/"
sed -i '1c #!/usr/bin/python3' "$tree/usr/local/bin/quicrig"
packages=$(python3 -c 'import site; print(site.getsitepackages()[0])')
mkdir -p "$tree$packages"
cp -r /state/product/. "$tree$packages"
chroot "$tree" python3 -m compileall -q -x /data/ "$packages"
install /guest/init "$tree/init"

# `lab` is not root, but may use Docker and sudo.
chroot "$tree" useradd --create-home --groups docker --password '*' lab
echo 'lab ALL=(ALL) NOPASSWD: ALL' > "$tree/etc/sudoers.d/lab"
install --mode=644 /state/keys/user.pub "$tree/etc/ssh/authorized_keys"
install --mode=600 /state/keys/host "$tree/etc/ssh/host_key"
printf '%s\n' 'HostKey /etc/ssh/host_key' 'AuthorizedKeysFile /etc/ssh/authorized_keys' 'UsePAM no' \
  > "$tree/etc/ssh/sshd_config"

mkfs.ext4 -q -O ^has_journal,^metadata_csum -d "$tree" /state/disk 6G
rm -rf "$tree"
