# Targets for the tests of stages. They are attached to, so they are never built with a sanitizer.
# make gstreamer-bundle   GStreamer in $(B), for a GPU machine that has none
# make test-holoscan      fetches the Holoscan SDK from PyPI into $(B), and tests against it

GSTREAMER_FLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags gstreamer-1.0))
TIDY_FLAGS += $(GSTREAMER_FLAGS)
SPEND_SOURCES := $(wildcard tests/programs/stages/spend.[ch] examples/demo/driver.[ch])
HOLOSCAN_VERSION ?= 3.11.0
HOLOSCAN := $(B)/holoscan-$(HOLOSCAN_VERSION)
FAKE_HOLOSCAN := $(B)/tests/holoscan
# Without -fPIC the application would copy the virtual tables, which the real one never names.
FAKE_CXX = $(CXX) -std=c++17 -O1 -fPIC -pthread -Wall -Wextra -L$(FAKE_HOLOSCAN) -Wl,-rpath,'$$ORIGIN'

.PHONY: gstreamer-bundle test-holoscan
test-programs: $(B)/tests/stages/libgstwork.so $(B)/tests/stages-ranges
bench-programs: $(B)/tests/bench/stages $(B)/tests/bench/make_models

$(B)/tests/bench/make_models: %: %.o $(B)/tests/libsupport.a $(B)/libdstop.a
	$(LINK) -o $@ $^ $(LIBS) -lcmocka

$(B)/tests/bench/stages: $(B)/tests/bench/stages.o $(B)/libdstop.a
	$(LINK) -o $@ $^ $(LIBS)

$(B)/tests/unit/gstreamer_abi_test.o: private FILE_FLAGS = $(GSTREAMER_FLAGS)

$(B)/tests/stages/libgstwork.so: tests/programs/stages/plugin.c $(wildcard tests/programs/stages/batcher.[ch]) \
		$(SPEND_SOURCES)
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(GSTREAMER_FLAGS) $(CFLAGS) $(LDFLAGS) -fPIC -shared -o $@ \
		$(filter %.c,$^) $(shell pkg-config --libs gstreamer-1.0) -ldl

$(B)/tests/stages-ranges: tests/programs/stages/ranges.c $(SPEND_SOURCES)
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(NVTX_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) -ldl -pthread

# Only where the C++ compiler is for the same machine.
ifeq ($(TRIPLET),$(shell $(CXX) -dumpmachine 2>/dev/null))
test-programs bench-programs: $(FAKE_HOLOSCAN)/application
endif

$(FAKE_HOLOSCAN)/libgxf_core.so: $(addprefix tests/programs/holoscan/,gxf.cpp fake.hpp)
	@mkdir -p $(@D)
	$(FAKE_CXX) -shared -o $@ $<

$(FAKE_HOLOSCAN)/libholoscan_core.so.3: tests/programs/holoscan/core.cpp $(FAKE_HOLOSCAN)/libgxf_core.so
	$(FAKE_CXX) -shared -o $@ $< -lgxf_core

$(FAKE_HOLOSCAN)/application: tests/programs/holoscan/application.cpp $(FAKE_HOLOSCAN)/libholoscan_core.so.3
	$(FAKE_CXX) -o $@ $< -l:libholoscan_core.so.3 -lgxf_core

gstreamer-bundle: $(B)/tests/stages/libgstwork.so $(B)/tests/stages-ranges
	scripts/bundle-gstreamer $(B)/tests/gstreamer

# CuPy is left out: it is large, and operators that use no GPU do not need it.
$(HOLOSCAN)/ready:
	@scripts/install-packages holoscan
	python3 -m venv $(@D)
	$(@D)/bin/pip -q install cloudpickle numpy wheel-axle-runtime 'nvidia-cuda-runtime==13.*'
	$(@D)/bin/pip -q install --no-deps holoscan-cu13==$(HOLOSCAN_VERSION)
	touch $@

test-holoscan: all $(HOLOSCAN)/ready
	DSTOP_HOLOSCAN=$(abspath $(HOLOSCAN)) python3 tests/run.py --build $(B) holoscan
