# images/openmpi-plain, with gcc and clang for aarch64, and its libraries in place of the host's.
ARG BASE=debian:trixie
FROM ${BASE}

RUN export DEBIAN_FRONTEND=noninteractive \
 && dpkg --add-architecture arm64 \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      clang g++-aarch64-linux-gnu libevent-dev:arm64 libhwloc-dev:arm64 zlib1g-dev:arm64 \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
