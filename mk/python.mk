# make pythons           real Pythons from conda-forge, for make test and make soak. It needs
#                        micromamba. PYTHONS=FOLDER keeps them elsewhere, as for several checkouts
# make python-abi-test   holds dstop's offsets against the headers of more patch releases, and of
#                        aarch64 builds

PYTHONS ?= $(or $(DSTOP_PYTHONS),$(B)-pythons)
export DSTOP_PYTHONS := $(abspath $(PYTHONS))
# dstop reads neither of the last two, and must say so.
PYTHON_VERSIONS := 3.8 3.9 3.10 3.11 3.12 3.13 3.14 3.14t 3.15

.PHONY: pythons
# With no network this fails, and the tests that need a Python say that they are skipped.
pythons:
	-@scripts/fetch-pythons $(PYTHONS) $(PYTHON_VERSIONS)

PYTHON_TESTS := $(B)/tests/python
test-programs: $(PYTHON_TESTS)/tables.so

$(PYTHON_TESTS)/tables.so: $(addprefix capture/python/python_,versions.c lines.c versions.h lines.h) \
		capture/protocol/python_layout.h
	$(TEST_LIBRARY)

# The first release of each version, and those of JetPack 5, 6 and 7.
PYTHON_PATCHES := 3.8.0 3.8.10 3.9.0 3.10.0 3.10.12 3.11.0 3.12.0 3.12.3 3.13.0 3.14.0
PYTHONS_READ := $(addprefix $(PYTHONS)/,$(filter-out 3.14t 3.15,$(PYTHON_VERSIONS)) $(PYTHON_PATCHES))
PYTHONS_ON_AARCH64 := 3.9 3.10 3.11 3.12 3.13 3.14

.PHONY: python-abi-test
python-abi-test: pythons $(PYTHON_TESTS)/tables.so
	@scripts/install-packages cross
	@scripts/fetch-pythons $(PYTHONS) $(PYTHON_PATCHES)
	@MACHINE=aarch64 scripts/fetch-pythons $(PYTHONS)/aarch64 $(PYTHONS_ON_AARCH64)
	@python3 tests/abi/python_headers.py $(PYTHON_TESTS)/tables.so $(PYTHONS_READ) \
		$(PYTHONS_ON_AARCH64:%=$(PYTHONS)/aarch64/%)
	@for prefix in $(PYTHONS_READ); do printf '%s: ' $$prefix; \
		$$prefix/bin/python3 tests/abi/python_lines.py $(PYTHON_TESTS)/tables.so 1 || exit; done

# The peer in tests/bench/bench_python.py. With no network that row says "no peer".
bench-programs: $(B)/py-spy/bin/py-spy
$(B)/py-spy/bin/py-spy:
	-@PIP_ROOT_USER_ACTION=ignore python3 -m pip install -q --disable-pip-version-check --only-binary :all: \
		--target $(B)/py-spy py-spy==0.4.1
