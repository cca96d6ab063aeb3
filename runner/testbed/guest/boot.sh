#!/bin/bash
# boot.sh NAME NUMBER KERNEL [OPTION]...
# Runs a guest. The options give it its cards, and its sshd is on this container's port 2200 + NUMBER.
set -euo pipefail
name=$1 number=$2 kernel=$3
shift 3
# The kernel takes a timer that is late, or a CPU that is held up, for a broken one.
on_a_busy_machine="no_timer_check nosoftlockup rcupdate.rcu_cpu_stall_suppress=1"
exec qemu-system-x86_64 -accel tcg,thread=multi -cpu max -smp 2,sockets=2 -m 3G -M q35,kernel-irqchip=split \
  -nodefaults -display none -no-reboot -serial "file:/state/$name.log" -pidfile "/state/$name.pid" \
  -monitor "tcp:127.0.0.1:$((2300 + number)),server=on,wait=off" "$@" \
  -netdev "user,id=lan,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:$((2200 + number))-:22" \
  -device virtio-net-pci,netdev=lan,bus=pcie.0,addr=9,romfile= \
  -drive id=disk,file=/state/disk,format=raw,if=none,snapshot=on,cache=unsafe \
  -device virtio-blk-pci,drive=disk,bus=pcie.0,addr=8 \
  -kernel "/guest/$kernel/vmlinuz" -initrd "/guest/$kernel/initrd" \
  -append "console=ttyS0 quiet intel_iommu=on iommu=pt panic=-1 mitigations=off $on_a_busy_machine name=$name"
