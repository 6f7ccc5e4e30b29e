# Ordinary programs that dstop must leave as it found them, and NVIDIA's own NVTX packages.

HARM_TESTS := $(B)/tests/harm
HARM_SOURCES := tests/programs/harm
harm-programs: $(addprefix $(HARM_TESTS)/,ordinary ordinary-static watch slow.so brief.so forking.so)
test-programs: harm-programs $(B)/tests/pypi/fetched
.PHONY: harm-programs

$(HARM_TESTS)/ordinary: $(HARM_SOURCES)/ordinary.c
	@mkdir -p $(@D)
	$(TARGET_CC) $(NVTX_FLAGS) -o $@ $< -ldl

# The linker would warn of dlopen.
$(HARM_TESTS)/ordinary-static: $(HARM_SOURCES)/ordinary.c
	@mkdir -p $(@D)
	$(TARGET_CC) $(NVTX_FLAGS) -static -Wl,--wrap=dlopen,--defsym=__wrap_dlopen=abort -o $@ $< -ldl

$(HARM_TESTS)/%.so: $(HARM_SOURCES)/%.c
	@mkdir -p $(@D)
	$(TARGET_CC) $(NVTX_FLAGS) -shared -fPIC -o $@ $< -ldl

$(HARM_TESTS)/watch: $(HARM_SOURCES)/watch.c capture/attach/syscalls.c capture/attach/syscalls.h
	@mkdir -p $(@D)
	$(TARGET_CC) -o $@ $(filter %.c,$^)

# With no network this fails, and the tests that need the packages say that they are skipped.
$(B)/tests/pypi/fetched: scripts/fetch-nvtx-packages
	-@$< $(@D) $(firstword $(subst -, ,$(TRIPLET))) && touch $@
