# images/openmpi-plain, with clang and a JDK.
ARG BASE=debian:trixie
FROM ${BASE}

# The JDK's package fails where there is no folder for its manual pages.
RUN export DEBIAN_FRONTEND=noninteractive \
 && mkdir -p /usr/share/man/man1 \
 && apt-get update \
 && apt-get install -y --no-install-recommends clang default-jdk-headless \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
