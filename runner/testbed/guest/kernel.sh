#!/bin/bash
# kernel.sh NAME [/SUITE]
# Takes Debian's kernel with the few modules that a guest needs. Installing the package would
# unpack four thousand of them, and emulation is slow to decompress even one.
set -euo pipefail
BOOT_MODULES='virtio_pci virtio_blk crc32c ext4'
MODULES='virtio_net igb igbvf vfio-pci vfio_iommu_type1 uio_pci_generic overlay veth dummy bonding 8021q sch_fq'

cd "$(mktemp -d)"
# The newer kernels come in several packages.
image=$(apt-cache depends "linux-image-amd64${2:-}" | grep -om 1 'linux-image-[0-9].*')
apt-cache depends "$image" | grep -oP 'Depends: \Klinux-(base|binary|modules)-[0-9].*' > parts || true
xargs apt-get download "$image" < parts
for package in ./*.deb; do dpkg-deb --extract "$package" .; done
ln -s usr/lib lib
release=$(ls lib/modules)
depmod --basedir . "$release"
files_of() {
  modprobe --dirname . --set-version "$release" --show-depends --all $1 \
    | awk '$1 == "insmod" && !seen[$2]++ {print $2}'
}

mkdir -p "/lib/modules/$release" "/guest/$1" initrd/{dev,root}
cp lib/modules/"$release"/modules.{builtin*,order} "/lib/modules/$release"
for file in $(files_of "$MODULES"); do
  xz --decompress --stdout "$file" > "/lib/modules/$release/$(basename "$file" .xz)"
done
depmod "$release"

cp /usr/bin/busybox initrd/
{
  echo '#!/busybox sh'
  for file in $(files_of "$BOOT_MODULES"); do
    xz --decompress --stdout "$file" > "initrd/$(basename "$file" .xz)"
    echo "/busybox insmod /$(basename "$file" .xz)"
  done
  echo '/busybox mount -t devtmpfs dev /dev && /busybox mount -t ext4 /dev/vda /root'
  echo 'exec /busybox switch_root /root /init'
} > initrd/init
chmod +x initrd/init
(cd initrd && find . | cpio --quiet --create --format=newc) > "/guest/$1/initrd"
cp "$(find . -type f -name 'vmlinuz*' | head -n 1)" "/guest/$1/vmlinuz"
rm -rf "$PWD"
