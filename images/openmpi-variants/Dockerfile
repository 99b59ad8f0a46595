# images/openmpi-plain, with clang and a JDK.
ARG BASE=debian:trixie
FROM ${BASE}

RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends clang default-jdk-headless \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
