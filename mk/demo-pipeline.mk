# The demo pipeline. It is a target for attaching to, so it is never built with a sanitizer.

test-programs: $(B)/examples/demo

$(B)/examples/demo: $(wildcard examples/demo/*.[ch])
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(NVTX_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) -ldl

# make demo [SCENARIO=device-sync]; $(B)/examples/demo --list names the scenarios.
.PHONY: demo
demo:
	@scripts/install-packages build
	@$(MAKE) -s -j$(JOBS) all $(B)/examples/demo
	@scripts/demo $(B) $(if $(SCENARIO),--scenario $(SCENARIO))
