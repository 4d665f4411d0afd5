# Thin wrappers around CMake. Each first installs the Debian packages that it lacks.
BUILD ?= build
JOBS ?= $(shell nproc)

PACKAGES := gcc g++ libc6-dev cmake ninja-build pkg-config
DEMO_PACKAGES := $(PACKAGES) libcjson-dev
TEST_PACKAGES := $(DEMO_PACKAGES) libcmocka-dev git dpkg-dev file patchelf python3 graphviz \
	openmpi-bin libopenmpi-dev pocl-opencl-icd ocl-icd-opencl-dev
BENCH_PACKAGES := $(TEST_PACKAGES) libtbb-dev libpthreadpool-dev libmimalloc-dev libstarpu-dev \
	libopenblas0-pthread

# A build folder that exists keeps its generator.
export CMAKE_GENERATOR ?= Ninja

# $(call build,PACKAGES,CMAKE OPTIONS)
define build
@scripts/install-packages.sh $(1)
cmake -B $(BUILD) $(2) $(CMAKE_ARGS)
cmake --build $(BUILD) -j $(JOBS)
endef

.PHONY: library demo build-tests test bench package list-packages
.NOTPARALLEL:

library:
	$(call build,$(PACKAGES),-DBUILD_TESTING=OFF)

demo:
	$(call build,$(DEMO_PACKAGES),-DBUILD_TESTING=OFF -DINFINIRT_BUILD_EXAMPLES=ON)
	$(BUILD)/bin/decode

build-tests:
	$(call build,$(TEST_PACKAGES),-DBUILD_TESTING=ON -DINFINIRT_BUILD_EXAMPLES=ON)

test: build-tests
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error

bench:
	$(call build,$(BENCH_PACKAGES),-DINFINIRT_BUILD_EXAMPLES=ON -DINFINIRT_BUILD_BENCH=ON)
	cmake --build $(BUILD) --target bench

package: library
	@scripts/install-packages.sh dpkg-dev file
	cmake --build $(BUILD) --target package

list-packages:
	@echo $(BENCH_PACKAGES)
