# A JDK and no CUDA, like the machine on which a jar is first opened.
ARG BASE=debian:trixie
FROM ${BASE}

# The JDK's package links its manual pages, and fails where a slim image has no folder for them.
RUN export DEBIAN_FRONTEND=noninteractive \
 && mkdir -p /usr/share/man/man1 \
 && apt-get update \
 && apt-get install -y --no-install-recommends default-jdk-headless make \
 && apt-get clean && rm -rf /var/lib/apt/lists/*

ENV JAVA_HOME=/usr/lib/jvm/default-java
