# gcc, g++, make and nvcc, with CUDA in /usr/local/cuda and no MPI.
ARG BASE=debian:trixie
FROM ${BASE}

# This layer comes before ARG CUDA, so that all CUDA versions share it.
RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      binutils ccache g++ gcc libc6-dev make pkg-config python3 python3-pip-whl \
 && apt-get clean && rm -rf /var/lib/apt/lists/*

COPY conda_create.py install_cuda.py requirements.txt .linkmatrix/ca-certificates.crt \
     /usr/local/share/cuda-installer/

ARG CUDA=12.9
ARG PIP_INDEX_URL
ARG CONDA_CHANNEL_ALIAS
RUN cd /usr/local/share/cuda-installer \
 && export SSL_CERT_FILE="$PWD/ca-certificates.crt" PYTHONDONTWRITEBYTECODE=1 HOME=/tmp \
 && PYTHONPATH="$(echo /usr/share/python-wheels/pip-*.whl)" python3 -m pip install \
      --cert "$SSL_CERT_FILE" --no-cache-dir --no-compile --disable-pip-version-check \
      --root-user-action ignore --target /tmp/client -r requirements.txt \
 && PYTHONPATH=/tmp/client python3 install_cuda.py "$CUDA" /usr/local/cuda \
 && echo /usr/local/cuda/lib64 > /etc/ld.so.conf.d/cuda.conf && ldconfig \
 && find /tmp -mindepth 1 -delete

ENV PATH=/usr/local/cuda/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    CUDA_HOME=/usr/local/cuda
