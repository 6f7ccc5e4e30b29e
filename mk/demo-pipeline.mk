# The demo pipeline. It is a target for attaching to, so it is never built with a sanitizer.

test-programs: $(B)/tests/demo

$(B)/tests/demo: $(wildcard tests/demo/*.[ch])
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(NVTX_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) -ldl
