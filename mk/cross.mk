# make cross-test    builds for aarch64 against glibc 2.31, and runs the unit tests under qemu-user
# make test-arm64    boots aarch64 Linux under qemu-system, and runs the system tests there
# make test-oldest   builds with JetPack 5's gcc 9 and glibc 2.31 and an SQLite no newer than its
#                    3.31, and runs the unit tests (x86-64; needs micromamba)

ROOTS := $(B)-roots
# Debian 11 has JetPack 5's glibc and gcc.
OLD_SUITE := bullseye
packages = $(shell sed 's/\#.*//' $(addprefix scripts/packages/,$(1)))
BUILD_LIBRARIES = $(filter-out gcc,$(call packages,build))
TEST_LIBRARIES = $(BUILD_LIBRARIES) $(filter %-dev,$(call packages,test))
ARM64_SOAK ?= 100
# Names of test files, as tests/run.py takes them; empty for all.
ARM64_TESTS ?=
# Beside Debian's own: JetPack 6's, and one that publishes its offsets.
ARM64_PYTHONS ?= 3.10 3.14

.PHONY: cross-test test-arm64 test-oldest
cross-test:
	@scripts/install-packages cross
	@scripts/unpack-debian $(OLD_SUITE) arm64 $(ROOTS)/cross $(TEST_LIBRARIES)
	@scripts/make-against $(ROOTS)/cross aarch64 B=$(B)-cross CFLAGS=-O2 WERROR=-Werror all unit-tests
	@DSTOP_PATIENCE=10 python3 tests/run.py --build $(B)-cross --only unit \
		--launcher 'qemu-aarch64 -L $(abspath $(ROOTS))/cross'

# The guest has the checkout at /work/dstop, where the debug information must point.
test-arm64: all test-programs deb dist-targets-aarch64
	@scripts/install-packages cross emulator
	@scripts/unpack-debian bookworm arm64 $(ROOTS)/guest $(call packages,guest test test-on-aarch64) \
		$(BUILD_LIBRARIES)
	@ROOT_GCC='aarch64-linux-gnu-gcc -fdebug-prefix-map=$(CURDIR)=/work/dstop' \
		scripts/make-against $(ROOTS)/guest aarch64 B=$(B)-guest all test-programs
	-@MACHINE=aarch64 scripts/fetch-pythons $(PYTHONS)/aarch64 $(ARM64_PYTHONS)
	@ARM64_PYTHONS='$(ARM64_PYTHONS)' tests/guest/test $(B) $(ARM64_SOAK) $(ARM64_TESTS)

OLD_LIBRARIES := $(abspath $(ROOTS))/oldest/usr/lib/x86_64-linux-gnu
OLD_SQLITE := $(abspath $(ROOTS))/sqlite
$(OLD_SQLITE)/include/sqlite3.h:
	micromamba create -q -y -p $(OLD_SQLITE) -c conda-forge --no-deps 'sqlite<3.32'

test-oldest: $(OLD_SQLITE)/include/sqlite3.h
	@scripts/unpack-debian $(OLD_SUITE) amd64 $(ROOTS)/oldest gcc-9 $(TEST_LIBRARIES)
	@cp -p $< $(ROOTS)/oldest/usr/include
	@cp -P $(OLD_SQLITE)/lib/libsqlite3.so* $(OLD_LIBRARIES)
	@ROOT_GCC=$(abspath $(ROOTS))/oldest/usr/bin/gcc-9 scripts/make-against $(ROOTS)/oldest x86_64 \
		B=$(B)-oldest WERROR=-Werror all unit-tests test-programs
	@sed -n 's/^#define SQLITE_VERSION  */SQLite /p' $<
	@python3 tests/run.py --build $(B)-oldest --only unit \
		--launcher '$(OLD_LIBRARIES)/ld-2.31.so --library-path $(OLD_LIBRARIES)'
