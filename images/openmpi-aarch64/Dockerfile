# images/openmpi-plain, with clang, and the linker and libraries of aarch64.
ARG BASE=debian:trixie
FROM ${BASE}

RUN export DEBIAN_FRONTEND=noninteractive \
 && dpkg --add-architecture arm64 \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      clang g++-aarch64-linux-gnu libevent-dev:arm64 libhwloc-dev:arm64 zlib1g-dev:arm64 \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
