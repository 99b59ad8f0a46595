# images/cuda, with what a checkout of Open MPI or UCX needs to build. No MPI, PMIx or UCX.
ARG BASE=debian:trixie
FROM ${BASE}

RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      autoconf automake flex libevent-dev libhwloc-dev libnuma-dev libtool patch perl zlib1g-dev \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
