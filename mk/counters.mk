# What the tests of the hardware counters need.

COUNTER_FAKES := $(B)/tests/counters
test-programs: $(addprefix $(COUNTER_FAKES)/,libcuda.so.1 libcupti.so.13 libnvperf_host.so \
	libnvperf_target.so) $(B)/tests/programs/counters/metrics

$(COUNTER_FAKES)/libcuda.so.1: tests/fakes/pm_sampling.c capture/counters/pm_abi.h
	$(TEST_LIBRARY) -Wno-missing-prototypes

$(addprefix $(COUNTER_FAKES)/,libcupti.so.13 libnvperf_host.so libnvperf_target.so): \
		$(COUNTER_FAKES)/libcuda.so.1
	ln -sf $(<F) $@

$(B)/tests/programs/counters/metrics: %: %.o $(B)/libdstop.a
	$(LINK) -o $@ $^ $(LIBS)
