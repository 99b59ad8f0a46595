version: 1

# Open MPI promises its applications the MPI and OpenSHMEM interfaces, and what its headers and
# Fortran modules make them import. Any other export may go. The last match decides.
x-openmpi-internals: &openmpi-internals [
  "*",
  "!MPI_*", "!PMPI_*", "!MPIX_*", "!PMPIX_*", "!OMPI_C_MPI_*", "!OMPI_Affinity_str",
  # Fortran
  "!mpi_*", "!pmpi_*", "!mpix_*", "!pmpix_*", "!__mpi_*", "!ompi_f08_*", "!ompi_buffer_detach_f08",
  # OpenSHMEM
  "!shmem*", "!pshmem*", "!SHMEM*", "!PSHMEM*", "!oshmem_ctx_default", "!oshmem_team_shared",
  "!oshmem_team_world", "!*start_pes*", "!*my_pe", "!*num_pes", "!*shmalloc", "!*shrealloc",
  "!*shfree", "!globalexit", "mca_*",
  # The predefined handles, less the internal names that begin as they do
  "!ompi_mpi_*", "!ompi_message_null", "!ompi_message_no_proc", "!ompi_request_null",
  "ompi_mpi_*_addr", "ompi_mpi_*_handler", "ompi_mpi_abort*", "ompi_mpi_bootstrap_*",
  ompi_mpi_comm_epoch, ompi_mpi_comm_parent, ompi_mpi_communicators, "ompi_mpi_compat_*",
  "ompi_mpi_dynamics_*", "ompi_mpi_errc*", "ompi_mpi_errnum_*", "ompi_mpi_event_*",
  "ompi_mpi_f90_*", ompi_mpi_finalize, ompi_mpi_init, "ompi_mpi_instance_[!n]*",
  ompi_mpi_main_thread, ompi_mpi_oversubscribed, ompi_mpi_param_check, ompi_mpi_register_params,
  "ompi_mpi_show_*", "ompi_mpi_spc_*", ompi_mpi_state, "ompi_mpi_thread_*", ompi_mpi_windows,
  ompi_mpi_yield_when_idle, "ompi_mpi_*_convertor", "ompi_mpi_*_mutex", "ompi_mpi_have_*",
  ompi_mpi_keep_fqdn_hostnames, ompi_mpi_preconnect_mpi,
]

matrices:
  pingpong:
    axes:
      layer: [mpi, tcp, ibverbs, psm2, ucp, portals, cuda]
      cuda_link: [static, dso]
      cuda: [12.9, 13.2]
      cuarch:
        values: [sm_70, sm_80, sm_90, compute_80]
        when: layer == "cuda"
    exclude:
      - when: cuda >= "13" and cuarch == "sm_70"
        reason: CUDA 13 compiles for sm_75 and newer
  jni:
    axes:
      cuda: [12.9, 13.2]
      cuarch: [sm_80, sm_90]  # one jar has the code of both
  sycl:
    axes:
      dpcpp: [2025.3]
  openmpi:
    axes:
      mode: [dso, mca-static, static-only, no-cuda]
      cuda: [12.9, 13.2]
      libcuda:
        values: [named, found, found-twice]
        when: mode != "no-cuda"
      ucx: [none, cuda]
      app: [pingpong, pingpong-cuda, mpi4py]
      layer:
        values: [sm, tcp, ucx]
        when: app != "mpi4py"
      cuarch:
        values: [sm_80, sm_90]
        when: app == "pingpong-cuda"
    exclude:
      - {layer: ucx, ucx: none, reason: this Open MPI is built without UCX}
      - {mode: static-only, ucx: cuda, reason: "UCX loads its CUDA support as plugins, so it is never static"}
      - when: mode == "no-cuda" and (cuda != "12.9" or ucx != "none" or app == "pingpong-cuda")
        reason: the control is built once, and has no CUDA
      - when: app == "mpi4py" and (mode != "dso" or ucx != "none" or cuda != "12.9")
        reason: mpi4py's suite is long and uses no CUDA, so it runs on the default build
      - when: >-
          libcuda == "found-twice" and not
          (mode == "dso" and cuda == "12.9" and ucx == "none" and app == "pingpong" and layer == "sm")
        reason: one cell is enough to show how configure searches
  openmpi-debug:
    axes:
      cuda: [12.9]
      suite: [components, mpich, mpi4py]
  openmpi-aarch64:
    on_change: [aarch64/, arm64/, /opal/include/opal/sys, /opal/mca/patcher, /config/opal_config_asm.m4]
    axes:
      variant: [aarch64]
  openmpi-no-fortran:
    on_change: ["*.m4", configure.ac, autogen.pl, /config/oac]
    axes:
      fortran: [none]
  openmpi-dist:
    on_change: [Makefile.*, configure.ac, autogen.pl, /config/distscript.sh, /examples]
    axes:
      tarball: [gzip]
  openmpi-variants:
    axes:
      cuda: [12.9]  # only for the image in which MPICH's suite is compiled
      variant: [clang, asan, no-dlopen, java]
  openmpi-docs:
    axes:
      builder: [man, html]

profiles:
  # The bundled images have no Portals 4, and looking for it would cost every run a container.
  default: {matrices: [pingpong], axes: {cuda: [12.9]}, where: layer != "portals"}
  portals: {matrices: [pingpong], axes: {cuda: [12.9], layer: [portals]}}
  backport:
    matrices: [openmpi, openmpi-debug, openmpi-aarch64, openmpi-no-fortran, openmpi-dist, openmpi-docs]
    axes: {cuda: [12.9], app: [pingpong, pingpong-cuda], cuarch: [sm_90], builder: [man]}
    where: >-
      matrix != "openmpi"
      or (mode == "dso" and libcuda == "named" and ucx == "none")
      or (mode == "mca-static" and libcuda == "found" and ucx == "cuda")
  nightly:
    refresh: true
    # Each way to find libcuda is tried with one kind of UCX, which halves the Open MPI builds.
    where: &a-dozen-builds >-
      not (libcuda == "named" and ucx == "cuda") and not (libcuda == "found" and ucx == "none")
  release: {require: [gpu], locked: true, no_cache: true}
  openmpi:
    matrices:
      - openmpi
      - openmpi-debug
      - openmpi-aarch64
      - openmpi-no-fortran
      - openmpi-dist
      - openmpi-variants
      - openmpi-docs
    where: *a-dozen-builds
  jni: {matrices: [jni]}
  sycl: {matrices: [sycl]}

images:
  base: {debian: trixie}
  cuda: {build: images/cuda, from: base, args: {CUDA: "${cuda}"}}
  toolchain: {build: images/toolchain, from: cuda}
  runtime: {build: images/runtime, from: base}  # as at a customer's site: no CUDA, no compiler
  jvm: {build: images/jvm, from: base}
  sycl: {build: images/sycl, from: base, args: {DPCPP: "${dpcpp}"}}
  openmpi: {build: images/openmpi, from: cuda}
  openmpi-runtime: {build: images/openmpi-runtime, from: base}
  openmpi-docs: {build: images/openmpi-docs, from: base}
  openmpi-debug: {build: images/openmpi-debug, from: openmpi}
  openmpi-plain: {build: images/openmpi-plain, from: base}
  openmpi-aarch64: {build: images/openmpi-aarch64, from: openmpi-plain}
  openmpi-dist: {build: images/openmpi-docs, from: openmpi-plain}
  openmpi-variants: {build: images/openmpi-variants, from: openmpi-plain}
  mpi4py: {build: images/mpi4py, from: toolchain}

builds:
  pingpong:
    when: matrix == "pingpong"
    image: &pingpong-image toolchain
    source: {dir: workloads/pingpong, ignore: [/build, /README.md]}
    uses: [layer, cuda_link, cuarch]
    optional_needs: [image-has-portals]
    memory: 4g
    timeout: 10m
    caches: [ccache]  # the cells differ in few files
    run: |
      if [[ -d /usr/lib/ccache ]]; then  # the host engine's machine may have none
        export PATH=/usr/lib/ccache:$PATH CCACHE_DIR=$CACHE_CCACHE
        export CC=gcc NVCC="ccache ${CUDA_HOME:-/usr/local/cuda}/bin/nvcc"
      fi
      make -j"$JOBS" install "HAVE_${LAYER^^}=1" PREFIX="$OUT/bin"

  jni-classes:
    when: matrix == "jni"
    image: jvm
    source: {dir: workloads/jni, ignore: [/build, /install, /README.md]}
    uses: []
    run: make classes PREFIX="$OUT"
  jni-native:
    when: matrix == "jni"
    image: cuda
    source: {dir: workloads/jni, ignore: [/build, /install, /README.md]}
    needs: [jni-classes]
    uses: []
    run: make -j"$JOBS" native CUARCH="sm_80 sm_90" CLASSES="$OUT_JNI_CLASSES" PREFIX="$OUT"
  jni:
    when: matrix == "jni"
    image: jvm
    source: {dir: workloads/jni, ignore: [/build, /install, /README.md]}
    needs: [jni-classes, jni-native]
    uses: []
    run: make jar CLASSES="$OUT_JNI_CLASSES" NATIVE="$OUT_JNI_NATIVE" PREFIX="$OUT"
  sycl:
    when: matrix == "sycl"
    image: sycl
    source: {dir: workloads/sycl, ignore: [/build, /install, /README.md]}
    uses: []
    run: make -j"$JOBS" install PREFIX="$OUT"

  # Three folders of scripts, so that editing a test or a variant does not rebuild the rest.
  openmpi-recipe: &openmpi-scripts
    when: '"openmpi" in matrix and matrix != "openmpi-docs"'
    image: base
    source: {dir: workloads/openmpi/recipe}
    uses: []
    memory: 1g
    cost: 1s
    run: cp ./* "$OUT"

  openmpi-harness:
    <<: *openmpi-scripts
    source: {dir: workloads/openmpi/harness}

  openmpi-variant-recipe:
    <<: *openmpi-scripts
    when: matrix in ["openmpi-aarch64", "openmpi-dist", "openmpi-variants"]
    source: {dir: workloads/openmpi/variants}

  ucx:
    when: matrix == "openmpi" and ucx == "cuda"
    image: openmpi
    source: {debian: ucx=1.13.1-1}
    uses: []
    caches: [ccache]
    memory: 8g
    timeout: 1h
    cost: 2m
    run: |
      export PATH=/usr/lib/ccache:$PATH CCACHE_DIR=$CACHE_CCACHE
      # Debian's tarball has no configure, and renames a folder that configure.ac lists.
      [[ -d debian ]] || mv debian.upstream debian
      [[ -f configure ]] || ./autogen.sh
      # UCX builds with -Werror, and this release is older than the compiler.
      contrib/configure-release-mt --prefix="$OUT" --with-cuda="$CUDA_HOME" CFLAGS=-Wno-error \
        --disable-static --disable-dependency-tracking --without-java --without-go
      # The libraries alone: its sample programs do not compile with gcc 13 and later.
      for part in ucm ucs uct ucp; do make -C src/$part -j "$JOBS" install; done
      make install-data-am

  # Once for all optimized builds with shared libraries.
  openmpi-prrte:
    when: matrix == "openmpi" and mode != "static-only"
    image: openmpi
    source:
      debian: &openmpi-source openmpi=5.0.7-1
      ignore: [/*, "!/3rd-party", /3rd-party/*, "!/3rd-party/openpmix", "!/3rd-party/prrte"]
    uses: []
    needs: [openmpi-recipe]
    caches: [ccache]
    memory: 8g
    incremental: ["*.c", "!*_lex.c"]
    abi_ignore: ["*"]
    timeout: 1h
    cost: 4m
    run: '"$OUT_OPENMPI_RECIPE/build-prrte"'

  openmpi:
    when: matrix == "openmpi"
    image: openmpi
    source: &openmpi-without-manual
      debian: *openmpi-source
      # configure needs the folder docs and its Makefile, so it cannot go as a whole.
      ignore: [
        /docs/**/*.rst, /docs/**/*.png, /docs/conf.py, /docs/llms.txt, /docs/html, /docs/man,
        /.github, /.ci, /*.md, "!/README.md",
      ]
    uses: [mode, libcuda, ucx]
    needs: [openmpi-recipe]
    optional_needs: [openmpi-prrte, ucx]
    caches: [ccache]
    memory: 8g
    keep_tree: true
    incremental: &openmpi-left-to-make
      - /ompi/**/*.[ch]
      - /ompi/**/*.c.in
      - /opal/**/*.[ch]
      - /oshmem/**/*.[ch]
      - /test/**/*.[ch]
      - /examples/*
      - /3rd-party/*/src/**/*.c
      - Makefile.am
      - Makefile.include
      # configure reads some of these, and autogen.pl or flex writes others.
      - "!/*/include/**"
      - "!/ompi/mpi/fortran/**"
      - "!/ompi/mpiext/**/*.h"
      - "!/opal/mca/installdirs/**"
      - "!*_lex.c"
    abi_ignore: *openmpi-internals
    timeout: 2h
    cost: 10m
    run: '"$OUT_OPENMPI_RECIPE/build-openmpi"'

  # Debian's libfabric leaves out usNIC, and with it the one header that Open MPI needs.
  usnic-header:
    when: matrix == "openmpi-debug"
    image: base
    source: {debian: libfabric=2.1.0-1.1}
    uses: []
    memory: 1g
    cost: 1s
    run: install -D -m 644 -t "$OUT/rdma" prov/usnic/src/fi_ext_usnic.h

  openmpi-debug:
    when: matrix == "openmpi-debug"
    image: openmpi-debug
    source: *openmpi-without-manual
    uses: []
    needs: [openmpi-recipe, usnic-header]
    caches: [ccache]
    memory: 8g
    keep_tree: true
    coverage: true
    incremental: *openmpi-left-to-make
    abi_ignore: *openmpi-internals
    timeout: 2h
    cost: 15m
    run: '"$OUT_OPENMPI_RECIPE/build-openmpi-debug"'

  openmpi-variant: &openmpi-variant
    when: matrix == "openmpi-variants"
    image: openmpi-variants
    source: *openmpi-without-manual
    uses: [variant]
    needs: [openmpi-recipe, openmpi-variant-recipe]
    caches: [ccache]
    memory: 8g
    abi_ignore: *openmpi-internals
    timeout: 2h
    cost: 8m
    run: '"$OUT_OPENMPI_VARIANT_RECIPE/build-openmpi-variant" "$VARIANT"'

  openmpi-aarch64:
    <<: *openmpi-variant
    when: matrix == "openmpi-aarch64"
    image: openmpi-aarch64
    incremental: *openmpi-left-to-make

  openmpi-from-dist:
    <<: *openmpi-variant
    when: matrix == "openmpi-dist"
    image: openmpi-dist
    source: {debian: *openmpi-source}
    uses: []
    cost: 15m
    run: '"$OUT_OPENMPI_VARIANT_RECIPE/build-openmpi-from-dist"'

  # With no options, as a user would try it first.
  openmpi-configure-without-fortran:
    when: matrix == "openmpi-no-fortran"
    image: openmpi-plain
    source: *openmpi-without-manual
    uses: []
    needs: [openmpi-recipe]
    memory: 4g
    timeout: 1h
    cost: 4m
    run: |
      "$OUT_OPENMPI_RECIPE/regenerate-openmpi"
      ./configure
      grep 'define OMPI_BUILD_FORTRAN_BINDINGS 0' opal/include/opal_config.h > "$OUT/fortran"

  openmpi-docs:
    when: matrix == "openmpi-docs"
    image: openmpi-docs
    source:
      debian: *openmpi-source
      ignore: [/docs/html, /docs/man, /config, /ompi, /opal, /oshmem, /test]
    uses: [builder]
    timeout: 1h
    memory: 4g
    run: |
      # mpirun's page includes PRRTE's, which Open MPI's Makefile would copy here.
      mkdir -p docs/schizo-ompi-rst-content
      cp 3rd-party/prrte/src/mca/schizo/ompi/*.rstxt docs/schizo-ompi-rst-content
      cp -r 3rd-party/prrte/src/docs/prrte-rst-content docs
      # `dummy` writes nothing, but resolves the references of the pages that `man` leaves out.
      for builder in "$BUILDER" dummy; do
        sphinx-build -q -W --keep-going -j "$JOBS" -b "$builder" -d doctrees docs "$OUT"
      done

  openmpi-pingpong:
    when: matrix == "openmpi" and app != "mpi4py"
    image: openmpi
    source: {dir: workloads/pingpong, ignore: [build, /README.md]}
    uses: [mode, app, cuarch]
    needs: [openmpi, openmpi-harness]
    trees: false
    memory: 4g
    run: |
      source "$OUT_OPENMPI_HARNESS/environment"
      [[ $APP == pingpong-cuda ]] && with_cuda=1 || with_cuda=0
      make -j "$JOBS" install HAVE_MPI=1 HAVE_CUDA=$with_cuda MPICC=mpicc PREFIX="$OUT/bin"

  # Both suites are compiled against Debian's Open MPI, and run with the one under test. So no
  # backport compiles them again, and each shows that an older application still works.
  mpi4py:
    when: app == "mpi4py" or suite == "mpi4py"
    image: mpi4py
    uses: []
    timeout: 30m
    memory: 4g
    run: |
      cp -r /usr/src/mpi4py/. .
      # The bindings are not what is tested, and optimizing them takes minutes.
      CFLAGS='-O0 -g0' python3 setup.py build --build-lib "$OUT"
      cp -r test "$OUT"

  mpich-tests:
    when: suite in ["components", "mpich"] or matrix == "openmpi-variants"
    image: toolchain
    source: {debian: mpich=4.3.0+really4.2.1-1, ignore: [/*, "!/test", /test/*, "!/test/mpi"]}
    uses: []
    timeout: 30m
    memory: 4g
    cost: 3m
    run: |
      cd test/mpi
      ./configure CC=mpicc CFLAGS=-O0 MPIEXEC=mpiexec --enable-strictmpi --disable-fortran \
        --disable-cxx --disable-shared --disable-dependency-tracking
      make -C dtpools -j "$JOBS"
      make -C util -j "$JOBS" libmtest_single.la
      large_counts=(--old-file={pt2pt_large,coll_large,uoplong_large,type_large})  # not in 5.0
      for folder in pt2pt coll rma io comm info datatype; do
        make -C $folder -j "$JOBS" "${large_counts[@]}"
        find $folder -type f '(' -executable -o -name testlist -o -name testlist.dtp ')' \
          -exec cp --parents -t "$OUT" {} +
      done

checks:
  starts-without-cuda:
    build: pingpong
    uses: []
    when: layer != "portals"
    image: runtime
    files: [bin/pingpong]
    require_needed: [libmpi.so*]
    forbid_needed: [libcuda.so*, libcudart.so*]
  links-ucx:
    build: pingpong
    uses: []
    when: layer == "ucp"
    image: runtime
    require_needed: [libucp.so*]
  links-verbs:
    build: pingpong
    uses: []
    when: layer == "ibverbs"
    image: runtime
    require_needed: [libibverbs.so*]
  links-psm2:
    build: pingpong
    uses: []
    when: layer == "psm2"
    image: runtime
    require_needed: [libpsm2.so*]
  # In the build's image, since `runtime` has no Portals 4.
  links-portals:
    build: pingpong
    uses: []
    when: layer == "portals"
    require_needed: [libportals.so*, libmpi.so*]
    forbid_needed: [libcuda.so*, libcudart.so*]
  cuda-in-the-program:
    build: pingpong
    uses: []
    when: layer == "cuda" and cuda_link == "static"
    image: runtime
    cudart: static
    cuarch: ["${cuarch}"]
  cuda-in-the-plugin:
    build: pingpong
    uses: []
    when: layer == "cuda" and cuda_link == "dso"
    files: [bin/pingpong-cuda.so]
    require_needed: [libcudart.so*]
    cudart: shared
    cuarch: ["${cuarch}"]

  jni-library:
    when: matrix == "jni"
    build: jni
    uses: []
    files: ["vectors.jar!/native/libvectors.so"]
    cudart: static
    forbid_needed: [libcuda.so*, libcudart.so*]
    require_exports:
      - Java_workload_Vectors_gpuStatus
      - Java_workload_Vectors_sumOfSquaresOnHost
      - Java_workload_Vectors_sumOfSquaresOnGpu
    allow_exports: [Java_*]
    cuarch: [sm_80, sm_90]
    runs_on: [{gpu: sm_80, driver_cuda: "13.0"}, {gpu: sm_90, driver_cuda: "13.0"}]
  jni-stub:
    when: matrix == "jni"
    build: jni
    uses: []
    files: ["vectors.jar!/native/libvectorsjni.so"]
    cudart: none
    require_needed: [libvectors.so]
    allow_exports: []
  sycl-images:
    when: matrix == "sycl"
    build: sycl
    uses: []
    files: [bin/triangles]
    require_needed: [libtriangle.so, libsycl.so*]

  openmpi-cuda-in-components:
    build: openmpi
    when: matrix == "openmpi" and mode == "dso"
    uses: []
    files: [lib/openmpi/mca_accelerator_cuda.so]
    provided: &driver [libcuda.so.1, libnvidia-ml.so.1]
    require_needed: [libcuda.so.1]
    require_exports: [mca_accelerator_cuda_component]

  openmpi-cuda-in-libopen-pal:
    build: openmpi
    when: matrix == "openmpi" and mode == "mca-static"
    uses: []
    files: [lib/libopen-pal.so*]
    provided: *driver
    require_needed: [libcuda.so.1]
    require_exports: [mca_accelerator_cuda_component]

  openmpi-cuda-in-application:
    build: openmpi-pingpong
    when: matrix == "openmpi" and mode == "static-only"
    uses: []
    provided: *driver
    require_needed: [libcuda.so.1]
    forbid_needed: [libmpi.so*, libopen-pal.so*]

  openmpi-needs-no-driver:
    build: openmpi
    when: matrix == "openmpi" and mode in ["dso", "no-cuda"]
    image: openmpi-runtime
    uses: []
    provided: *driver
    forbid_needed: [libcuda.so*]
    ignore:
      - {rule: forbid-needed, file: lib/openmpi/mca_accelerator_cuda.so, reason: a CUDA component}
      - {rule: forbid-needed, file: lib/openmpi/mca_btl_smcuda.so, reason: a CUDA component}
      - {rule: forbid-needed, file: lib/openmpi/mca_rcache_*gpusm.so, reason: a CUDA component}

  # Every binary is checked, so this is also where a run path to the stub would be found.
  openmpi-needs-no-cudart:
    build: openmpi
    when: matrix == "openmpi"
    uses: []
    provided: *driver
    forbid_needed: [libcudart.so*]
    cudart: none

  openmpi-application-uses-this-build:
    build: openmpi-pingpong
    when: matrix == "openmpi" and mode != "static-only"
    uses: []
    provided: *driver
    require_needed: [libmpi.so*]
    resolves_from: {libmpi.so*: openmpi, libopen-pal.so*: openmpi, libpmix.so*: openmpi-prrte}

  # A plugin links well with a symbol that nothing defines, and most of these need hardware to load.
  openmpi-debug-links:
    build: openmpi-debug
    uses: []
    provided: *driver
    loaded_by: bin/ompi_info

  ucx-has-cuda:
    build: ucx
    when: matrix == "openmpi"
    uses: []
    files: [lib/ucx/libuct_cuda.so*]
    provided: *driver
    require_needed: [libcuda.so.1]

tests:
  benchmark:
    needs: [pingpong]
    uses: [layer]
    requires:
      - gpu:${cuarch}
      - {name: "gpu:shared", when: layer == "cuda"}
      # Machine code needs a driver of its major release, and PTX one of its minor release.
      - {name: "driver:12", when: layer == "cuda" and cuda < "13"}
      - {name: "driver:13", when: layer == "cuda" and cuda >= "13"}
      - {name: "driver:${cuda}", when: '"compute" in cuarch'}
      - {name: rdma, when: layer == "ibverbs"}
      - {name: omnipath, when: layer == "psm2"}
      - {name: portals, when: layer == "portals"}
    memory: 4g
    timeout: 5m
    run: |
      launch="mpirun -n 2 --allow-run-as-root --oversubscribe --bind-to none"
      # MPI would take the process's one PSM2 endpoint, and shared memory would bypass the card.
      if [ "$LAYER" = psm2 ]; then launch="env PSM2_DEVICES=self,hfi"; fi
      $launch "$OUT_PINGPONG/bin/pingpong" --layer "$LAYER" --junit "$RESULTS/pingpong.xml"
    junit: pingpong.xml
    metrics:
      latency: {pattern: '^(?P<x>\d+) +(?P<value>\S+)', unit: us, better: lower}
      bandwidth: {pattern: '^(?P<x>\d+) +\S+ +(?P<value>\S+)', unit: MB/s, better: higher}
  runs-without-cuda:
    needs: [pingpong]
    when: layer == "cuda"
    image: runtime
    uses: []
    memory: 4g
    timeout: 5m
    run: >
      "$OUT_PINGPONG/bin/pingpong" --layer tcp --max-size 4K --iterations 5
      --junit "$RESULTS/tcp.xml"
    junit: tcp.xml

  # No distribution packages Portals 4. Where one of these two is skipped, so is all that needs it.
  image-has-portals:
    when: matrix == "pingpong" and layer == "portals"
    image: *pingpong-image
    uses: []
    memory: 1g
    tap: true
    run: |
      found=$(printf '#if __has_include(<portals4.h>)\nyes\n#endif\n' | cc -E -P -)
      [[ $found == *yes* ]] || skip="# SKIP there is no Portals 4 here: cc finds no portals4.h"
      printf '1..1\nok 1 - portals4.h %s\n' "${skip:-}"
  portals-in-software:
    needs: [image-has-portals]
    image: *pingpong-image
    uses: []
    memory: 1g
    timeout: 1m
    tap: true
    env: &portals-on-loopback {PTL_IFACE_NAME: lo}
    run: |
      cc -x c -o opens - -lportals <<'END'
      #include <portals4.h>
      int main(void)
      {
          ptl_handle_ni_t interface;
          unsigned kind = PTL_NI_NO_MATCHING | PTL_NI_PHYSICAL;
          return PtlInit() != PTL_OK ||
                 PtlNIInit(PTL_IFACE_DEFAULT, kind, PTL_PID_ANY, 0, 0, &interface) != PTL_OK;
      }
      END
      status=0
      ./opens || status=$?
      ((status <= 1)) || exit $status
      ((status == 0)) || skip="# SKIP this Portals 4 opens no interface without an adapter"
      printf '1..1\nok 1 - an interface %s\n' "${skip:-}"
  portals-on-loopback:
    needs: [pingpong, portals-in-software]
    uses: []
    memory: 4g
    timeout: 5m
    env: *portals-on-loopback
    run: |
      # Over UDP, Sandia's library damages other sizes and drops larger windows.
      pingpong=("$OUT_PINGPONG/bin/pingpong" --layer portals --window 2 --iterations 5)
      "${pingpong[@]}" --max-size 512 --junit "$RESULTS/small.xml"
      "${pingpong[@]}" --min-size 2K --max-size 32K --junit "$RESULTS/large.xml"
    junit: [small.xml, large.xml]

  jni-without-cuda:
    when: matrix == "jni"
    needs: [jni]
    uses: []
    run: java -jar "$OUT_JNI/vectors.jar" host
  jni-on-a-gpu:
    when: matrix == "jni"
    needs: [jni]
    uses: [cuda]
    requires:
      - gpu:${cuarch}
      - &driver-12 {name: "driver:12", when: cuda < "13"}
      - &driver-13 {name: "driver:13", when: cuda >= "13"}
    run: java -jar "$OUT_JNI/vectors.jar" gpu
  sycl-on-the-cpu:
    when: matrix == "sycl"
    needs: [sycl]
    uses: []
    run: '"$OUT_SYCL/bin/triangles"'

  openmpi-cuda-built-in:
    when: matrix == "openmpi" and app == "pingpong"
    needs: [openmpi-pingpong, openmpi-harness]
    uses: [mode]
    memory: 4g
    run: |
      source "$OUT_OPENMPI_HARNESS/environment"
      [[ $MODE == no-cuda ]] && expected=false || expected=true
      "$OUT_OPENMPI_HARNESS/cuda-built-in" $expected

  openmpi-make-check:
    when: matrix == "openmpi"
    needs: [openmpi, openmpi-harness]
    uses: [mode]
    timeout: 1h
    junit: "*.xml"
    memory: 4g
    run: |
      source "$OUT_OPENMPI_HARNESS/environment"
      trap '"$OUT_OPENMPI_HARNESS/automake-junit" "$TREE_OPENMPI/test" > "$RESULTS/check.xml"' EXIT
      make -C "$TREE_OPENMPI" -j "$JOBS" --keep-going check

  openmpi-runs-without-a-driver:
    when: matrix == "openmpi" and mode in ["dso", "no-cuda"] and app == "pingpong"
    image: openmpi-runtime
    needs: [openmpi-pingpong, openmpi-harness]
    uses: [mode]
    junit: "*.xml"
    memory: 4g
    run: |
      source "$OUT_OPENMPI_HARNESS/environment"
      mpirun -n 2 "$OUT_OPENMPI_PINGPONG/bin/pingpong" --layer mpi --max-size 4K --iterations 5 \
        --junit "$RESULTS/pingpong.xml"

  openmpi-transport: &openmpi-transport
    when: matrix == "openmpi" and app == "pingpong"
    needs: [openmpi-pingpong, openmpi-harness]
    uses: [mode, layer]
    timeout: 10m
    junit: "*.xml"
    metrics:
      latency: {pattern: '^(?P<x>\d+) +(?P<value>\S+)', unit: us, better: lower}
    memory: 4g
    run: |
      source "$OUT_OPENMPI_HARNESS/environment"
      "$OUT_OPENMPI_HARNESS/mpirun-over" "$LAYER" "$OUT_OPENMPI_PINGPONG/bin/pingpong" \
        --layer mpi --junit "$RESULTS/pingpong.xml"

  openmpi-device-buffers:
    <<: *openmpi-transport
    when: matrix == "openmpi" and app == "pingpong-cuda"
    uses: [mode, layer, cuda]
    requires: ["gpu:${cuarch}", "gpu:shared", *driver-12, *driver-13]
    run: |
      source "$OUT_OPENMPI_HARNESS/environment"
      "$OUT_OPENMPI_HARNESS/mpirun-over" "${LAYER/sm/smcuda}" "$OUT_OPENMPI_PINGPONG/bin/pingpong" \
        --layer mpi --memory cuda --junit "$RESULTS/pingpong.xml"

  mpi4py-suite:
    when: matrix == "openmpi" and app == "mpi4py"
    image: openmpi-debug  # for NumPy
    needs: [openmpi, mpi4py, openmpi-harness]
    uses: [mode]
    trees: false
    timeout: 1h
    junit: "*.xml"
    memory: 4g
    run: |
      source "$OUT_OPENMPI_HARNESS/suite-environment" "$OUT_OPENMPI"
      mpi4py-cases "$OUT_MPI4PY" 2 | CASE_SECONDS=120 run-cases mpi4py

  openmpi-debug-make-check:
    when: suite == "components"
    needs: [openmpi-debug, openmpi-harness]
    uses: []
    timeout: 1h
    junit: "*.xml"
    memory: 4g
    run: |
      source "$OUT_OPENMPI_HARNESS/suite-environment" "$OUT_OPENMPI_DEBUG"
      trap 'automake-junit test > "$RESULTS/check.xml"' EXIT
      make -C test -j "$JOBS" --keep-going check

  openmpi-debug-components: &openmpi-suite
    when: suite == "components"
    needs: [openmpi-debug, mpich-tests, openmpi-harness]
    uses: []
    trees: false
    timeout: 1h
    retries: 1  # Open MPI has races. One that shows only on head calls for a review.
    cost: 3m
    junit: "*.xml"
    memory: 8g
    run: |
      source "$OUT_OPENMPI_HARNESS/suite-environment" "$OUT_OPENMPI_DEBUG"
      {
        example-cases
        component-cases "$OUT_MPICH_TESTS" tcp mtl-ofi btl-ofi ucx ucc adapt romio two-nodes
      } | run-cases components

  openmpi-debug-mpich:
    <<: *openmpi-suite
    when: suite == "mpich"
    run: |
      source "$OUT_OPENMPI_HARNESS/suite-environment" "$OUT_OPENMPI_DEBUG"
      mpich-cases "$OUT_MPICH_TESTS" | run-cases mpich

  openmpi-debug-mpi4py:
    <<: *openmpi-suite
    when: suite == "mpi4py"
    needs: [openmpi-debug, mpi4py, openmpi-harness]
    run: |
      source "$OUT_OPENMPI_HARNESS/suite-environment" "$OUT_OPENMPI_DEBUG"
      mpi4py-cases "$OUT_MPI4PY" 1 2 3 | CASE_SECONDS=120 run-cases mpi4py

  openmpi-variant-runs:
    <<: *openmpi-suite
    when: matrix == "openmpi-variants"
    needs: [openmpi-variant, mpich-tests, openmpi-harness]
    uses: [variant]
    run: |
      source "$OUT_OPENMPI_HARNESS/suite-environment" "$OUT_OPENMPI_VARIANT"
      if [[ $VARIANT == asan ]]; then
        # MPICH's programs do not link the sanitizer. Open MPI does not free all at its end.
        export LD_PRELOAD=$(gcc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0
      fi
      { example-cases; component-cases "$OUT_MPICH_TESTS" two-nodes; } | run-cases components

known_failures:
  - job: openmpi
    when: libcuda == "found-twice"
    match: configure succeeded, but left CUDA support out
    reason: before 5.0.9, configure's search breaks on a CUDA root that holds two libcuda.so
    strict: false
  - job: openmpi-debug-links
    match: mca_spml_ucx_mem_map_flags_symmetric_rkey
    reason: the plugin sshmem/ucx finds this in spml/ucx, which is opened before it
    strict: false
