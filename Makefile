# `make help` lists the targets and the variables.

BUILD ?= build
# Packaging and installing build as the last `make` was told to, so that they ship what was tried.
CHOICES := ARROW MPICC CUDA NVCC CUDA_ARCHITECTURES
remember = $(if $(2),$(eval $(1) ?= $(2)))
ifneq ($(filter install deb,$(MAKECMDGOALS)),)
$(foreach name,$(CHOICES),$(call remember,$(name),$(file <$(BUILD)/choices/$(name))))
endif
CHOSEN := $(foreach name,$(CHOICES),$(if $(filter-out undefined,$(origin $(name))),$(name)))

# It lies in the Python package, which must also build without the rest of the tree.
VERSION := $(shell sed -n 's/^__version__ = //p' client/python/gpureduce/__init__.py)
VERSION_FLAG := -DGPUREDUCED_VERSION='$(VERSION)'
SANITIZE ?=
WERROR ?= no
NVCC ?= $(shell command -v nvcc || command -v /usr/local/cuda/bin/nvcc)
NVCC_TOO_OLD := $(if $(NVCC),$(shell etc/setup/nvcc-too-old $(NVCC)))
# The CUDA driver cannot map its memory under a sanitizer.
CUDA ?= $(if $(NVCC),$(if $(SANITIZE)$(NVCC_TOO_OLD),no,yes),no)
ARROW ?= yes
MPICC ?= $(shell command -v mpicc)
KIND ?= cpu
CFLAGS ?= -g
CXXFLAGS ?= -g
PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/ /usr/local /usr/local/,$(PREFIX)),,$(PREFIX))/etc

ifeq ($(MAKELEVEL),0)
MAKEFLAGS += --jobs=$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:

# ---- Sources ----

sources = $(sort $(shell find $(1) -name '*.c' -o -name '*.cc' -o -name '*.cu'))
objects = $(patsubst %,$(BUILD)/objects/%.o,$(1))

MPI_SOURCES := $(call sources,kernels/mpi daemon/mpi)
ENGINE_SOURCES := $(filter-out $(MPI_SOURCES),$(call sources,kernels))
DAEMON_SOURCES := $(filter-out daemon/main.c daemon/arrow/% $(MPI_SOURCES),$(call sources,daemon))
CLIENT_SOURCES := $(call sources,client/command)
UNIT_SOURCES := $(wildcard tests/unit/*/test_*.c)
BENCH_SOURCES := $(wildcard tests/bench/*/bench_*.c tests/bench/*/bench_*.cu tests/bench/tools/*.c)
SMALL_GPU_SOURCES := tests/faults/small_gpu.c
FAULT_SOURCES := $(filter-out $(SMALL_GPU_SOURCES),$(wildcard tests/faults/*.c))
STAND_IN_SOURCES := $(wildcard tests/stand_in/*.c)
# What the programs of a folder share.
SUPPORT_SOURCES := $(filter-out $(UNIT_SOURCES) $(BENCH_SOURCES),$(wildcard tests/unit/*.c tests/unit/*/*.c tests/bench/*/*.c))
ifneq ($(CUDA),yes)
ENGINE_SOURCES := $(filter-out kernels/cuda/% %.cu,$(ENGINE_SOURCES))
BENCH_SOURCES := $(filter-out %.cu,$(BENCH_SOURCES))
SMALL_GPU_SOURCES :=
STAND_IN_SOURCES :=
endif
SOURCES := daemon/main.c $(ENGINE_SOURCES) $(DAEMON_SOURCES) $(UNIT_SOURCES) $(BENCH_SOURCES) $(SUPPORT_SOURCES)
SOURCES += $(MPI_SOURCES) $(CLIENT_SOURCES) $(FAULT_SOURCES) $(SMALL_GPU_SOURCES) $(STAND_IN_SOURCES)

DAEMON := $(BUILD)/gpureduced
CLIENT := $(BUILD)/gpureduce
MPI_DAEMON := $(if $(filter-out no,$(MPICC)),$(BUILD)/gpureduced-mpi)
BUNDLED_MPI_DAEMON := $(if $(MPI_DAEMON),$(BUILD)/tests/mpi/gpureduced-mpi)
MPICH_DAEMON := $(BUILD)/tests/mpich/gpureduced
FAULTY_DAEMON := $(BUILD)/tests/faults/gpureduced
STAND_IN_DAEMON := $(if $(STAND_IN_SOURCES),$(BUILD)/tests/stand_in/gpureduced)
STAND_IN_MPI_DAEMON := $(if $(MPI_DAEMON),$(addsuffix -mpi,$(STAND_IN_DAEMON)))
TEST_DAEMONS := $(FAULTY_DAEMON) $(STAND_IN_DAEMON) $(STAND_IN_MPI_DAEMON)
# A daemon looks for its helper program in its own folder.
HELPER_LINKS := $(addsuffix -arrow,$(DAEMON) $(TEST_DAEMONS))
# A unit test's program lies in tests/unit, and a benchmark's in tests/bench, whatever the subject of its source.
program_folder = $(if $(filter tests/unit/%,$(1)),tests/unit/,$(if $(findstring /bench_,$(1)),tests/bench/,$(dir $(1))))
program = $(BUILD)/$(call program_folder,$(1))$(basename $(notdir $(1)))
UNIT_TESTS := $(foreach source,$(UNIT_SOURCES),$(call program,$(source)))
BENCHMARKS := $(foreach source,$(BENCH_SOURCES),$(call program,$(source)))
ARCHIVES := $(BUILD)/libsupport.a $(BUILD)/libdaemon.a $(BUILD)/libengine.a
RACE_TESTS := $(addprefix $(BUILD)/tests/races/,real relaxed-acquire relaxed-release relaxed-both one-slot)
CCCL := build/cccl-3.6
SHARED_ENGINE := $(BUILD)/lib/libengine.so
FUZZER := $(BUILD)/fuzz/fuzzer
FUZZ_SOURCES := $(filter %.c,$(call sources,tests/fuzz daemon/formats daemon/query)) daemon/service/address.c \
                $(wildcard daemon/jobs/params/*.c daemon/jobs/call/call*.c) daemon/jobs/reply/problem.c \
                $(addprefix daemon/jobs/operands/,ipc_operand.c operands.c table_operand.c) \
                $(addprefix daemon/http/server/,headers.c unescape.c) daemon/store/value/precondition.c \
                daemon/service/config/setting_values.c daemon/service/config/cluster.c client/command/value.c
FUZZ_OBJECTS := $(patsubst %,$(BUILD)/fuzz/%.o,$(FUZZ_SOURCES))

# ---- Flags ----

WARNINGS := -Wall -Wextra $(if $(filter yes,$(WERROR)),-Werror)
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
PREPROCESSOR := -I. -D_GNU_SOURCE $(CPPFLAGS)
LIBRARIES := -lmicrohttpd -lgnutls -ljansson -lsystemd -lz -lzstd -lzip -lm

ifeq ($(CUDA),yes)
ifndef CUDA_ARCHITECTURES
CUDA_ARCHITECTURES := 80 90 $(filter $(patsubst sm_%,%,$(shell $(NVCC) --list-gpu-code)),100 120)
endif
CUDA_ROOT := $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)
# NVIDIA's installer, conda and Debian each lay the toolkit out in their own way.
cuda_folder = $(dir $(firstword $(wildcard $(addprefix $(CUDA_ROOT)/,$(1)))))
CUDA_INCLUDE := $(addprefix -idirafter ,$(call cuda_folder,include/cuda_runtime.h targets/*/include/cuda_runtime.h))
CUDA_LIBRARY := $(addprefix -L,$(call cuda_folder,$(addsuffix /libcudart_static.a,lib64 lib targets/*/lib)))
PREPROCESSOR += -DWITH_CUDA
CUDA_RUNTIME := $(CUDA_LIBRARY) -lcudart_static -ldl -lrt
LIBRARIES += $(CUDA_RUNTIME)
endif

# Open MPI's and MPICH's wrappers both show their flags, so the project's own compiler can do the work.
MPI_FLAGS := $(if $(MPI_DAEMON),$(shell $(MPICC) -show))
MPI_INCLUDE := $(patsubst -I%,-isystem %,$(filter -I%,$(MPI_FLAGS)))
MPI_LIBRARIES := $(filter -L% -l% -Wl%,$(MPI_FLAGS))
COMMAND_mpi := $(MPI_FLAGS)

NEWEST := $(shell printf '%s\n' $(CUDA_ARCHITECTURES) | sort -n | tail -n 1)
CUDA_TARGETS := $(foreach number,$(CUDA_ARCHITECTURES),-gencode arch=compute_$(number),code=sm_$(number)) \
                -gencode arch=compute_$(NEWEST),code=compute_$(NEWEST)

# The exact sums depend on every product and sum being rounded as written, so nothing may contract them to an FMA.
CODE_FLAGS := -ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd -fPIC -fno-semantic-interposition
# With a sanitizer's checks in them, the folds take over twice as long to compile at -O3.
optimise = $(if $(SANITIZE),-O1,$(1))
HOST_FLAGS := $(PREPROCESSOR) $(call optimise,-O2) $(CODE_FLAGS) -pthread $(WARNINGS) $(SANITIZER)
COMMAND_c := $(CC) -std=c11 $(HOST_FLAGS) $(VERSION_FLAG) $(CFLAGS)
COMMAND_cc := $(CXX) -std=c++17 $(HOST_FLAGS) $(CXXFLAGS)
COMMAND_cu := $(NVCC) -std=c++17 $(PREPROCESSOR) -O3 --fmad=false $(CUDA_TARGETS) \
               -Xfatbin -compress-all $(addprefix -Xcompiler=,$(CODE_FLAGS) $(WARNINGS)) \
               $(if $(filter yes,$(WERROR)),-Werror=all-warnings) $(NVCCFLAGS)
COMMAND_link := $(CXX) -pthread $(SANITIZER) -Wl,--as-needed $(LDFLAGS)
FUZZ_SANITIZER := -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
# Optimising would take longer than a brief run saves.
COMMAND_fuzz := clang -std=c11 $(PREPROCESSOR) -O0 -gline-tables-only -ffp-contract=off $(FUZZ_SANITIZER) $(FUZZFLAGS)

$(BUILD)/objects/kernels/%.c.o: private FOLDER_FLAGS := $(call optimise,-O3)
$(BUILD)/objects/kernels/cuda/%.c.o: private FOLDER_FLAGS := -O3 $(CUDA_INCLUDE)
$(call objects,$(SMALL_GPU_SOURCES) $(STAND_IN_SOURCES)): private FOLDER_FLAGS := $(CUDA_INCLUDE)

$(call objects,$(MPI_SOURCES)): private FOLDER_FLAGS := $(MPI_INCLUDE) $(CUDA_INCLUDE)
$(call objects,$(MPI_SOURCES)): $(BUILD)/commands/mpi

$(BUILD)/objects/tests/bench/%.cu.o: private FOLDER_FLAGS := -I$(CCCL)

$(BUILD)/tests/races/relaxed-acquire: private WEAKENING := -DORDER_ACQUIRE=__ATOMIC_RELAXED
$(BUILD)/tests/races/relaxed-release: private WEAKENING := -DORDER_RELEASE=__ATOMIC_RELAXED
$(BUILD)/tests/races/relaxed-both: private WEAKENING := -DORDER_BOTH=__ATOMIC_RELAXED
$(BUILD)/tests/races/one-slot: private WEAKENING := -DALL_GATHER_SLOTS=1

# A bundle's programs find its lib folder by DT_RPATH, which unlike DT_RUNPATH also serves the libraries' own needs.
rpath = -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/$(1)'

# ---- Targets ----

.DEFAULT_GOAL := all

.PHONY: all programs run test test-unit test-api test-races test-ranks test-gpus test-hosts test-stand-in fuzz fuzz-packages
.PHONY: install uninstall deb bench nas-cg bundle lint format clean help packages helper always

all: $(DAEMON) $(CLIENT) $(MPI_DAEMON) ## Build the daemon and the command, and gpureduced-mpi if there is an mpicc
	@$(if $(MPI_DAEMON),,rm -f $(DAEMON)-mpi)

programs: all $(TEST_DAEMONS) $(UNIT_TESTS) $(BENCHMARKS) ## Build those, the unit tests and the benchmarks

run: $(DAEMON) $(CLIENT) ## Start the daemon, send it one example, and go on serving
	@exec etc/run-example $(DAEMON) $(ARGS)

define run_tests
-@etc/setup/install-packages strace dpkg-dev
-@etc/setup/unpack-prometheus
@python=$$(etc/setup/python-with pytest numpy scipy hypothesis schemathesis pandas pyarrow polars duckdb xarray pip flit_core) && \
    $$python -m pytest $(1) --daemon=$(DAEMON) $(ARGS)
endef

test: $(DAEMON) $(CLIENT) $(TEST_DAEMONS) $(UNIT_TESTS) ## Run the unit tests and the API suite on the CPU, and on the GPU if there is one
	@$(if $(MPICC),,etc/setup/install-packages libopenmpi-dev)
	@$(MAKE) all
	$(call run_tests,tests/unit tests/api)

test-unit: $(UNIT_TESTS) ## Run only the unit tests
	@tests/unit/run $(BUILD)

test-api: $(DAEMON) $(CLIENT) $(TEST_DAEMONS) ## Run only the API suite
	$(call run_tests,tests/api)

test-races: $(RACE_TESTS) ## Check the barriers under ThreadSanitizer, and that weakened ones race
	@tests/races/run $(BUILD)

test-ranks: $(DAEMON) $(CLIENT) ## Run the API suite on 1, 2, 3 and 8 ranks with each barrier
	@python=$$(etc/setup/python-with pytest numpy scipy hypothesis) && \
	    PYTHON=$$python tests/api/run-ranks $(BUILD) $(KIND) $(ARGS)

test-gpus: $(DAEMON) $(CLIENT) $(BENCHMARKS) ## Test and measure two or more separate GPUs
	@python=$$(etc/setup/python-with pytest numpy scipy hypothesis) && PYTHON=$$python tests/api/run-gpus $(BUILD) $(ARGS)

test-hosts: | packages ## Test several hosts, as network namespaces, with Open MPI and MPICH
	@etc/setup/install-packages libopenmpi-dev libmpich-dev pkg-config iproute2
	@$(MAKE) all $(MPICH_DAEMON)
	@python=$$(etc/setup/python-with pytest numpy scipy hypothesis pyarrow) && PYTHON=$$python tests/hosts/run $(BUILD) $(ARGS)

test-stand-in: $(STAND_IN_DAEMON) ## Run the API suite on three made-up GPUs, which needs CUDA's headers but no GPU
	@python=$$(etc/setup/python-with pytest numpy scipy hypothesis) && \
	    PYTHON=$$python tests/api/run-ranks $(BUILD)/tests/stand_in gpu $(ARGS)

fuzz: $(FUZZER) ## Fuzz each parser briefly, or as in ARGS='npy -runs=-1 -max_total_time=600'
	@tests/fuzz/run $< $(ARGS)

bench: $(DAEMON) $(BENCHMARKS) ## Measure against the peers and print a table
	@python=$$(etc/setup/python-with numpy scipy pyarrow duckdb) && $$python -m tests.bench $(BUILD) $(ARGS)

nas-cg: $(BUILD)/tests/bench/tools/nas_cg ## Run NAS CG, as in ARGS='S W A --devices=0,0,0,0 --grid=2x2'
	@$< $(ARGS)

bundle: programs $(BUNDLED_MPI_DAEMON) ## Gather the programs and their libraries in build/bundle, for a host with no network
	@etc/setup/install-packages xz-utils
	@etc/make-bundle $(BUILD) $(words $(or $(CUDA_ARCHITECTURES),none)) \
	    $(patsubst $(BUILD)/%,%,$(DAEMON) $(CLIENT) $(FAULTY_DAEMON) $(BUNDLED_MPI_DAEMON) $(UNIT_TESTS) $(BENCHMARKS))

installer = DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' SYSCONFDIR='$(SYSCONFDIR)' etc/packaging/install $(1) $(BUILD)

# Under sudo nvcc may be off the PATH, and building again would drop the CUDA back end.
install: $(if $(and $(SUDO_USER),$(wildcard $(DAEMON)),$(wildcard $(CLIENT))),,all) ## Install the programs, the units and the manual
	@$(call installer,place)

uninstall: ## Remove them, but neither the settings nor stored arrays
	@$(call installer,remove)

deb: packages ## Make a Debian package in the build folder
	@etc/setup/install-packages dpkg-dev
	@etc/packaging/hardened $(MAKE) all BUILD=$(BUILD)/hardened $(foreach name,$(CHOSEN),$(name)='$($(name))')
	@etc/packaging/make-deb $(BUILD)/hardened $(BUILD)

lint: packages helper ## Check formatting and the include order, and run clang-tidy, ruff and mypy
	@etc/setup/install-packages clang-format clang-tidy
	@python=$$(etc/setup/python-with ruff mypy numpy) && \
	    PYTHON=$$python tests/lint/run $(PREPROCESSOR) $(VERSION_FLAG) $(CUDA_INCLUDE) $(MPI_INCLUDE)

format: ## Format the C, CUDA and Python sources in place
	@etc/setup/install-packages clang-format
	@find kernels daemon client tests -regextype posix-extended -regex '.*\.(c|h|cc|cu|cuh)' -exec clang-format -i {} +
	@python=$$(etc/setup/python-with ruff) && $$python -m ruff format .

clean: ## Remove everything that was built
	rm -rf $(BUILD)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile
	@printf '\n'
	@printf '  %-27s %s\n' \
	    'ARGS=...' 'Arguments for the daemon (run), pytest (test), run-ranks (test-ranks), bench or nas-cg' \
	    'ARROW=no' 'Leave Parquet and Arrow out, and fetch no library for them' \
	    'BUILD=DIR' 'Where to build (build)' \
	    'CUDA=no' 'Leave the CUDA back end out; install and deb remember this, ARROW, MPICC, NVCC and the next' \
	    'CUDA_ARCHITECTURES=90' 'Compute capabilities (80 90, and 100 120 if nvcc has them); the highest gets PTX' \
	    'KIND=0' 'The ranks of test-ranks: cpu, or the GPU that they share (cpu)' \
	    'MPICC=PATH, MPICC=no' 'The MPI that gpureduced-mpi is built with (mpicc), or none' \
	    'NVCC=PATH, NVCCFLAGS=...' 'The CUDA compiler, and more flags for it' \
	    'PREFIX=DIR, DESTDIR=DIR' 'Where to install (/usr/local), and under which root' \
	    'SANITIZE=address,undefined' 'Or thread; implies CUDA=no' \
	    'WERROR=yes' 'Make warnings errors'

packages:
	@etc/setup/install-packages gcc g++ curl libmicrohttpd-dev libjansson-dev libsystemd-dev libcmocka-dev \
	    zlib1g-dev libzstd-dev libzip-dev libgnutls28-dev libcurl4-openssl-dev libseccomp-dev tzdata
	@$(if $(NVCC),$(if $(NVCC_TOO_OLD),etc/setup/advise-nvcc $(NVCC_TOO_OLD)),etc/setup/advise-nvcc)

fuzz-packages: packages
	@etc/setup/install-packages clang libclang-rt-dev

# ---- Rules ----

# Rewrites the target only when the text differs, so that what depends on it is rebuilt only then.
record = mkdir -p $(@D) && echo '$(subst ','\'',$(1))' >$@.new && { cmp -s $@.new $@ && rm $@.new || mv $@.new $@; }
announce = mkdir -p $(@D) && printf '  %-5s %s\n' $(1) $(2)

$(addprefix $(BUILD)/commands/,c cc cu link fuzz mpi): $(BUILD)/commands/%: always | packages
	@$(call record,$(COMMAND_$*))

$(DAEMON): | $(addprefix $(BUILD)/choices/,$(CHOICES))
$(BUILD)/choices/%: always
	@$(call record,$(if $(filter $*,$(CHOSEN)),$($*)))

$(BUILD)/sources: always
	@$(call record,$(ENGINE_SOURCES) $(DAEMON_SOURCES) $(SUPPORT_SOURCES))

$(BUILD)/objects/%.c.o: %.c $(BUILD)/commands/c
	@$(call announce,cc,$<)
	@$(COMMAND_c) $(FOLDER_FLAGS) -MMD -MP -c $< -o $@

# The assembler includes these, unknown to the compiler's list of dependencies.
$(call objects,daemon/http/pages/openapi.c): daemon/http/pages/openapi_skeleton.json
$(call objects,daemon/http/pages/web.c): $(wildcard daemon/http/web/*)

$(BUILD)/objects/%.cc.o: %.cc $(BUILD)/commands/cc
	@$(call announce,c++,$<)
	@$(COMMAND_cc) -MMD -MP -c $< -o $@

$(BUILD)/objects/%.cu.o: %.cu $(BUILD)/commands/cu
	@$(call announce,nvcc,$<)
	@$(COMMAND_cu) $(FOLDER_FLAGS) -MMD -MP -MF $(@:.o=.d) -c $< -o $@

$(call objects,$(filter %.cu,$(BENCH_SOURCES))): | $(CCCL)
$(CCCL): | packages
	@etc/setup/unpack-cccl

$(BUILD)/libengine.a: $(call objects,$(ENGINE_SOURCES))
$(BUILD)/libdaemon.a: $(call objects,$(DAEMON_SOURCES))
$(BUILD)/libsupport.a: $(call objects,$(SUPPORT_SOURCES))
# Appending to a fresh archive keeps objects of one name from different folders.
$(ARCHIVES): $(BUILD)/sources
	@rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

link = $(call announce,link,$@) && $(COMMAND_link) $(filter %.o,$^) $(filter $(ARCHIVES),$^) \
       $(filter %.so,$^) $(LIBRARIES) -o $@

# The linker's flags for the calls that these sources wrap.
WRAPPED_CALLS := 's/^WRAP(_TABLE\(|\([^,]+, )(\w+).*/-Wl,--wrap=\2/p'
wraps = $$(sed -nE $(WRAPPED_CALLS) /dev/null $(1))

$(DAEMON): $(call objects,daemon/main.c) $(BUILD)/libdaemon.a $(BUILD)/libengine.a $(BUILD)/commands/link
	@$(link) $(call rpath,lib)

MPI_PARTS := $(call objects,daemon/main.c $(MPI_SOURCES)) $(BUILD)/libdaemon.a $(BUILD)/commands/link
# The hosts compare the builds' ids.
link_mpi = $(link) $(MPI_LIBRARIES) -Wl,--build-id=sha1
$(MPI_DAEMON): $(MPI_PARTS) $(BUILD)/libengine.a | $(DAEMON)-arrow
	@$(link_mpi)

# All build folders share one helper, in build/arrow.
helper: | packages
	@$(if $(filter no,$(ARROW)),:,mkdir -p build && MAKEFLAGS= flock build/arrow.lock make -s -j2 -f daemon/arrow/Makefile)

$(DAEMON) $(TEST_DAEMONS): %: | %-arrow
$(HELPER_LINKS): helper
	@mkdir -p $(@D) && if [ $(ARROW) != no ] && [ -e build/arrow/bin/$(@F) ]; then ln -sfr build/arrow/bin/$(@F) $@; else rm -f $@; fi

# By DT_RUNPATH, so that in a bundle the host's libcurl gets the host's libraries.
$(CLIENT): private LIBRARIES := -lcurl -ljansson -lm
$(CLIENT): $(call objects,$(CLIENT_SOURCES)) $(BUILD)/commands/link
	@$(link) -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/lib'

# The test programs share one engine, since a copy of the GPU code in each would overfill the bundle. A CUDA benchmark
# has its own static runtime besides; both use the GPU's primary context, so device pointers pass between them.
$(SHARED_ENGINE): $(call objects,$(ENGINE_SOURCES) $(SMALL_GPU_SOURCES)) $(BUILD)/sources $(BUILD)/commands/link
	@$(link) -shared -Wl,-soname,$(@F) $(call wraps,$(SMALL_GPU_SOURCES))

$(foreach source,$(UNIT_SOURCES) $(BENCH_SOURCES),$(eval $(call program,$(source)): $(call objects,$(source))))
$(UNIT_TESTS) $(BENCHMARKS): $(BUILD)/libsupport.a $(BUILD)/libdaemon.a $(SHARED_ENGINE) $(BUILD)/commands/link
	@$(link) -lcmocka $(call rpath,$(if $(findstring /tools/,$@),../)../../lib)

# Only calls from its own objects can be wrapped, so it takes just the GPU code and the CPU's loops from the shared engine.
OWN_ENGINE_SOURCES := $(filter-out kernels/cuda/% %.cu $(wildcard kernels/cpu/*/*.c),$(ENGINE_SOURCES))
$(FAULTY_DAEMON): $(call objects,daemon/main.c $(FAULT_SOURCES) $(OWN_ENGINE_SOURCES)) \
                  $(BUILD)/libdaemon.a $(SHARED_ENGINE) $(BUILD)/commands/link
	@$(link) $(call rpath,../../lib) $(call wraps,$(FAULT_SOURCES))

# The bundle's gpureduced-mpi takes them from there too.
$(BUNDLED_MPI_DAEMON): $(MPI_PARTS) $(call objects,$(OWN_ENGINE_SOURCES)) $(SHARED_ENGINE)
	@$(link_mpi) $(call rpath,lib)

# A gpureduced beside a gpureduced-mpi and an mpirun that are MPICH's.
$(MPICH_DAEMON): $(DAEMON) $(MPI_SOURCES) $(wildcard kernels/mpi/*.h)
	@$(call announce,mpich,$@-mpi)
	@$(COMMAND_c) $(CUDA_INCLUDE) $(MPI_SOURCES) $(call objects,daemon/main.c) $(BUILD)/libdaemon.a $(BUILD)/libengine.a \
	    $(LIBRARIES) -lstdc++ $$(pkg-config --cflags --libs mpich) -Wl,--build-id=sha1 -o $@-mpi
	@printf '#!/bin/sh\nexec mpirun.mpich "$$@"\n' >$(@D)/mpirun && chmod +x $(@D)/mpirun && ln -f $< $@

# The product's host code, with no GPU code and no CUDA runtime.
STAND_IN_PARTS := $(call objects,$(STAND_IN_SOURCES) $(filter-out kernels/cuda/device/% %.cu,$(ENGINE_SOURCES)))
$(STAND_IN_DAEMON) $(STAND_IN_MPI_DAEMON): private LIBRARIES := $(subst $(CUDA_RUNTIME),,$(LIBRARIES))
$(STAND_IN_DAEMON): $(call objects,daemon/main.c) $(BUILD)/libdaemon.a $(BUILD)/commands/link $(STAND_IN_PARTS)
	@$(link)
$(STAND_IN_MPI_DAEMON): $(MPI_PARTS) $(STAND_IN_PARTS)
	@$(link_mpi) -Wl,--wrap=dlopen,--wrap=dlsym

# These take ThreadSanitizer whatever SANITIZE says, so they share no object with the other programs.
$(RACE_TESTS): tests/races/play.c $(wildcard tests/unit/runtime/barrier_fixture.[ch] kernels/numeric/base.h kernels/sync/*.h) $(BUILD)/commands/c
	@$(call announce,cc,$@)
	@$(filter-out $(SANITIZER),$(COMMAND_c)) -fsanitize=thread $(WEAKENING) $(filter %.c,$^) -o $@

$(BUILD)/fuzz/%.c.o: %.c $(BUILD)/commands/fuzz | fuzz-packages
	@$(call announce,clang,$<)
	@$(COMMAND_fuzz) -MMD -MP -c $< -o $@

# Only the parsers are instrumented. The rest comes from the ordinary build.
$(FUZZER): $(FUZZ_OBJECTS) $(BUILD)/libdaemon.a $(BUILD)/libengine.a
	@$(call announce,link,$@)
	@clang $(FUZZ_SANITIZER) -Wl,--wrap=helper_open $^ $(LIBRARIES) -lstdc++ -o $@

-include $(FUZZ_OBJECTS:.o=.d) $(patsubst %.o,%.d,$(call objects,$(SOURCES)))
