# images/openmpi, with mpi4py's source package in /usr/src/mpi4py and what it needs to build.
ARG BASE=debian:trixie
FROM ${BASE}

RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      cython3 python3-dev python3-numpy python3-setuptools python3-wheel python3-xmlrunner \
 && apt-get clean && rm -rf /var/lib/apt/lists/*

COPY requirements.txt .linkmatrix/ca-certificates.crt /usr/local/share/mpi4py-installer/

ARG PIP_INDEX_URL
RUN cd /usr/local/share/mpi4py-installer \
 && export PYTHONDONTWRITEBYTECODE=1 HOME=/tmp \
 && PYTHONPATH="$(echo /usr/share/python-wheels/pip-*.whl)" python3 -m pip download \
      --cert ca-certificates.crt --no-cache-dir --disable-pip-version-check \
      --no-binary mpi4py --no-build-isolation --no-deps --dest /tmp -r requirements.txt \
 && mkdir /usr/src/mpi4py \
 && tar -xf /tmp/mpi4py-*.tar.gz -C /usr/src/mpi4py --strip-components 1 --no-same-owner \
 && find /tmp -mindepth 1 -delete
