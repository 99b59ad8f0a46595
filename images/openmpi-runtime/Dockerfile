# A machine with no GPU: the libraries that a built Open MPI needs, and no MPI, toolkit or driver.
ARG BASE=debian:trixie
FROM ${BASE}

RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      libevent-core-2.1-7t64 libevent-pthreads-2.1-7t64 libhwloc15 libnuma1 \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
