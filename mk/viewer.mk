# The programs of tests/bench/bench_viewer.py: one times the viewer's keys, one makes a capture with counters.

VIEWER_PROGRAMS := $(B)/tests/bench/time_keys $(B)/tests/bench/make_hardware

bench-programs: $(VIEWER_PROGRAMS)

$(VIEWER_PROGRAMS): %: %.o $(B)/libdstop.a
	$(LINK) -o $@ $^ $(LIBS)
