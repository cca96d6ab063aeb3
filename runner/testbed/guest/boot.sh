#!/bin/bash
# boot.sh NAME NUMBER PORTS [OPTION]...
# Runs a guest whose igb ports share hub 0. Its sshd is on this container's port 2200 + NUMBER.
set -euo pipefail
name=$1 number=$2 count=$3
shift 3
ports=()
for port in $(seq "$count"); do
  ports+=(
    -device "pcie-root-port,id=slot$port,chassis=$port,addr=$port"
    -netdev "hubport,id=port$port,hubid=0"
    -device "igb,bus=slot$port,netdev=port$port,mac=52:54:00:00:0$number:0$port,romfile="
  )
done
# The kernel takes a timer that is late, or a CPU that is held up, for a broken one.
on_a_busy_machine="no_timer_check nosoftlockup rcupdate.rcu_cpu_stall_suppress=1"
exec qemu-system-x86_64 -accel tcg,thread=multi -cpu max -smp 2 -m 3G -M q35,kernel-irqchip=split \
  -nodefaults -display none -no-reboot -serial "file:/state/$name.log" -pidfile "/state/$name.pid" \
  -monitor "tcp:127.0.0.1:$((2300 + number)),server=on,wait=off" \
  -device intel-iommu,intremap=on,caching-mode=on "${ports[@]}" \
  -netdev "user,id=lan,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:$((2200 + number))-:22" \
  -device virtio-net-pci,netdev=lan,addr=9,romfile= \
  -drive file=/state/disk,format=raw,if=virtio,snapshot=on,cache=unsafe \
  -kernel /guest/vmlinuz -initrd /guest/initrd \
  -append "console=ttyS0 quiet intel_iommu=on iommu=pt panic=-1 mitigations=off $on_a_busy_machine name=$name" "$@"
