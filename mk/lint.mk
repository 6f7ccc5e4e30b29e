# make lint checks format and clang-tidy on every C file; FILES=... narrows it. make format mends.

FILES ?= $(shell find capture model tui examples tests -name '*.[ch]')
override FILES := $(strip $(FILES))
TIDY_FLAGS += $(BASE_FLAGS) $(COMMAND_FLAG) -DAGENT_FILE='"agent.so"'
# A fifth of the default depth keeps a whole run near two minutes on two cores.
TIDY_FLAGS += -Xclang -analyzer-config -Xclang max-nodes=45000

TIDY_TARGETS := $(addprefix tidy/,$(filter %.c,$(FILES)))

.PHONY: lint format tidy $(TIDY_TARGETS)
lint:
	clang-format --dry-run -Werror $(FILES)
	@$(MAKE) -s -k -j$(JOBS) --output-sync=target tidy

# The exit status decides, never the text: a clean file prints a count of the warnings that were
# hidden in system headers, and the lines of runs side by side get mixed.
tidy: $(TIDY_TARGETS)
$(TIDY_TARGETS): tidy/%:
	@found=$$(clang-tidy --quiet $* -- $(TIDY_FLAGS) 2>&1) || { printf '%s\n' "$$found"; false; }

format:
	clang-format -i $(FILES)
