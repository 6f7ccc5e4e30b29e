# make lint runs clang-format and clang-tidy on C, ruff on Python, and mypy on Python outside tests/.
# FILES=... narrows it. make format formats the C.

FILES ?= $(shell find . -path './build*' -prune -o -path './.*' ! -path './.ci*' -prune -o \
	\( -name '*.[ch]' -o -name '*.py' \) -printf '%P\n')
override FILES := $(strip $(FILES))
C_FILES := $(filter %.c %.h,$(FILES))
PYTHON_FILES := $(filter-out $(shell grep '\.py$$' scripts/unchecked-python),$(filter %.py,$(FILES)))
TYPED_FILES := $(filter-out tests/%,$(PYTHON_FILES))
CHECKERS := $(B)-checkers
TIDY_FLAGS += $(BASE_FLAGS) $(COMMAND_FLAG) -DAGENT_FILE='"agent.so"'
# A fifth of the default depth keeps a whole run near two minutes on two cores.
TIDY_FLAGS += -Xclang -analyzer-config -Xclang max-nodes=45000

TIDY_TARGETS := $(addprefix tidy/,$(filter %.c,$(FILES)))

.PHONY: lint lint-python format tidy $(TIDY_TARGETS)
lint: $(if $(PYTHON_FILES),lint-python)
	$(if $(C_FILES),clang-format --dry-run -Werror $(C_FILES))
	@$(MAKE) -s -k -j$(JOBS) --output-sync=target tidy

# The exit status decides, never the text: a clean file prints a count of the warnings that were
# hidden in system headers, and the lines of runs side by side get mixed.
tidy: $(TIDY_TARGETS)
$(TIDY_TARGETS): tidy/%:
	@found=$$(clang-tidy --quiet $* -- $(TIDY_FLAGS) 2>&1) || { printf '%s\n' "$$found"; false; }

lint-python: $(CHECKERS)/installed
	$(CHECKERS)/bin/ruff check --quiet --no-cache --config ruff.toml $(PYTHON_FILES)
	$(if $(TYPED_FILES),$(CHECKERS)/bin/mypy --strict --no-error-summary --cache-dir /dev/null $(TYPED_FILES))

# The linter and its own tests may both get here at once.
$(CHECKERS)/installed: scripts/python-checkers.txt
	flock $< sh -ec '[ ! $@ -nt $< ] || exit 0; python3 -m venv $(@D); \
		$(@D)/bin/pip install -q --disable-pip-version-check -r $<; touch $@'

format:
	clang-format -i $(C_FILES)
