# make bench runs every tests/bench/bench_*.py; BENCH=NAME runs bench_NAME.py alone.
# Each prints ratios taken within its own run. They want a quiet machine.

BENCH ?= *

.PHONY: bench bench-programs
bench:
	@scripts/install-packages build test
	@$(MAKE) -s -j$(JOBS) all test-programs bench-programs
	@for script in $(wildcard tests/bench/bench_$(BENCH).py); do \
		echo "== $$script"; \
		DSTOP_BUILD=$(abspath $(B)) PYTHONPATH=tests/system python3 $$script || exit 1; \
	done
