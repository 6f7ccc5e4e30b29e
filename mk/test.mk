# Unit tests are tests/unit/*_test.c (cmocka); system tests are tests/system/test_*.py.
# Another file in mk/ adds a program that its tests need with `test-programs: $(B)/tests/NAME`.

UNIT_TESTS := $(patsubst %.c,$(B)/%,$(wildcard tests/unit/*_test.c))
SUPPORT_OBJECTS := $(patsubst %.c,$(B)/%.o,$(wildcard tests/support/*.c))
JOBS ?= $(shell nproc)

.PHONY: test unit-tests test-programs
test:
	@scripts/install-packages build test test-on-$(HOST)
	@$(MAKE) -s -j$(JOBS) pythons all unit-tests test-programs $(B)/tests/pool-races
	@$(MAKE) -s -j$(JOBS) B=$(B)-asan SANITIZE=address,undefined CFLAGS='-O1 -g1' all unit-tests
	@python3 tests/run.py --build $(B) --sanitized $(B)-asan

unit-tests: $(UNIT_TESTS)

$(B)/tests/libsupport.a: $(SUPPORT_OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(B)/tests/unit/%_test: $(B)/tests/unit/%_test.o $(B)/tests/libsupport.a $(B)/libdstop.a
	$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) -lcmocka $(LIBS)
