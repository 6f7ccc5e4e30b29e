# The program that times the viewer's keys, for tests/bench/bench_viewer.py.

bench-programs: $(B)/tests/bench/time_keys

$(B)/tests/bench/time_keys: $(B)/tests/bench/time_keys.o $(B)/libdstop.a
	$(LINK) -o $@ $^ $(LIBS)
