# Programs that make and time large captures, for tests and benchmarks.

FILE_PROGRAMS := $(B)/tests/bench/make_capture $(B)/tests/bench/time_load

.PHONY: bench-programs
bench-programs: $(FILE_PROGRAMS)
test-programs: $(B)/tests/bench/make_capture

$(FILE_PROGRAMS): %: %.o $(B)/libdstop.a
	$(LINK) -o $@ $^ $(LIBS)

$(B)/tests/programs/made_up_source: %: %.o $(B)/libdstop.a
	$(LINK) -o $@ $^ $(LIBS)
