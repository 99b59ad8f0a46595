# Three steps, since no image has both a JDK and CUDA:
#   make classes PREFIX=A                       needs a JDK
#   make native  PREFIX=B CLASSES=A             needs CUDA; takes CUARCH and BROKEN
#   make jar     PREFIX=C CLASSES=A NATIVE=B    needs a JDK
PREFIX ?= $(CURDIR)/install
CLASSES ?= $(PREFIX)
NATIVE ?= $(PREFIX)
JAVA_HOME ?= $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))
CUDA_HOME ?= /usr/local/cuda
CUARCH ?= sm_80 sm_90

empty :=
BUILD ?= build/$(subst $(empty) $(empty),-,$(strip $(CUARCH)))
GENCODE = $(foreach arch,$(CUARCH),-gencode arch=$(subst sm_,compute_,$(arch)),code=$(arch))

ARCHIVES = $(BUILD)/libbindings.a $(BUILD)/libsquares.a $(BUILD)/libsums.a
WHOLE = -Wl,--whole-archive
CUDART = -lcudart_static -ldl -lrt -lpthread
LINK_FLAGS = -Wl,--version-script,native/exports.map -Wl,-z,defs

# Each of these links without a word of warning, and fails in the JVM.
ifeq ($(BROKEN),no-whole-archive)
  WHOLE =
else ifeq ($(BROKEN),hidden-exports)
  LINK_FLAGS = -Wl,--exclude-libs,ALL -Wl,-z,defs
else ifeq ($(BROKEN),shared-runtime)
  CUDART = -lcudart
else ifeq ($(BROKEN),underlinked)
  ARCHIVES = $(BUILD)/libbindings.a $(BUILD)/libsquares.a
  LINK_FLAGS = -Wl,--version-script,native/exports.map
else ifneq ($(BROKEN),)
  $(error there is no variant BROKEN=$(BROKEN))
endif

.PHONY: classes native jar
.SECONDARY:

classes:
	javac -Xlint:all -Werror --release 17 -d "$(PREFIX)/classes" -h "$(PREFIX)/include" \
	  java/workload/*.java
	cp "$(JAVA_HOME)/include/jni.h" "$(JAVA_HOME)/include/linux/jni_md.h" "$(PREFIX)/include"

# The stub has no code of its own, so without --no-as-needed it would lose its one dependency.
native: $(ARCHIVES)
	mkdir -p "$(PREFIX)/native"
	$(CXX) -shared -s -Wl,-soname,libvectors.so $(LINK_FLAGS) \
	  $(WHOLE) $(ARCHIVES) -Wl,--no-whole-archive -L"$(CUDA_HOME)/lib64" $(CUDART) \
	  -o "$(PREFIX)/native/libvectors.so"
	$(CC) -shared -s -Wl,-soname,libvectorsjni.so -Wl,-rpath,'$$ORIGIN' \
	  -L"$(PREFIX)/native" -Wl,--no-as-needed -lvectors -o "$(PREFIX)/native/libvectorsjni.so"

# A fixed date makes the jar the same bytes every time.
jar:
	mkdir -p "$(PREFIX)"
	jar --create --file "$(PREFIX)/vectors.jar" --date 2000-01-01T00:00:00Z \
	  --main-class workload.Main -C "$(CLASSES)/classes" . -C "$(NATIVE)" native

$(BUILD)/lib%.a: $(BUILD)/%.o
	$(AR) rcsD $@ $<

$(BUILD)/%.o: native/%.cu native/vectors.h
	mkdir -p $(@D)
	nvcc -O2 $(GENCODE) --objdir-as-tempdir -Xcompiler -fPIC -c $< -o $@

$(BUILD)/%.o: native/%.cpp native/vectors.h
	mkdir -p $(@D)
	$(CXX) -O2 -Wall -Wextra -fPIC -I"$(CLASSES)/include" -I"$(CUDA_HOME)/include" -c $< -o $@
