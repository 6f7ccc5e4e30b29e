# The program that embeds Python for the sampler's tests.

test-programs: $(B)/tests/sampled/embedder
$(B)/tests/sampled/embedder: tests/programs/sampled/embedder.c
	@mkdir -p $(@D) && $(CC) $(BASE_FLAGS) $(WARNINGS) $(CFLAGS) -o $@ $< -ldl
