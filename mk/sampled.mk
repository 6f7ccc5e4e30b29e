# For the Python sampler's tests: a program that embeds Python, and a fake that delays its reads.

test-programs: $(B)/tests/sampled/embedder $(B)/tests/sampled/slow_reads.so
$(B)/tests/sampled/embedder: tests/programs/sampled/embedder.c
	@mkdir -p $(@D) && $(CC) $(BASE_FLAGS) $(WARNINGS) $(CFLAGS) -o $@ $< -ldl

$(B)/tests/sampled/slow_reads.so: tests/fakes/slow_reads.c
	@mkdir -p $(@D)
	$(TEST_LIBRARY) -ldl
