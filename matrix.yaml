version: 1

matrices:
  pingpong:
    axes:
      layer: [mpi, tcp, ucp, cuda]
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
  sycl:
    axes:
      dpcpp: [2025.3]

profiles:
  default: {matrices: [pingpong], axes: {cuda: [12.9]}}
  nightly: {refresh: true}
  release: {require: [gpu], no_cache: true}
  jni: {matrices: [jni]}
  sycl: {matrices: [sycl]}

images:
  base: {debian: trixie}
  cuda: {build: images/cuda, from: base, args: {CUDA: "${cuda}"}}
  toolchain: {build: images/toolchain, from: cuda}
  runtime: {build: images/runtime, from: base}  # as at a customer's site: no CUDA, no compiler
  jvm: {build: images/jvm, from: base}
  sycl: {build: images/sycl, from: base, args: {DPCPP: "${dpcpp}"}}

builds:
  pingpong:
    when: matrix == "pingpong"
    image: toolchain
    source: {dir: workloads/pingpong, ignore: [/build]}
    uses: [layer, cuda_link, cuarch]
    memory: 4g
    timeout: 10m
    run: make -j"$JOBS" install "HAVE_${LAYER^^}=1" PREFIX="$OUT/bin"

  jni-classes:
    when: matrix == "jni"
    image: jvm
    source: {dir: workloads/jni, ignore: [/build, /install]}
    uses: []
    run: make classes PREFIX="$OUT"
  jni-native:
    when: matrix == "jni"
    image: cuda
    source: {dir: workloads/jni, ignore: [/build, /install]}
    needs: [jni-classes]
    uses: []
    run: make -j"$JOBS" native CUARCH="sm_80 sm_90" CLASSES="$OUT_JNI_CLASSES" PREFIX="$OUT"
  jni:
    when: matrix == "jni"
    image: jvm
    source: {dir: workloads/jni, ignore: [/build, /install]}
    needs: [jni-classes, jni-native]
    uses: []
    run: make jar CLASSES="$OUT_JNI_CLASSES" NATIVE="$OUT_JNI_NATIVE" PREFIX="$OUT"
  sycl:
    when: matrix == "sycl"
    image: sycl
    source: {dir: workloads/sycl, ignore: [/build, /install]}
    uses: []
    run: make -j"$JOBS" install PREFIX="$OUT"

checks:
  starts-without-cuda:
    build: pingpong
    uses: []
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

tests:
  benchmark:
    needs: [pingpong]
    uses: [layer]
    requires: ["gpu:${cuarch}"]
    memory: 4g
    timeout: 5m
    run: >
      mpirun -n 2 --allow-run-as-root --oversubscribe --bind-to none
      "$OUT_PINGPONG/bin/pingpong" --layer "$LAYER" --junit "$RESULTS/pingpong.xml"
    junit: pingpong.xml
    metrics: &pingpong-metrics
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

  jni-without-cuda:
    when: matrix == "jni"
    needs: [jni]
    uses: []
    run: java -jar "$OUT_JNI/vectors.jar" host
  jni-on-a-gpu:
    when: matrix == "jni"
    needs: [jni]
    uses: []
    requires: [gpu]
    run: java -jar "$OUT_JNI/vectors.jar" gpu
  sycl-on-the-cpu:
    when: matrix == "sycl"
    needs: [sycl]
    uses: []
    run: '"$OUT_SYCL/bin/triangles"'
