# images/openmpi, with the headers and libraries of as many of Open MPI's components as can be had.
# x86-64 only, as PSM2 is.
ARG BASE=debian:trixie
FROM ${BASE}

# Open MPI wants ROCm in a folder with include and lib, which Debian's multiarch layout is not.
# UCX's ROCm modules would load LLVM into every rank.
RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      abigail-tools gfortran libamdhip64-dev libfabric-dev libnl-route-3-dev libpsm2-dev \
      libucx-dev python3-numpy \
 && apt-get clean && rm -rf /var/lib/apt/lists/* /usr/lib/*/ucx/*rocm* \
 && mkdir -p /opt/rocm/include /opt/rocm/lib \
 && ln -s /usr/include/hip /opt/rocm/include \
 && ln -s /usr/lib/*/libamdhip64.so /opt/rocm/lib

COPY conda_create.py install_from_conda.py requirements.txt .linkmatrix/ca-certificates.crt \
     /usr/local/share/conda-installer/

ARG PIP_INDEX_URL
ARG CONDA_CHANNEL_ALIAS
RUN cd /usr/local/share/conda-installer \
 && export SSL_CERT_FILE="$PWD/ca-certificates.crt" PYTHONDONTWRITEBYTECODE=1 HOME=/tmp \
 && PYTHONPATH="$(echo /usr/share/python-wheels/pip-*.whl)" python3 -m pip install \
      --cert "$SSL_CERT_FILE" --no-cache-dir --no-compile --disable-pip-version-check \
      --root-user-action ignore --target /tmp/client -r requirements.txt \
 && PYTHONPATH=/tmp/client python3 install_from_conda.py /opt/conda \
 && echo /opt/conda/lib > /etc/ld.so.conf.d/conda.conf && ldconfig \
 && find /tmp -mindepth 1 -delete
