# Each program prints the CUDA error of its launches, so that a verdict can be tried on a GPU.
.SECONDARY:
NVCC = nvcc -Wno-deprecated-gpu-targets -Xcompiler -fPIC
LIB = $(CUDA_HOME)/lib64
STATIC = -L$(LIB) -lcudart_static
HERE = -Wl,-rpath,'$$ORIGIN' -Wl,--no-as-needed -L.
SHARED = $(HERE) -lcudart
gencode = -gencode arch=compute_$(lastword $(subst _, ,$1)),code=$1

SINGLE = sm_80 sm_89 sm_90 sm_90a sm_100 compute_80 compute_90a compute_100
PROGRAMS = arch_sm_80 compressed shared-runtime fully-static finds-the-stub two-objects \
  one-object-lacks linked-by-nvcc library-lacks library-has rdc rdc-arch_sm_80 rdc-sm_80 \
  rdc-default-link rdc-wrong-inputs rdc-one-lacks rdc-from-ptx lto lto-sm_80 \
  mixed-runtimes one-runtime kernel-twice kernel-hidden
FILES = libstripped.so libnever-linked.so libdevice-linked.so libboth-runtimes.so libno-kernel.so \
  libtwo.a libone-lacks.a librdc.a librdc-linked.a libcudadevrt.a

all: programs $(FILES)
programs: $(SINGLE) $(PROGRAMS)

first.%.o: kernel.cu
	$(NVCC) -DNAME=first $(call gencode,$*) -c $< -o $@
second.%.o: kernel.cu
	$(NVCC) -DNAME=second $(call gencode,$*) -c $< -o $@
rdc-first.%.o: kernel.cu
	$(NVCC) -DNAME=first $(call gencode,$*) -dc $< -o $@
# A device link tells its inputs apart by the names of their sources.
rdc-second.%.o: kernel.cu
	cp $< second.$*.cu && $(NVCC) -DNAME=second $(call gencode,$*) -dc second.$*.cu -o $@
first.arch.o: kernel.cu
	$(NVCC) -DNAME=first -arch=sm_80 -c $< -o $@
rdc-first.arch.o: kernel.cu
	$(NVCC) -DNAME=first -arch=sm_80 -dc $< -o $@
first.compressed.o: kernel.cu
	$(NVCC) -DNAME=first -Xfatbin -compress-all -c $< -o $@ \
	  $(foreach code,sm_90a sm_100f compute_120f,$(call gencode,$(code)))
# CUDA 13 hides kernels unless it is told not to.
first.visible.o: kernel.cu
	$(NVCC) -DNAME=first -DSHARED_KERNELS $(call gencode,sm_90) -c $< -o $@ \
	  -static-global-template-stub=false -device-entity-has-hidden-visibility=false
no-kernel.o:
	echo 'int helper() { return 0; }' > no-kernel.cu && $(NVCC) -c no-kernel.cu
libcudart.so:
	cp -P $(LIB)/libcudart.so* .
libcudadevrt.a:
	cp $(LIB)/$@ .

$(SINGLE): %: main.o first.%.o
	g++ $^ $(STATIC) -o $@
arch_sm_80: main.o first.arch.o
compressed: main.o first.compressed.o
two-objects: main.o first.sm_90.o second.sm_90.o
one-object-lacks: main.o first.sm_90.o second.sm_80.o
arch_sm_80 compressed two-objects one-object-lacks:
	g++ $^ $(STATIC) -o $@
shared-runtime: main.o first.sm_90.o | libcudart.so
	g++ $^ $(SHARED) -o $@
fully-static: main.o first.sm_90.o
	g++ -static $^ $(STATIC) -o $@ 2> /dev/null
finds-the-stub: main.o first.sm_90.o
	mkdir -p stubs && cp $(LIB)/stubs/libcuda.so stubs/libcuda.so.1
	g++ $^ $(STATIC) -Wl,-rpath,'$$ORIGIN/stubs' -o $@
# With no architecture given, nvcc adds a fatbin for its default one.
linked-by-nvcc: main.o first.sm_90.o no-kernel.o
	$(NVCC) $^ -o $@

libsecond.%.so: second.%.o
	g++ -shared $^ $(STATIC) -o $@
library-lacks: main.o first.sm_90.o libsecond.sm_80.so
library-has: main.o first.sm_90.o libsecond.sm_90.so
library-lacks library-has:
	g++ $(HERE) $^ $(STATIC) -o $@
libstripped.so: first.sm_90.o
	g++ -shared -s -Wl,--gc-sections $^ $(STATIC) -o $@
libno-kernel.so: no-kernel.o
	$(NVCC) -shared $^ -o $@
libboth-runtimes.so: first.sm_90.o | libcudart.so
	g++ -shared $^ $(STATIC) $(SHARED) -o $@

rdc: main.o rdc-first.sm_90.o rdc-second.sm_90.o
rdc-wrong-inputs: main.o rdc-first.sm_80.o
rdc-one-lacks: main.o rdc-first.sm_90.o rdc-second.sm_80.o
rdc-from-ptx: main.o rdc-first.arch.o
rdc rdc-wrong-inputs rdc-one-lacks rdc-from-ptx:
	$(NVCC) $(call gencode,sm_90) $^ -o $@
rdc-arch_sm_80: main.o rdc-first.arch.o
	$(NVCC) -arch=sm_80 $^ -o $@
rdc-sm_80: main.o rdc-first.sm_80.o
	$(NVCC) $(call gencode,sm_80) $^ -o $@
rdc-default-link: main.o rdc-first.sm_90.o
	$(NVCC) $^ -o $@
lto: main.o rdc-first.lto_80.o
	$(NVCC) -dlto $(call gencode,sm_90) $^ -o $@
lto-sm_80: main.o rdc-first.lto_80.o
	$(NVCC) -dlto $(call gencode,sm_80) $^ -o $@
device-link.o: rdc-first.sm_90.o
	$(NVCC) $(call gencode,sm_90) -dlink $^ -o $@
libnever-linked.so: rdc-first.sm_90.o
libdevice-linked.so: rdc-first.sm_90.o device-link.o
libnever-linked.so libdevice-linked.so:
	g++ -shared $^ $(STATIC) -o $@

libtwo.a: first.sm_90.o second.sm_90.o no-kernel.o
libone-lacks.a: first.sm_90.o second.sm_80.o
librdc.a: rdc-first.sm_90.o
librdc-linked.a: rdc-first.sm_90.o device-link.o
libtwo.a libone-lacks.a librdc.a librdc-linked.a:
	ar rcs $@ $^

libone.so libagain.so: first.visible.o | libcudart.so
	g++ -shared $^ $(SHARED) -o $@
libhidden.so: first.visible.o | libcudart.so
	echo '{ global: first; local: *; };' > hidden.map
	g++ -shared -Wl,--version-script,hidden.map $^ $(SHARED) -o $@
mixed-runtimes: main.o libone.so libsecond.sm_90.so
one-runtime: main.o libone.so
kernel-twice: main.o libone.so libagain.so
kernel-hidden: main.o libone.so libhidden.so
mixed-runtimes one-runtime kernel-twice kernel-hidden:
	g++ $(HERE) $^ -o $@
