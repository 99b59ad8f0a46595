# Builds the kit that acceptance.yaml runs. `nox -s gpu -- build` exports Open MPI for it first.
version: 1

axes: {kit: [gpu]}

images:
  base: {debian: trixie}
  cuda-12: {build: ../../images/cuda, from: base, args: {CUDA: "12.9"}}
  cuda-13: {build: ../../images/cuda, from: base, args: {CUDA: "13.2"}}
  openmpi: {build: ../../images/openmpi, from: cuda-12}
  jvm: {build: ../../images/jvm, from: openmpi}
  tools: {from: jvm, packages: [cmake, patchelf]}

x-build: &build
  image: tools
  uses: []
  # Machine code, which any driver of CUDA 12 loads, and PTX for the GPUs that came later.
  env: {CUARCH: sm_70 sm_80 sm_90 sm_100 sm_120 compute_120}
  memory: 4g
  timeout: 20m

builds:
  openmpi:
    <<: *build
    data: {exported: built/exported}
    run: |
      for part in "$DATA_EXPORTED"/openmpi-{prrte-,}cuda=*; do cp -RP "$part/." "$OUT"; done

  pingpong:
    <<: *build
    source: {dir: ../pingpong, ignore: [/build, /README.md]}
    needs: [openmpi]
    run: |
      for link in static dso; do
        make -j "$JOBS" install HAVE_MPI=0 HAVE_CUDA=1 CUDA_LINK=$link PREFIX="$OUT/$link"
      done
      export OPAL_PREFIX=$OUT_OPENMPI LD_LIBRARY_PATH=$OUT_OPENMPI/lib PATH=$OUT_OPENMPI/bin:$PATH
      make -j "$JOBS" install HAVE_CUDA=1 PREFIX="$OUT/mpi"

  jni:
    <<: *build
    source: {dir: ../jni, ignore: [/build, /install, /README.md]}
    run: |
      make classes native jar
      cp install/vectors.jar "$OUT"
      jlink --add-modules java.base --strip-debug --no-man-pages --output "$OUT/java"

  saxpy:
    <<: *build
    source: {dir: ../../runner/linkmatrix/starter/cmake-cuda/saxpy, ignore: /build}
    run: |
      architectures=$(sed -E 's/sm_(\w+)/\1-real/g; s/compute_(\w+)/\1-virtual/g; s/ /;/g' <<<"$CUARCH")
      for cudart in static shared; do
        cmake -B $cudart -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$OUT/$cudart" \
          -DCMAKE_INSTALL_RPATH='$ORIGIN/../lib' -DCMAKE_CUDA_ARCHITECTURES="$architectures" \
          -DCMAKE_CUDA_RUNTIME_LIBRARY=$cudart
        cmake --build $cudart -j "$JOBS" --target install
      done

  corpus-12: &corpus
    <<: *build
    image: cuda-12
    source: {dir: ../../tests/linkcheck/device/corpus}
    run: |
      make -s -j "$JOBS" programs
      rm -- *.[oc] *.cu *.map Makefile
      cp -RP . "$OUT"
  corpus-13: {<<: *corpus, image: cuda-13}

  kit:
    <<: *build
    source: {dir: tools}
    needs: [openmpi, pingpong, jni, saxpy, corpus-12, corpus-13]
    data: {harness: ../openmpi/harness}
    run: |
      cp -RP "$OUT_OPENMPI" "$OUT_PINGPONG" "$OUT_JNI" "$OUT_SAXPY" "$OUT"
      rm -r "$OUT/openmpi/include"
      mkdir "$OUT/tools"
      cp "$DATA_HARNESS"/{environment,mpirun-over} "$OUT/tools"
      for tool in describe-gpu device-copy; do
        cc -O2 -Wall -Wextra -isystem "$CUDA_HOME/include" $tool.c -o "$OUT/tools/$tool" \
          -L"$CUDA_HOME/lib64" -lcudart_static
      done
      ./make-portable "$OUT"
      cp -RP "$OUT_CORPUS_12" "$OUT_CORPUS_13" "$OUT"  # as they were linked: that is what is judged
