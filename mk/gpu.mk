# Checks that need a real GPU, PyTorch and nvcc. `make gpu-programs` builds what they run.

NVCC ?= $(firstword $(shell command -v nvcc) /usr/local/cuda/bin/nvcc)
PYTHON ?= python3

.PHONY: gpu-programs gpu-test gpu-bench examples need-gpu
gpu-programs: all gstreamer-bundle $(B)/examples/demo $(B)/tests/launcher $(B)/tests/crowd harm-programs \
	$(B)/tests/two_networks $(B)/tests/two_networks-bare

$(B)/tests/crowd: CUDA_LIBRARIES := -lcuda
$(B)/tests/launcher $(B)/tests/crowd: $(B)/tests/%: tests/gpu/%.cu
	@mkdir -p $(@D)
	$(NVCC) -O2 -I$(dir $(NVCC))../extras/CUPTI/include -o $@ $< -ldl $(CUDA_LIBRARIES)

$(B)/tests/two_networks: LINES := -g
$(B)/tests/two_networks $(B)/tests/two_networks-bare: tests/gpu/two_networks.cu
	@mkdir -p $(@D)
	$(NVCC) -O2 $(LINES) -o $@ $<

need-gpu:
	@$(PYTHON) -c 'import ctypes, sys; sys.exit(ctypes.CDLL("libcuda.so.1").cuInit(0))' 2>/dev/null || \
		{ echo "FAILED: this needs an NVIDIA GPU and its driver. Without one, run: make test" >&2; exit 1; }

gpu-test: need-gpu gpu-programs
	$(PYTHON) tests/run.py --build $(B) --only gpu

gpu-bench: need-gpu gpu-programs
	failed=0; for bench in overhead counters predictions; do \
		DSTOP_BUILD=$(B) PYTHONPATH=tests/system $(PYTHON) tests/gpu/bench_$$bench.py || failed=1; \
	done; exit $$failed

examples: need-gpu gpu-programs
	DSTOP_BUILD=$(B) PYTHONPATH=tests/system $(PYTHON) tests/gpu/record_examples.py examples
