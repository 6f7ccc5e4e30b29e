# make lint checks format and clang-tidy on every C file; FILES=... narrows it. make format mends.

FILES ?= $(shell find capture model tui tests -name '*.[ch]')
override FILES := $(strip $(FILES))
TIDY_FLAGS += $(BASE_FLAGS) $(COMMAND_FLAG) -DAGENT_FILE='"agent.so"'
# A fifth of the default depth keeps a whole run near two minutes on two cores.
TIDY_FLAGS += -Xclang -analyzer-config -Xclang max-nodes=45000

.PHONY: lint format
lint:
	clang-format --dry-run -Werror $(FILES)
	@printf '%s\n' $(filter %.c,$(FILES)) | \
		xargs -r -P$(JOBS) -I{} clang-tidy --quiet {} -- $(TIDY_FLAGS) 2>&1 | \
		{ ! grep -v 'warnings\? generated'; }

format:
	clang-format -i $(FILES)
