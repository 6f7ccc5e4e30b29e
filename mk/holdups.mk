# A pipeline in C whose bottleneck is known.

test-programs: $(B)/tests/holdups/native
$(B)/tests/holdups/native: tests/programs/holdups/native.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) -O2 -g -o $@ $<
