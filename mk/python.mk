# make pythons           real Pythons from conda-forge, for make test, soak and bench. It needs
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
