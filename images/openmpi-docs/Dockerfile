# Sphinx, with what Open MPI's docs/requirements.txt asks for.
ARG BASE=debian:trixie
FROM ${BASE}

RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      python3-recommonmark python3-sphinx python3-sphinx-rtd-theme \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
