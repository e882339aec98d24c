# Each target makes its own virtual environment, .venv-TARGET, and installs what it needs there.
#   make test VENV=.venv           use an environment that you have; nothing is installed in it
#   make test PYTHON=python3.12    the interpreter for new environments
#   make test ARGS=tests/core      more arguments for pytest, the benchmarks or the fuzzer

PYTHON ?= python3
# Set here, so that only the command line can choose one, and not a variable left in the shell.
VENV :=
ARGS :=

environment = $(or $(VENV),.venv-$(1))
installed = $(if $(VENV),,.venv-$(1)/installed)
bin = $(call environment,$(1))/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint bench fuzz clean

demo: $(call installed,demo)
	"$(call bin,demo)/python" examples/demo.py

# Work stealing keeps neighbouring tests on one worker, so few fixtures start twice.
test: lint
	"$(call bin,test)/python" -m pytest -n auto --maxprocesses 4 --dist worksteal --durations 10 $(ARGS)

lint: $(call installed,test)
	"$(call bin,test)/ruff" check
	"$(call bin,test)/ruff" format --check
	"$(call bin,test)/mypy"
	"$(call bin,test)/lint-imports"

bench: $(call installed,bench)
	"$(call bin,bench)/python" -m benchmarks $(or $(ARGS),--publish)

fuzz: $(call installed,fuzz)
	"$(call bin,fuzz)/python" -m fuzz $(or $(ARGS),--seconds 1200)

# Named first, so that pip does not fetch another release's several GB while it resolves the rest.
.venv-test/installed .venv-bench/installed: PINNED = torch==2.13.0

.venv-%/installed: pyproject.toml
	"$(PYTHON)" -m venv .venv-$*
	"$(call bin,$*)/python" -m pip install --quiet --upgrade pip
	"$(call bin,$*)/python" -m pip install --quiet $(PINNED) --editable ".[$*]"
	touch $@

clean:
	rm -rf .venv-demo .venv-test .venv-bench .venv-fuzz build dist
