# `make help` lists the targets. Sources, tests and examples are found by directory and file name.

BUILD = build/release
BIN = bin
CFLAGS ?= -O3 -g -fstack-protector-strong
PREFIX ?= /usr/local
PROJECT = .
TESTS =
EXCLUDED_TESTS =
FUZZ_SECONDS = 60
FUZZ_TEST_SECONDS = 3
LLVM = -22
POSTGRES_BIN = build/tools/postgresql/bin

VERSION := $(shell sed -n 's/^.define SL_VERSION "\(.*\)"/\1/p' lib/*/*.h)
PROGRAMS := stage transform load
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wundef -Wwrite-strings
# Evaluated once, on first use, because `make deps all` installs libpq after this file is parsed.
LIBPQ_INCLUDE = $(eval LIBPQ_INCLUDE := $(shell pg_config --includedir 2>/dev/null || \
	pkg-config --variable=includedir libpq 2>/dev/null))$(LIBPQ_INCLUDE)
BASE_FLAGS = -std=c23 -D_GNU_SOURCE -I. -Ilib -isystem /usr/include/libxml2 $(addprefix -isystem ,$(filter-out /usr/include,$(LIBPQ_INCLUDE)))
COMPILE_FLAGS = $(BASE_FLAGS) $(if $(ASSERTIONS),,-DNDEBUG) $(CPPFLAGS) $(CFLAGS) $(if $(WERROR),-Werror)
# --as-needed links each program only to the libraries that it calls, which reduces its startup time.
# xxhash comes before pg_query, which exports a copy of its own.
LIBRARIES := -Wl,--as-needed -lxxhash -lpg_query -lpq -lsqlite3 -lcsv -linih -lutf8proc -lisal -lzip -lexpat -lxml2 \
	-lpcre2-8 -luchardet -lnettle -ljansson -lmpfr -lgmp -lm -pthread

find_files = $(sort $(shell find $(wildcard $(1)) /dev/null -name '$(2)'))
list_objects = $(patsubst %.c,$(BUILD)/%.o,$(filter-out %/main.c,$(call find_files,$(1),*.c)))
# The files that match the pattern $(1) for a name in TESTS, or for any name if TESTS is empty, except EXCLUDED_TESTS.
select_tests = $(filter-out $(EXCLUDED_TESTS),$(wildcard $(patsubst %,$(1),$(or $(TESTS),*))))
filter_goals = $(filter $(1),$(MAKECMDGOALS))

EXECUTABLES := $(PROGRAMS:%=$(BIN)/%)
ARCHIVES := $(PROGRAMS:%=$(BUILD)/%.a) $(BUILD)/lib.a
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(call select_tests,tests/unit/test_%.c))
E2E_TESTS := $(call select_tests,tests/e2e/test_%.py)
DRIVERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/drivers/*.c))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(call select_tests,tests/fuzz/fuzz_%.c))
MAN_PAGES := $(patsubst %.scd,$(BUILD)/%,$(wildcard man/*.scd))
C_FILES = $(call find_files,lib $(PROGRAMS) tests bench,*.[ch])
# Goals such as `make deps run` or `make clean all` keep their order under -j too.
SETUP_GOALS := $(call filter_goals,deps clean)

.PHONY: all compiler deps run $(PROGRAMS) report examples test test-postgres test-address test-thread test-fuzz fuzz run-fuzzers \
	$(FUZZERS:%=%.run) bench lint lint-format lint-tidy lint-scripts lint-types format man install uninstall dist deb \
	build-tests build-fuzzers build-sanitizers clean help FORCE
.DELETE_ON_ERROR:
.SECONDEXPANSION:
MAKEFLAGS += --no-builtin-rules --no-print-directory
# One job per core by default. A -j on the command line or in the environment's MAKEFLAGS takes precedence,
# and a recursive make uses its parent's job server.
ifeq ($(MAKELEVEL)$(filter -j% --jobs%,$(shell printenv MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

# Prints the label $(1), or the full command with V=1, and creates the target's directory.
begin_recipe = $(if $(V),,@echo '  $(1) $@';) mkdir -p $(@D);

##@ Use

all: $(EXECUTABLES) ## build the three programs (the default)

deps: ## install the packages that the other goals of this call need
	@scripts/deps build $(if $(filter-out deps,$(MAKECMDGOALS)),,test package) \
		$(if $(call filter_goals,test test-% bench),test package) $(if $(call filter_goals,lint format fuzz test-%),lint) \
		$(if $(call filter_goals,man install dist deb),package) $(if $(call filter_goals,test-postgres),postgresql)

run: all ## run stage, transform and load on the sample shop, or on PROJECT=DIR
	@scripts/run-project $(BIN) "$(PROJECT)"

stage: ## run only that step
transform: | $(call filter_goals,stage) ## run only that step
load: | $(call filter_goals,stage transform) ## run only that step
$(PROGRAMS): %: $(BIN)/%
	$(BIN)/$@ -C "$(PROJECT)"

report: | $(call filter_goals,run transform) ## open the report in a browser
	@test -f "$(PROJECT)/reports/index.html" || { echo 'There is no report yet: try "make run".' >&2; exit 1; }
	@xdg-open "$(PROJECT)/reports/index.html" 2>/dev/null || \
		echo "Open this file in a browser: $$(realpath "$(PROJECT)/reports/index.html")"

examples: all | $(call filter_goals,run $(PROGRAMS)) ## run the shop and every project under examples/, each into its own SQLite file
	@for ddl in ./ddl.sql examples/*/ddl.sql; do \
		echo "== $${ddl%/*}"; DATABASE_URL= scripts/run-project $(BIN) "$${ddl%/*}" || exit; done

clean: ## remove the build outputs; data and reports are kept
	rm -rf build $(EXECUTABLES)

help: ## list the targets
	@awk -F ':.*## ' '/^##@/ { print "\n" substr($$0, 5) } /^[a-z-]+:.*## / { printf "  %-14s%s\n", $$1, $$2 }' Makefile

##@ Check

build-tests: $(if $(E2E_TESTS),all $(DRIVERS)) $(UNIT_TESTS)
build-fuzzers: $(FUZZERS)

test: build-tests ## run the tests, or those named: TESTS='csv shop'
	@PATH="$(CURDIR)/build/tools/node_modules/.bin:$(CURDIR)/build/tools/bin:$$PATH" SLUICE_BIN=$(BIN) SLUICE_DRIVERS=$(BUILD)/tests/drivers \
		python3 tests/run.py $(TEST_OPTIONS) $(UNIT_TESTS) $(E2E_TESTS)

test-postgres: | $(SETUP_GOALS) $(call filter_goals,test) ## the load and schema tests on the latest PostgreSQL, or on POSTGRES_BIN=DIR
	+@SLUICE_POSTGRES_BIN="$(POSTGRES_BIN)" $(MAKE) test TEST_OPTIONS=--postgres UNIT_TESTS=

ADDRESS_FLAGS := -fsanitize=address,undefined -fno-sanitize-recover=all
# The coverage counters let test-fuzz link the objects of test-address instead of compiling its own.
ADDRESS_TEST_FLAGS := $(ADDRESS_FLAGS) -fsanitize-coverage=inline-8bit-counters,pc-table
# The end-to-end tests whose inputs are large enough to be split between threads.
THREADED_E2E_TESTS := $(patsubst %,tests/e2e/test_%.py,examples print stage transform)
# These unit tests start no thread, and are slow under ThreadSanitizer.
SINGLE_THREADED_UNIT_TESTS := $(patsubst %,tests/unit/test_%.c,expr html_report value_properties)
# Runs make in build/$(1) with the compiler flags $(2) and assertions enabled.
# The test builds are not optimised: the tests are small, so the compile time would exceed the run time saved.
make_instrumented = $(MAKE) CC=clang$(LLVM) BUILD=build/$(1) BIN=build/$(1)/bin ASSERTIONS=1 \
	CFLAGS='-gline-tables-only $(2)'
# -no-pie saves each of the tests' many short processes from relocating the sanitizers' metadata.
make_address = $(call make_instrumented,address,$(ADDRESS_TEST_FLAGS)) LDFLAGS='$(LDFLAGS) -no-pie'
make_thread = $(call make_instrumented,thread,-fsanitize=thread) \
	$(if $(TESTS),,E2E_TESTS='$(THREADED_E2E_TESTS)' EXCLUDED_TESTS='$(SINGLE_THREADED_UNIT_TESTS)')

# Compiles what test-address, test-fuzz and test-thread run.
build-sanitizers: | $(SETUP_GOALS)
	+@$(make_address) build-tests build-fuzzers
	+@$(make_thread) build-tests

test-address: | $(SETUP_GOALS) ## the tests under AddressSanitizer and UndefinedBehaviorSanitizer
	+@SLUICE_SANITIZER=address $(make_address) test

# If TZ is unset, each mktime (libzip calls it) reallocates a string under a glibc lock that the sanitizer cannot see.
test-thread: | $(SETUP_GOALS) ## the multithreaded tests under ThreadSanitizer
	+@TZ=UTC0 SLUICE_SANITIZER=thread $(make_thread) test

test-fuzz: | $(SETUP_GOALS) $(call filter_goals,test-address) ## run each fuzzer briefly, on the objects of test-address
	+@$(make_address) run-fuzzers FUZZ_SECONDS=$(FUZZ_TEST_SECONDS)

fuzz: | $(SETUP_GOALS) ## run each fuzzer, or those in TESTS, for FUZZ_SECONDS in an optimised build
	+@$(call make_instrumented,fuzz,-O1 $(ADDRESS_FLAGS) -fsanitize=fuzzer-no-link) run-fuzzers

run-fuzzers: $(FUZZERS:%=%.run)
	$(if $^,,$(error no fuzzer in tests/fuzz matches TESTS='$(TESTS)'))

# Fuzzers run in parallel, so each writes to a log that is printed only if it fails.
$(FUZZERS:%=%.run): %.run: %
	@mkdir -p $<.corpus
	@$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 -print_final_stats=1 -artifact_prefix=$<. \
		$<.corpus >$<.log 2>&1 || { cat $<.log; exit 1; }
	@echo "ok   $(<F) ($$(sed -n 's/^stat::number_of_executed_units: *//p' $<.log) inputs)"

bench: all | $(filter-out bench,$(MAKECMDGOALS)) ## run the benchmark scenarios, after any other goal; options go in BENCH='...'
	python3 bench/run.py --bin $(BIN) $(BENCH)

lint: lint-format lint-tidy lint-scripts lint-types ## clang-format, clang-tidy, shellcheck, pyflakes and mypy; C_FILES='...' narrows it

lint-format: | $(SETUP_GOALS) $(call filter_goals,format)
	@clang-format$(LLVM) --dry-run --Werror $(C_FILES)

lint-tidy: | $(SETUP_GOALS) $(call filter_goals,format)
	@printf '%s\n' $(filter %.c,$(C_FILES)) | \
		xargs -r -P "$$(nproc)" -I {} clang-tidy$(LLVM) --quiet {} -- $(BASE_FLAGS) -fno-caret-diagnostics

lint-scripts: | $(SETUP_GOALS)
	@grep -rlIE '^#!.*[/ ](ba)?sh$$' $(wildcard .ci bin scripts tests bench) | xargs shellcheck
	@pyflakes3 $(wildcard tests bench scripts examples)

lint-types: | $(SETUP_GOALS)
	@mypy --config-file scripts/mypy.ini $(call find_files,bench scripts,*.py)

format: | $(SETUP_GOALS) ## format the C files with clang-format
	clang-format$(LLVM) -i $(C_FILES)

##@ Install

get_man_path = share/man/man$(subst .,,$(suffix $(1)))/$(notdir $(1))

define install_files
install -D -m 755 -t "$(1)/bin" $(EXECUTABLES) bin/nightly
$(foreach page,$(MAN_PAGES),install -D -m 644 $(page) "$(1)/$(call get_man_path,$(page))" &&) true
scripts/install-docs "$(1)/share/doc/sluice"
endef

man: $(MAN_PAGES) ## build the manual pages

install: all man ## install under PREFIX (/usr/local), inside DESTDIR if that is set
	$(call install_files,$(DESTDIR)$(PREFIX))

uninstall: | $(call filter_goals,install) ## remove the installed files
	rm -f $(foreach program,$(PROGRAMS) nightly,"$(DESTDIR)$(PREFIX)/bin/$(program)")
	rm -f $(foreach page,$(MAN_PAGES),"$(DESTDIR)$(PREFIX)/$(call get_man_path,$(page))")
	rm -rf "$(DESTDIR)$(PREFIX)/share/doc/sluice"

dist: | $(SETUP_GOALS) ## pack the last commit as build/sluice-VERSION.tar.gz
	@mkdir -p build
	git archive --prefix=sluice-$(VERSION)/ -o build/sluice-$(VERSION).tar.gz HEAD

deb: all man ## make build/sluice_VERSION_ARCH.deb
	rm -rf $(BUILD)/deb
	$(call install_files,$(BUILD)/deb/usr)
	@mkdir -p build
	scripts/make-deb $(BUILD)/deb $(VERSION) build

# File rules.

# An older compiler would stop at -std=c23, or deep in a source, without naming the required version.
compiler: | $(SETUP_GOALS)
	@printf '#if __GNUC__ < 16 && __clang_major__ < 22\n#error\n#endif\n' | $(CC) -E - >/dev/null 2>&1 || { \
		echo 'Sluice needs GCC 16 or later, which "$(CC)" is not. Install it, or name it: make CC=gcc-16' >&2; exit 1; }

# Writes $(1) to the target only if its content differs, so its dependents are rebuilt when $(1) changes.
write_if_changed = @mkdir -p $(@D); text='$(subst ','\'',$(strip $(1)))'; \
	[ "$$text" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$text" >$@

$(BUILD)/compile.flags: FORCE | compiler
	$(call write_if_changed,$(CC) $(shell $(CC) --version | head -n 1) $(COMPILE_FLAGS) $(WARNINGS))

$(BUILD)/link.flags: FORCE | $(SETUP_GOALS)
	$(call write_if_changed,$(LDFLAGS) $(LIBRARIES) $(LDLIBS))

$(ARCHIVES:.a=.members): $(BUILD)/%.members: FORCE | $(SETUP_GOALS)
	$(call write_if_changed,$(AR) $(call list_objects,$*))

$(BUILD)/%.o: %.c $(BUILD)/compile.flags
	$(call begin_recipe,CC) $(CC) $(COMPILE_FLAGS) $(if $(filter tests/%,$<),-Wall,$(WARNINGS)) -MMD -MP -c -o $@ $<

$(ARCHIVES): $(BUILD)/%.a: $$(call list_objects,$$*) $(BUILD)/%.members
	$(call begin_recipe,AR) rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

link_executable = $(call begin_recipe,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(1) \
	$(LIBRARIES) $(LDLIBS)

$(EXECUTABLES) $(UNIT_TESTS) $(DRIVERS) $(FUZZERS): $(BUILD)/link.flags

$(EXECUTABLES): $(BIN)/%: $(BUILD)/%/main.o $(BUILD)/%.a $(BUILD)/lib.a
	$(call link_executable)

$(UNIT_TESTS) $(DRIVERS): %: %.o $(ARCHIVES)
	$(call link_executable,-lcmocka)

$(FUZZERS): %: %.o $(ARCHIVES)
	$(call link_executable,-fsanitize=fuzzer)

$(BUILD)/man/%: man/%.scd | $(SETUP_GOALS)
	$(call begin_recipe,SCDOC) scdoc <$< >$@

-include $(call find_files,$(BUILD),*.d)
