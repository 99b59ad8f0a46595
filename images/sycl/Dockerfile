# Intel's DPC++ and its OpenCL device for the CPU, in /opt/dpcpp. x86-64 only.
ARG BASE=debian:trixie
FROM ${BASE}

RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      binutils g++ libc6-dev make python3 python3-pip-whl \
 && apt-get clean && rm -rf /var/lib/apt/lists/*

COPY conda_create.py install_dpcpp.py requirements.txt .linkmatrix/ca-certificates.crt \
     /usr/local/share/dpcpp-installer/

ARG DPCPP=2025.3
ARG PIP_INDEX_URL
ARG CONDA_CHANNEL_ALIAS
# The loader's folders are read in order of name, so Debian's libraries keep their lead.
RUN cd /usr/local/share/dpcpp-installer \
 && export SSL_CERT_FILE="$PWD/ca-certificates.crt" PYTHONDONTWRITEBYTECODE=1 HOME=/tmp \
 && PYTHONPATH="$(echo /usr/share/python-wheels/pip-*.whl)" python3 -m pip install \
      --cert "$SSL_CERT_FILE" --no-cache-dir --no-compile --disable-pip-version-check \
      --root-user-action ignore --target /tmp/client -r requirements.txt \
 && PYTHONPATH=/tmp/client python3 install_dpcpp.py "$DPCPP" /opt/dpcpp \
 && echo /opt/dpcpp/lib > /etc/ld.so.conf.d/zz-dpcpp.conf && ldconfig \
 && find /tmp -mindepth 1 -delete

ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/dpcpp/bin \
    OCL_ICD_VENDORS=/opt/dpcpp/etc/OpenCL/vendors
