#!/bin/bash
# Takes Debian's kernel with the few modules that a guest needs. Installing the package would
# unpack four thousand of them, and emulation is slow to decompress even one.
set -euo pipefail
BOOT_MODULES='virtio_blk crc32c_generic ext4'
MODULES='virtio_net igb igbvf vfio-pci vfio_iommu_type1 overlay veth dummy bonding 8021q sch_fq'

cd "$(mktemp -d)"
apt-get download "$(apt-cache depends linux-image-amd64 | awk '/Depends/ {print $2; exit}')"
dpkg-deb --extract ./*.deb .
ln -s usr/lib lib
release=$(ls lib/modules)
depmod --basedir . "$release"
files_of() {
  modprobe --dirname . --set-version "$release" --show-depends --all $1 \
    | awk '$1 == "insmod" && !seen[$2]++ {print $2}'
}

mkdir -p "/lib/modules/$release" initrd/{dev,root}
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
(cd initrd && find . | cpio --quiet --create --format=newc) > /guest/initrd
cp "boot/vmlinuz-$release" /guest/vmlinuz
rm -rf "$PWD"
