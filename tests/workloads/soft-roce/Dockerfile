# The runtime image with QEMU, and in /guest Debian's kernel with the modules of Soft-RoCE.
ARG BASE
FROM ${BASE}

# The kernel is unpacked, not installed, which would build an initramfs for this machine.
RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      busybox cpio iproute2 kmod qemu-system-x86 xz-utils \
 && cd /tmp \
 && package=$(apt-cache depends linux-image-amd64 | grep -om1 'linux-image-[0-9].*') \
 && release=${package#linux-image-} \
 && apt-get download "$package" && dpkg-deb --extract linux-image-*.deb kernel \
 && mkdir -p /guest/modules && cp "kernel/boot/vmlinuz-$release" /guest/kernel \
 && depmod --basedir kernel/usr "$release" \
 && modprobe --dirname kernel/usr --set-version "$release" --show-depends --all \
      crc32_generic veth rdma_rxe > needed \
 && awk '$1 == "insmod" && !seen[$2]++ {print $2}' needed | while read -r module; do \
      name=$(basename "$module" .xz); \
      xz -dc "$module" > "/guest/modules/$name" && echo "$name" >> /guest/modules/order || exit; \
    done \
 && apt-get clean && rm -rf /var/lib/apt/lists/* /tmp/*
