# The least that builds a checkout of Open MPI: no CUDA, and no Fortran compiler.
ARG BASE=debian:trixie
FROM ${BASE}

RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      autoconf automake bzip2 ccache flex g++ gcc libc6-dev libevent-dev libhwloc-dev libtool make \
      patch perl pkg-config python3 zlib1g-dev \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
