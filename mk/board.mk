# What the tests of meters, discovery and CPU lanes need. Its programs are built with the unit tests, so
# that there are sanitized ones too.

unit-tests test-programs: $(B)/tests/programs/board/probe $(B)/tests/programs/board/follow
test-programs: $(B)/tests/board/libnvidia-ml.so.1

$(B)/tests/programs/board/probe $(B)/tests/programs/board/follow: %: %.o $(B)/libdstop.a
	$(LINK) -o $@ $^ $(LIBS)

$(B)/tests/board/libnvidia-ml.so.1: tests/fakes/nvml.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) -Wno-missing-prototypes $(CFLAGS) $(LDFLAGS) -shared -fPIC -o $@ $<

test-programs: $(B)/tests/board/driver/libcuda.so.1

$(B)/tests/board/fake_cuda.o: tests/fakes/cuda.c mk/board.mk
	@mkdir -p $(@D)
	$(COMPILE) -fPIC -DcuLaunchKernel=fake_launch -DcuGraphLaunch=fake_replay -c -o $@ $<

$(B)/tests/board/driver/libcuda.so.1: tests/fakes/driver.c tests/fakes/driver_graphs.c \
		$(B)/tests/board/fake_cuda.o
	$(TEST_LIBRARY) -Wno-missing-prototypes -ldl

bench-programs: $(B)/tests/programs/board/follow
