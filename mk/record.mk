# The programs and fakes that the recorder's tests use.

FAKES := $(B)/tests/fakes
RECORD_TARGETS := $(B)/tests/targets
TEST_LIBRARY = @mkdir -p $(@D) && $(CC) $(BASE_FLAGS) $(WARNINGS) $(CFLAGS) -fPIC -shared \
	-Wl,-soname,$(@F) -Wl,-rpath,'$$ORIGIN' -o $@ $(filter-out %.h,$^)

test-programs: $(FAKES)/libcupti.so.13 $(FAKES)/libprofiler.so $(RECORD_TARGETS)/libranges.so \
	$(RECORD_TARGETS)/forms $(RECORD_TARGETS)/callers $(RECORD_TARGETS)/callers-bare $(FAKES)/libcupti.so.11.4 \
	$(RECORD_TARGETS)/libnvinfer.so

$(FAKES)/libcuda.so.1: tests/fakes/cuda.c tests/fakes/cuda.h
	$(TEST_LIBRARY) -ldl

$(FAKES)/libcupti.so.11.4: AGE := -DFAKE_BEFORE_11_7
$(FAKES)/libcupti.so.13 $(FAKES)/libcupti.so.11.4: tests/fakes/cupti.c tests/fakes/hazards.c \
		tests/fakes/replay.c $(FAKES)/libcuda.so.1
	$(TEST_LIBRARY) $(AGE) -lz

$(FAKES)/libprofiler.so: tests/programs/record/profiler.c $(FAKES)/libcupti.so.13
	$(TEST_LIBRARY)

$(RECORD_TARGETS)/libranges.so: tests/programs/record/ranges.c
	$(TEST_LIBRARY) $(NVTX_FLAGS) -ldl -lrt

$(RECORD_TARGETS)/libnvinfer.so: tests/programs/record/nvinfer.c
	$(TEST_LIBRARY) $(NVTX_FLAGS) -ldl

# Stripped, as a shipped program is.
$(RECORD_TARGETS)/forms: tests/programs/record/forms.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(CFLAGS) $(NVTX_FLAGS) -s -o $@ $< -ldl

# With line tables, and with symbols alone.
$(RECORD_TARGETS)/callers-bare: LINES := -g0
$(RECORD_TARGETS)/callers $(RECORD_TARGETS)/callers-bare: tests/programs/record/callers.c \
		$(FAKES)/libcuda.so.1
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) -O2 -g $(LINES) $(NVTX_FLAGS) -o $@ $^ -ldl

# The agent's writer, built like the rest of a unit test, sanitizers included.
WRITER_SOURCES := $(addprefix capture/agent/core/,writer.c threads.c gate.c)
$(B)/tests/unit/pool_test: $(WRITER_SOURCES:capture/%.c=$(B)/tests/%.o)
# It reads the red zones of a stack, so it is built as in the agent.
$(B)/tests/unit/own_native_test: $(WRITER_SOURCES:%.c=$(B)/%.o) \
	$(addprefix $(B)/capture/agent/sites/,own_native.o site_parts.o)
$(B)/tests/unit/site_choice_test: $(B)/tests/agent/sites/site_choice.o
$(B)/tests/unit/cupti_growth_test: $(B)/tests/agent/cupti/growth.o $(B)/tests/agent/core/self.o
$(B)/tests/agent/%.o: capture/agent/%.c
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE_FLAGS) -c -o $@ $<

$(B)/tests/pool-races: tests/unit/pool_test.c tests/support/unit.c $(WRITER_SOURCES) \
		capture/decode/pool.c model/base/array.c $(WRITER_SOURCES:.c=.h) capture/protocol/wire.h
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) -O1 -g -fsanitize=thread -w -o $@ $(filter %.c,$^) -lcmocka

bench-programs: $(B)/tests/bench/ranges
$(B)/tests/bench/ranges: tests/bench/ranges.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(CFLAGS) $(NVTX_FLAGS) -o $@ $< -ldl
