# Each target first installs what it lacks. The build itself is CMake's.

BUILD ?= build
VENV ?= .venv
JOBS ?= $(shell nproc)
# A regular expression for the groups of files that `make lint` gives to clang-tidy.
TIDY ?= .
# Arguments of the benchmarks and of `make demo-firmware`.
ARGS ?=
# For `make fuzz`: onnx, tflite, npy or graph.
FUZZER ?= graph
FUZZ_SECONDS ?= 900

# GCC 16 and CMake 4.4 are not among these, since Debian's are older.
BUILD_PACKAGES := ninja-build ccache pkg-config libprotozero-dev libfmt-dev \
  libflatbuffers-dev libxxhash-dev nlohmann-json3-dev libcli11-dev libsndfile1-dev libsoxr-dev \
  libzip-dev libpthreadpool-dev
PYTHON_PACKAGES := python3-dev python3-venv
TEST_PACKAGES := git libgtest-dev libgmock-dev clang-22 libclang-rt-22-dev llvm-22 clang-19 \
  gcc-arm-none-eabi libnewlib-arm-none-eabi \
  qemu-user g++-aarch64-linux-gnu qemu-system-arm qemu-system-misc gcc-riscv64-unknown-elf \
  picolibc-riscv64-unknown-elf espeak-ng
LINT_PACKAGES := git clang-format-22 clang-tidy-22

INSTALL := bash scripts/install-packages
PYTHON := $(abspath $(VENV))/bin/python
PIP := $(PYTHON) -m pip --quiet --disable-pip-version-check
WITH_RUNNEL := PYTHONPATH=$(abspath $(BUILD))/python $(PYTHON)
# From the environment, these yield to a build folder that plain CMake has already set up.
CONFIGURE := CMAKE_GENERATOR=Ninja CMAKE_CXX_COMPILER_LAUNCHER=ccache \
  cmake -S . -B $(BUILD) --log-level=WARNING
COMPILE := cmake --build $(BUILD) --parallel $(JOBS)
SANITIZED := $(BUILD)/sanitized
FUZZING := $(BUILD)/fuzzing
DEMO := $(BUILD)/demo
PEERS := $(abspath $(BUILD))/peers
CROSS := $(abspath $(BUILD))/cross
# Gives Clang's tools the standard library of the default GCC, wherever that is installed.
WITH_GCC_LIBRARY = --gcc-install-dir=$(dir $(shell g++ -print-libgcc-file-name))

# Paths in the compiler's cache are then relative, so the tests' copies of the tree share it.
export CCACHE_BASEDIR ?= $(CURDIR)

.PHONY: build-sanitized build-fuzzers test-sanitized test-installs fuzz \
  all setup configure-all build-all build-aarch64 build-module build-peers test lint \
  bench bench-stacks bench-docs bench-firmware demo demo-firmware clean
.NOTPARALLEL:

all: setup
	$(CONFIGURE) -DRUNNEL_PYTHON=OFF -DRUNNEL_TESTS=OFF
	$(COMPILE)

# Everything that `make`, plain CMake and `pip install .` need from the system.
setup:
	@$(INSTALL) $(BUILD_PACKAGES) $(PYTHON_PACKAGES)

$(PYTHON): | setup
	python3 -m venv $(VENV)

$(VENV)/requirements-%.txt: requirements-%.txt | $(PYTHON)
	$(PIP) install --requirement $<
	cp $< $@

configure-all: setup $(VENV)/requirements-dev.txt
	@$(INSTALL) $(TEST_PACKAGES)
	$(CONFIGURE) -DRUNNEL_PYTHON=ON -DRUNNEL_TESTS=ON -DPython_EXECUTABLE=$(PYTHON)

build-all: configure-all
	$(COMPILE)

# Debian's cross compiler lacks C++23's library.
$(CROSS):
	micromamba create --yes --quiet --prefix $@ -c conda-forge 'gxx_impl_linux-aarch64>=15'

build-aarch64: configure-all $(CROSS)
	CXX=$(CROSS)/bin/aarch64-conda-linux-gnu-g++ CMAKE_CXX_COMPILER_LAUNCHER=ccache \
	  cmake -S tests/aarch64 -B $(BUILD)/aarch64 -G Ninja --log-level=WARNING
	cmake --build $(BUILD)/aarch64 --parallel $(JOBS)

test: build-all build-aarch64
	ctest --test-dir $(BUILD)/aarch64 --parallel $(JOBS) --output-on-failure
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure
	$(WITH_RUNNEL) -m pytest --quiet --numprocesses $(JOBS)

test-installs: build-all
	$(WITH_RUNNEL) -m pytest --quiet -m installs

build-sanitized: SANITIZE_INTO := $(SANITIZED)
build-sanitized: SANITIZE_AS := Debug
build-fuzzers: SANITIZE_INTO := $(FUZZING)
build-fuzzers: SANITIZE_AS := Release
build-sanitized build-fuzzers: setup
	@$(INSTALL) $(TEST_PACKAGES)
	CC='clang-22 $(WITH_GCC_LIBRARY)' CXX='clang++-22 $(WITH_GCC_LIBRARY)' \
	  CMAKE_CXX_COMPILER_LAUNCHER=ccache cmake -S . -B $(SANITIZE_INTO) -G Ninja \
	  --log-level=WARNING -DCMAKE_BUILD_TYPE=$(SANITIZE_AS) \
	  -DRUNNEL_SANITIZE=ON -DRUNNEL_CLI=OFF -DRUNNEL_PYTHON=OFF
	cmake --build $(SANITIZE_INTO) --parallel $(JOBS)

test-sanitized: build-sanitized
	ctest --test-dir $(SANITIZED) --parallel $(JOBS) --output-on-failure

$(FUZZING)/corpus: | build-module
	RUNNEL_SEED_FOLDER=$@ PYTHONPATH=$(BUILD)/python:tests/fuzz $(PYTHON) -m pytest -p seeds -q -r N \
	  -k 'onnx or tflite or stream or random or recurrent or cell or sparse'

fuzz: build-fuzzers $(FUZZING)/corpus
	cd $(FUZZING) && tests/fuzz/fuzz_$(FUZZER) corpus/$(FUZZER) -max_total_time=$(FUZZ_SECONDS) \
	  -max_len=32768 -timeout=120 -rss_limit_mb=4000 -malloc_limit_mb=1000000000 -print_funcs=0 \
	  -entropic_scale_per_exec_time=1 -print_final_stats=1

lint: configure-all
	@$(INSTALL) $(LINT_PACKAGES)
	git ls-files -z '*.c' '*.cpp' '*.h' '*.hpp' | xargs -0 clang-format-22 --dry-run --Werror
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	run-clang-tidy-22 -quiet -j $(JOBS) -p $(BUILD) -extra-arg=$(WITH_GCC_LIBRARY) \
	  -config-file=.clang-tidy '^(?!.*/nanobind/).*($(TIDY))'

build-module: configure-all
	$(COMPILE) --target _runnel runnel_cli bench_hardware

# Debian's oneDNN is years old, and ONNX Runtime's Python package has no headers.
$(PEERS):
	micromamba create --yes --quiet --prefix $@ -c conda-forge 'onednn=*=omp*' 'onnxruntime-cpp=*=*cpu'

build-peers: build-module $(PEERS)
	$(CONFIGURE) -DRUNNEL_BENCH_PEERS=$(PEERS)
	$(COMPILE) --target bench_stack

bench: build-module $(VENV)/requirements-bench.txt
	$(WITH_RUNNEL) -m bench $(ARGS)

bench-stacks: build-peers
	$(WITH_RUNNEL) -m bench.stacks $(ARGS)

bench-docs: build-peers $(VENV)/requirements-bench.txt
	$(WITH_RUNNEL) -m bench.publish $(ARGS)

bench-firmware: build-module
	$(WITH_RUNNEL) -m bench.firmware $(ARGS)

# Only the model file is wanted, and the package's dependencies include PyTorch.
$(DEMO)/silero_vad/data/silero_vad.onnx: | $(PYTHON)
	$(PIP) install --no-deps --target $(DEMO) 'silero-vad>=6,<7'

demo: all $(DEMO)/silero_vad/data/silero_vad.onnx
	@$(INSTALL) espeak-ng
	$(PYTHON) examples/find_speech.py --runnel $(BUILD)/runnel $(lastword $^)

demo-firmware: build-module
	PATH="$(abspath $(BUILD)):$$PATH" $(WITH_RUNNEL) examples/keyword_firmware/recognise.py $(ARGS)

clean:
	rm -rf $(BUILD)
