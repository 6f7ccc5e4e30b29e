# make install     the program, its man page and completions, under $(DESTDIR)$(PREFIX)
# make uninstall
# make dist        dist/dstop-x86_64 and dist/dstop-aarch64: one file each, needing only glibc 2.31
# make deb         those as dist/dstop_VERSION_ARCHITECTURE.deb
# make test-dist   checks all of these

PREFIX ?= /usr/local
HOST := $(shell uname -m)
MACHINES := x86_64 aarch64
DEBIAN_NAME_x86_64 := amd64
DEBIAN_NAME_aarch64 := arm64
# What make install installs, and a build of it that can run here to print its options.
PROGRAM ?= $(B)/dstop
NATIVE_PROGRAM ?= $(PROGRAM)
TO = $(DESTDIR)$(PREFIX)

SHARED_LIBS := -lm -ldl
DIST_LIBS = -Wl,-Bstatic $(filter-out $(SHARED_LIBS),$(LIBS)) -Wl,-Bdynamic $(SHARED_LIBS)
DIST_CFLAGS := -O2 -ffunction-sections -fdata-sections -fstack-protector-strong
DIST_CFLAGS_aarch64 := -mbranch-protection=standard
DIST_LDFLAGS := -s -Wl,--gc-sections,-z,relro,-z,now
# The packages whose code is linked in.
DIST_NOTICES := libtinfo6 libsqlite3-0 libyajl2 libiberty-dev libelf1 zlib1g libarchive13 libnettle8 \
	liblzma5 libzstd1 libbz2-1.0
# The LGPL asks for these texts themselves, to which Debian's notices only point.
DIST_LICENCES := $(addprefix /usr/share/common-licenses/,LGPL-3 GPL-3)

.PHONY: install uninstall dist dist-tools deb test-dist
.PHONY: $(foreach step,dist dist-targets deb,$(MACHINES:%=$(step)-%))
install: $(PROGRAM)
	install -D -m 755 $(PROGRAM) '$(TO)/bin/dstop'
	install -D -m 644 packaging/dstop.bash '$(TO)/share/bash-completion/completions/dstop'
	install -D -m 644 packaging/dstop.zsh '$(TO)/share/zsh/$(ZSH_FOLDER)/_dstop'
	install -D -m 644 /dev/null '$(TO)/share/man/man1/dstop.1'
	packaging/make-manual $(NATIVE_PROGRAM) >'$(TO)/share/man/man1/dstop.1'

uninstall:
	rm -f '$(TO)/bin/dstop' '$(TO)/share/bash-completion/completions/dstop' \
		'$(TO)/share/zsh/$(ZSH_FOLDER)/_dstop' '$(TO)/share/man/man1/dstop.1'

# Debian's zsh looks in one folder under /usr, and in the other under /usr/local.
ZSH_FOLDER = $(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)

dist: $(MACHINES:%=dist-%)
	@for package in $(DIST_NOTICES); do \
		printf '==== %s ====\n\n' $$package; \
		cat $(ROOTS)/dist-$(HOST)/usr/share/doc/$$package/copyright || exit; \
	done | cat LICENSE packaging/lgpl-notice - $(DIST_LICENCES) >dist/LICENSES

dist-tools:
	@scripts/install-packages build dist-on-$(HOST)

DIST_MAKE = scripts/make-against $(ROOTS)/dist-$* $* B=$(B)-dist-$* LIBS='$(DIST_LIBS)' \
	CFLAGS='$(DIST_CFLAGS) $(DIST_CFLAGS_$*)' LDFLAGS='$(DIST_LDFLAGS)'

$(MACHINES:%=dist-%): dist-%: dist-tools
	@scripts/unpack-debian $(OLD_SUITE) $(DEBIAN_NAME_$*) $(ROOTS)/$@ $(BUILD_LIBRARIES)
	@$(DIST_MAKE) all
	install -D -m 755 $(B)-$@/dstop dist/dstop-$*

# Programs to attach to, built against the old glibc.
$(MACHINES:%=dist-targets-%): dist-targets-%: dist-%
	@$(DIST_MAKE) $(addprefix $(B)-dist-$*/,examples/demo tests/attach/plain)

deb: $(MACHINES:%=deb-%)

$(MACHINES:%=deb-%): deb-%: dist
	@rm -rf $(B)-dist-$*/package
	@$(MAKE) -s install PREFIX=/usr DESTDIR=$(B)-dist-$*/package PROGRAM=dist/dstop-$* \
		NATIVE_PROGRAM=dist/dstop-$(HOST)
	@packaging/make-deb $(B)-dist-$*/package $(VERSION) $(DEBIAN_NAME_$*) dist

test-dist: all deb dist-targets-$(HOST) $(B)/examples/demo
	@scripts/install-packages test
	@DSTOP_DIST=1 python3 tests/run.py --build $(B) --only system test_dist
