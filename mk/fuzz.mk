# make fuzz runs each tests/fuzz/NAME_fuzz.c under libFuzzer, ASan and UBSan for FUZZ_SECONDS;
# make fuzz-NAME runs one. Corpora and findings stay in $(B)-fuzz/NAME/.

FUZZ_SECONDS ?= 60
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_TARGETS := $(FUZZ_NAMES:%=fuzz-%)

.PHONY: fuzz $(FUZZ_TARGETS)
fuzz: $(FUZZ_TARGETS)

$(FUZZ_TARGETS): fuzz-%: all
	@scripts/install-packages fuzz
	@$(MAKE) -s B=$(B)-fuzz CC=clang CFLAGS='-O1 -g' SANITIZE=fuzzer-no-link,address,undefined \
		$(B)-fuzz/tests/fuzz/$*_fuzz
	@DSTOP_BUILD=$(B) python3 tests/fuzz/seeds.py $* $(B)-fuzz/$*/corpus
	$(B)-fuzz/tests/fuzz/$*_fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=30 -print_final_stats=1 \
		-artifact_prefix=$(B)-fuzz/$*/ $(B)-fuzz/$*/corpus

$(B)/tests/fuzz/%_fuzz: $(B)/tests/fuzz/%_fuzz.o $(B)/tests/fuzz/loading.o $(B)/libdstop.a
	$(LINK) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS)
