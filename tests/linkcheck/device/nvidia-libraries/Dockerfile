# The CUDA image with some of NVIDIA's libraries in /opt/nvidia, fetched by its own installer.
ARG BASE
FROM ${BASE}

ARG CUDA
ARG PIP_INDEX_URL
ARG CONDA_CHANNEL_ALIAS
RUN cd /usr/local/share/cuda-installer \
 && export SSL_CERT_FILE="$PWD/ca-certificates.crt" PYTHONDONTWRITEBYTECODE=1 HOME=/tmp \
 && PYTHONPATH="$(echo /usr/share/python-wheels/pip-*.whl)" python3 -m pip install \
      --cert "$SSL_CERT_FILE" --no-cache-dir --target /tmp/client -r requirements.txt \
 && PYTHONPATH=/tmp/client python3 -c 'import asyncio, sys, install_cuda as cuda; \
      cuda.PACKAGES = ["libcublas", "libcurand", "libnvjpeg"]; \
      asyncio.run(cuda.fetch(sys.argv[1], "/opt/nvidia"))' "$CUDA" \
 && find /tmp -mindepth 1 -delete
