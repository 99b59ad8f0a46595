# The image's `from` in matrix.yaml takes the place of this one.
FROM debian:trixie
RUN apt-get update \
 && apt-get install -y --no-install-recommends gcc libc6-dev make \
 && apt-get clean
