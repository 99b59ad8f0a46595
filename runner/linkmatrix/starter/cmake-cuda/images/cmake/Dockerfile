# The image's `from` in matrix.yaml takes the place of this one. Add what your project needs.
FROM cuda
RUN apt-get update \
 && apt-get install -y --no-install-recommends cmake \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
