# make install PREFIX=DIR [BROKEN=no-device-exports|host-only]
PREFIX ?= $(CURDIR)/install
BUILD ?= build
CXX = icpx
CXXFLAGS ?= -O2 -Wall
ACROSS_IMAGES = -fsycl -fsycl-allow-device-image-dependencies

provider_flags_ = $(ACROSS_IMAGES)
provider_flags_no-device-exports = -fsycl
provider_flags_host-only = -fno-sycl
PROVIDER_FLAGS = $(or $(provider_flags_$(BROKEN)),$(error there is no variant BROKEN=$(BROKEN)))

# Each variant has its own folder, since make takes no notice of a change of flags.
VARIANT = $(BUILD)/$(or $(BROKEN),healthy)

.PHONY: install
install: $(VARIANT)/triangles $(VARIANT)/libtriangle.so
	install -D -t "$(PREFIX)/bin" $(VARIANT)/triangles
	install -D -t "$(PREFIX)/lib" $(VARIANT)/libtriangle.so

$(VARIANT)/libtriangle.so: triangle.cpp triangle.hpp
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(PROVIDER_FLAGS) -fPIC -shared -Wl,-soname,$(@F) $< -o $@

$(BUILD)/main.o: main.cpp triangle.hpp
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -fsycl -c $< -o $@

$(VARIANT)/triangles: $(BUILD)/main.o $(VARIANT)/libtriangle.so
	$(CXX) $(CXXFLAGS) $(ACROSS_IMAGES) $^ -Wl,-rpath,'$$ORIGIN/../lib' -o $@
