# make soak: SOAK first attaches to each awkward target, a kill at every step of an attach, and
# whole windows with fork, exit and dlopen timed, and windows over each Python while it compiles,
# collects and forks. make test runs a few of each, untimed.

SOAK ?= 1000
ATTACH_TESTS := $(B)/tests/attach
ATTACH_SOURCES := tests/programs/attach
# Targets are never built with a sanitizer. On aarch64 they sign returns and mark branches.
TARGET_CC = $(CC) $(BASE_FLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) \
	$(if $(findstring aarch64,$(TRIPLET)),-mbranch-protection=standard)

.PHONY: soak attach-programs
soak: pythons all test-programs
	@DSTOP_SOAK=$(SOAK) python3 tests/run.py --build $(B) --only system soak

test-programs: attach-programs
bench-programs: $(ATTACH_TESTS)/stall
attach-programs: $(B)/agent.so \
	$(addprefix $(ATTACH_TESTS)/,awkward load plain plain-static sum.so hook.so)

$(ATTACH_TESTS)/awkward: $(addprefix $(ATTACH_SOURCES)/,awkward.h awkward.c blocked.c busy.c odd.c vector.c)
	@mkdir -p $(@D)
	$(TARGET_CC) -o $@ $(filter %.c,$^) -ldl -lm

$(ATTACH_TESTS)/plain $(ATTACH_TESTS)/plain-static: $(ATTACH_SOURCES)/plain.c
	@mkdir -p $(@D)
	$(filter-out -pthread,$(TARGET_CC)) $(if $(findstring -static,$(@F)),-static) -o $@ $<

$(ATTACH_TESTS)/stall: $(ATTACH_SOURCES)/stall.c
	@mkdir -p $(@D)
	$(TARGET_CC) -o $@ $<

$(ATTACH_TESTS)/%.so: $(ATTACH_SOURCES)/%.c
	@mkdir -p $(@D)
	$(TARGET_CC) -shared -fPIC -o $@ $<

$(ATTACH_TESTS)/load: $(B)/$(ATTACH_SOURCES)/load.o $(B)/libdstop.a
	@mkdir -p $(@D)
	$(LINK) -Wl,--wrap=syscall -o $@ $^

# make soak-stalls: ten minutes of a healthy pipeline, and of a wait under --when.
.PHONY: soak-stalls
soak-stalls: all test-programs
	@DSTOP_BUILD=$(B) PYTHONPATH=tests/system python3 tests/soak/soak_stalls.py

bench-programs: $(B)/tests/bench/make_stalls
$(B)/tests/bench/make_stalls: %: %.o $(B)/tests/libsupport.a $(B)/libdstop.a
	$(LINK) -o $@ $^ $(LIBS) -lcmocka
