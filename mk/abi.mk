# make abi-test holds the agent's declarations against CUPTI's headers from 11.7 to 13.x. It fetches
# NVIDIA's wheels with pip, about 250 MB, and keeps only their headers.

.PHONY: abi-test
abi-test:
	@python3 -m pip --version >/dev/null 2>&1 || scripts/install-packages nvtx
	CC='$(CC)' python3 tests/abi/cupti_headers.py $(B)/cupti-headers
