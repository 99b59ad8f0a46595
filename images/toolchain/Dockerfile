# images/cuda, with the headers and libraries of Debian's Open MPI, UCX, verbs and PSM2.
ARG BASE=debian:trixie
FROM ${BASE}

# An empty package stands in for dependencies that C programs on one host never load: ROCm with
# its LLVM, Fortran, autotools, hwloc's X11 plugins and ssh. They are most of the download.
# PSM2 exists for x86-64 alone.
RUN export DEBIAN_FRONTEND=noninteractive \
 && mkdir -p /tmp/stand-in/DEBIAN && chmod 755 /tmp/stand-in/DEBIAN \
 && printf '%s\n' 'Package: linkmatrix-stand-in' 'Version: 1' 'Architecture: all' \
      'Maintainer: linkmatrix' 'Description: stands in for unused dependencies of Open MPI' \
      'Provides: libamdhip64-5 (= 99), libhsa-runtime64-1 (= 99), libhwloc-plugins, ssh-client,' \
      ' gfortran-mod-15, libltdl-dev, libjs-jquery, libjs-jquery-ui' > /tmp/stand-in/DEBIAN/control \
 && dpkg-deb --build /tmp/stand-in && dpkg --install /tmp/stand-in.deb \
 && apt-get update \
 && apt-get install -y --no-install-recommends libibverbs-dev libopenmpi-dev libucx-dev openmpi-bin \
      $(test "$(dpkg --print-architecture)" != amd64 || echo libpsm2-dev) \
 && apt-get clean && rm -rf /var/lib/apt/lists/* /tmp/stand-in* /usr/lib/*/ucx/*rocm*
