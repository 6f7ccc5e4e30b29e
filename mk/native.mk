# The programs whose native stacks the tests sample. Each has its own flags, which are the point.

NATIVE := $(B)/tests/native
NATIVE_CC = @mkdir -p $(@D) && $(CC) $(BASE_FLAGS) $(WARNINGS)
NATIVE_FLAGS_O0 := -O0 -g
NATIVE_FLAGS_O2 := -O2 -g -fomit-frame-pointer
NATIVE_FLAGS_framed := -O2 -fno-omit-frame-pointer \
	$(if $(findstring aarch64,$(TRIPLET)),-mbranch-protection=standard)
NATIVE_FLAGS_symbols := -O2
NATIVE_FLAGS_stripped := -O2 -s -rdynamic
NATIVE_PLUGINS := $(NATIVE)/libfirst.so $(NATIVE)/libother.so

test-programs: $(addprefix $(NATIVE)/,workers-O0 workers-O2 workers-symbols workers-stripped loader)
test-programs $(B)/tests/unit/resolver_test: | $(NATIVE_PLUGINS)
# It resolves its own addresses, whatever CFLAGS is.
$(B)/tests/unit/resolver_test.o: private FILE_FLAGS := -g

# The unwinder's test holds the same functions built three ways.
$(B)/tests/unit/unwinder_test: $(addprefix $(NATIVE)/chain-,O0.o O2.o framed.o)
$(NATIVE)/chain-%.o: tests/programs/native/chain.c
	$(NATIVE_CC) $(NATIVE_FLAGS_$*) -DENTRY=chain_$* -c -o $@ $<

$(NATIVE)/workers-%: tests/programs/native/workers.c
	$(NATIVE_CC) $(NATIVE_FLAGS_$*) -o $@ $<

$(NATIVE)/loader: tests/programs/native/loader.c
	$(NATIVE_CC) -O2 -g -o $@ $< -ldl

$(NATIVE)/lib%.so: tests/programs/native/plugin.c
	$(NATIVE_CC) -O2 -g -fPIC -shared -Wl,--build-id -DNAME=$* -o $@ $<

# A cross build has no C++ compiler, and its tests of C++ skip.
ifeq ($(TRIPLET),$(shell $(CXX) -dumpmachine 2>/dev/null))
test-programs: $(NATIVE)/stages-O0 $(NATIVE)/stages-O2
endif
$(NATIVE)/stages-%: tests/programs/native/stages.cpp
	@mkdir -p $(@D) && $(CXX) -pthread -Wall -Wextra $(NATIVE_FLAGS_$*) -o $@ $<
