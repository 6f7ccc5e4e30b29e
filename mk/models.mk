# The program whose models only their sites tell apart.

test-programs: $(B)/tests/targets/engines

$(B)/tests/targets/engines: tests/programs/record/engines.c $(B)/tests/fakes/libcuda.so.1
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) -O2 -g $(NVTX_FLAGS) -o $@ $^ -ldl
