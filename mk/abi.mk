# make abi-test holds dstop's declarations against CUPTI's headers from 11.7 to 13.x, and its metric sets
# against CUPTI 12.6 and 13. It fetches NVIDIA's wheels with pip, about 350 MB.

.PHONY: abi-test
abi-test: $(B)/tests/programs/counters/metrics
	@python3 -m pip --version >/dev/null 2>&1 || scripts/install-packages nvtx
	CC='$(CC)' python3 tests/abi/cupti_headers.py $(B)/cupti-headers
	python3 tests/abi/pm_headers.py $(B)/cupti-headers $<
