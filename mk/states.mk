# The program whose threads' states are known.

test-programs bench-programs: $(B)/tests/programs/states/waits

$(B)/tests/programs/states/waits: %: %.o
	$(call say,LD,$@) $(LINK) -o $@ $^
