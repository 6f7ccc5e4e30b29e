# The fake drivers of an Orin, which tests preload.

test-programs: $(B)/tests/board/orin.so

$(B)/tests/board/orin.so: tests/fakes/orin.c
	@mkdir -p $(@D)
	$(TEST_LIBRARY) -U_FORTIFY_SOURCE -Wno-missing-prototypes -ldl
