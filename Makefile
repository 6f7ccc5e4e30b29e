# make            build/dstop; V=1 shows the commands
# make test       every test that needs no GPU
# Further targets live in mk/, one topic a file. B names the build folder.

B ?= build
VERSION := 0.1.0
CFLAGS ?= -O2 -g
# Set SANITIZE=address,undefined (and another B) for a checked build. The agent is never checked
# this way: it enters programs that have no sanitizer runtime.
SANITIZE ?=

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)
BASE_FLAGS := -std=c11 -D_GNU_SOURCE -DDSTOP_VERSION='"$(VERSION)"' -I. -pthread
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
COMPILE = $(CC) $(BASE_FLAGS) $(FILE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZE_FLAGS) $(LDFLAGS) -pthread
# YAJL, the demangler, libarchive and elfutils are linked in, because a bare board has none of them.
# Before 0.178, as in Ubuntu 20.04, elfutils has a libebl.a and loads parts of itself, so it stays shared.
has_library = $(filter /%,$(shell $(CC) -print-file-name=$(1) 2>/dev/null))
ELF_IS_STATIC := $(if $(call has_library,libebl.a),,$(call has_library,libdw.a))
ELF_LIBS := $(if $(ELF_IS_STATIC),-l:libdw.a -l:libelf.a,-ldw -lelf)
# libarchive's zip reader needs Nettle. From 0.189, libelf needs zstd too.
PACKING_LIBS := $(patsubst %,-l:lib%.a,archive nettle lzma zstd bz2)
LIBS ?= -lncursesw -ltinfo -lsqlite3 -lyajl_s -liberty $(ELF_LIBS) $(PACKING_LIBS) -lz -lm -ldl

TRIPLET := $(shell $(CC) -dumpmachine 2>/dev/null)
# Begins a recipe's line: prints a word and a file in place of the command, and nothing under -s.
SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
say = $(if $(V),,@$(if $(SILENT),,printf '  %-3s %s\n' $(1) $(2);))

AGENT_SOURCES := $(wildcard capture/agent/*.c capture/agent/*/*.c)
SOURCES := $(filter-out $(AGENT_SOURCES) tui/main.c,$(sort $(shell find capture model tui -name '*.c')))
OBJECTS := $(SOURCES:%.c=$(B)/%.o)
AGENT_OBJECTS := $(AGENT_SOURCES:%.c=$(B)/%.o) $(B)/capture/agent/model-cuda_calls.o

# On aarch64 the default TLS model takes from a small reserve that the target's libraries need.
AGENT_FLAGS := -fPIC -fvisibility=hidden \
	$(if $(findstring aarch64,$(TRIPLET)),-mtls-dialect=trad)

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:
all: $(B)/dstop

$(B)/dstop: $(B)/tui/main.o $(B)/libdstop.a
	$(call say,LD,$@) $(LINK) -o $@ $^ $(LIBS)

$(B)/tui/main.o $(OBJECTS) $(AGENT_OBJECTS): | $(B)/packages-checked
$(B)/packages-checked: scripts/packages/build
	@scripts/check-packages $(CC) $(CPPFLAGS)
	@mkdir -p $(@D) && touch $@

$(B)/libdstop.a: $(OBJECTS)
	@rm -f $@
	$(call say,AR,$@) $(AR) qcs $@ $^

$(B)/agent.so: $(AGENT_OBJECTS)
	$(call say,LD,$@) $(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -s -Wl,-z,nodelete,-z,now,-z,defs \
		-Wl,-Bsymbolic-functions -o $@ $^ -ldl

COMMAND_FILES := $(sort $(wildcard tui/commands/*.c))
COMMAND_FLAG := -DCOMMANDS='$(patsubst tui/commands/%.c,X(%),$(COMMAND_FILES))'
$(B)/tui/main.o: $(COMMAND_FILES)
$(B)/tui/main.o: private FILE_FLAGS := $(COMMAND_FLAG)

$(B)/capture/attach/image.o: $(B)/agent.so
$(B)/capture/attach/image.o: private FILE_FLAGS := -DAGENT_FILE='"$(B)/agent.so"'

$(B)/capture/agent/%.o: capture/agent/%.c
	@mkdir -p $(@D)
	$(call say,CC,$<) $(COMPILE) $(AGENT_FLAGS) -c -o $@ $<

$(B)/capture/agent/model-%.o: model/naming/%.c
	@mkdir -p $(@D)
	$(call say,CC,$<) $(COMPILE) $(AGENT_FLAGS) -c -o $@ $<

$(B)/%.o: %.c
	@mkdir -p $(@D)
	$(call say,CC,$<) $(COMPILE) $(SANITIZE_FLAGS) -c -o $@ $<

clean:
	rm -rf $(B)

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(B) -name '*.d' 2>/dev/null)
