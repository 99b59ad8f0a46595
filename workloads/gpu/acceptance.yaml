# Runs the kit that kit.yaml built. It needs the host engine, and nothing of the host but its driver.
version: 1

matrices:
  pingpong:
    axes: {cuda_link: [static, dso]}
  openmpi:
    axes: {transport: [smcuda, tcp]}
  jni:
    axes: {cudart: [static]}
  cmake:
    axes: {cudart: [static, shared]}
  link-checks:
    axes: {cuda: [12, 13]}

profiles:
  default: {require: [gpu]}  # so that a test which was skipped is no pass

x-test: &test
  data: {kit: built/kit, harness: harness}
  requires: ["gpu:compute_70", "driver:12", "gpu:shared"]  # all alike, so that any may run alone
  timeout: 3m
x-two-ranks: &two-ranks
  <<: *test
  junit: pingpong.xml
  metrics:
    latency: {pattern: '^(?P<x>\d+) +(?P<value>\S+)', unit: us, better: lower}
    bandwidth: {pattern: '^(?P<x>\d+) +\S+ +(?P<value>\S+)', unit: MB/s, better: higher}
    of-a-device-copy: {pattern: '^# (?P<value>\S+) times a plain device copy', unit: times, better: higher}

tests:
  # If this fails, the kit does not suit the machine, whatever its GPU.
  starts:
    <<: *test
    requires: []
    uses: []
    run: |
      source "$DATA_HARNESS/enter-kit"
      pingpong/static/pingpong --layer tcp --max-size 4K --iterations 2
      mpirun-over sm pingpong/mpi/pingpong --max-size 4K --iterations 2
      jni/java/bin/java -jar jni/vectors.jar host
      saxpy/shared/bin/try-saxpy host

  cuda-layer:
    <<: *two-ranks
    when: matrix == "pingpong"
    run: |
      source "$DATA_HARNESS/enter-kit"
      beside-a-device-copy "pingpong/$CUDA_LINK/pingpong" --layer cuda

  device-buffers:
    <<: *two-ranks
    when: matrix == "openmpi"
    run: |
      source "$DATA_HARNESS/enter-kit"
      beside-a-device-copy mpirun-over "$TRANSPORT" pingpong/mpi/pingpong --layer mpi --memory cuda

  jni-kernels:
    <<: *test
    when: matrix == "jni"
    run: |
      source "$DATA_HARNESS/enter-kit"
      jni/java/bin/java -jar jni/vectors.jar gpu

  saxpy-kernel:
    <<: *test
    when: matrix == "cmake"
    run: |
      source "$DATA_HARNESS/enter-kit"
      "saxpy/$CUDART/bin/try-saxpy" device

  verdicts:
    <<: *test
    when: matrix == "link-checks"
    tap: true
    run: |
      source "$DATA_HARNESS/enter-kit"
      machine=$(describe-gpu)
      python3 "$DATA_HARNESS/verdicts.py" "corpus-$CUDA" $machine

known_failures:
  - job: verdicts
    match: rdc-default-link runs, but check refuses it
    reason: a driver as new as the toolkit links machine code again; the check does not count on that
    strict: false
