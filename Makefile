PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# On Linux, torch's default build brings gigabytes of CUDA. uv knows where its makers keep the CPU build. Where that is
# out of reach, as behind a company's mirror, pip goes on to install the default build.
CPU_TORCH := $(BIN)/python -m pip install --quiet uv && \
	UV_HTTP_RETRIES=1 $(BIN)/uv pip install --quiet --system-certs --python .venv --torch-backend=auto --constraint constraints.txt torch
KERNELS := $(wildcard models/runners/native/kernels/*)
# The install compiles the CPU kernels, so it is run again when they change.
INSTALLED_FROM := pyproject.toml constraints.txt hatch_build.py $(KERNELS)
EXTENSION := $(wildcard $(addprefix vscode-config/,*.json *.md src/*.ts src/*/*.ts media/*))
WORKERS ?= 2
PYTEST := $(BIN)/pytest --dist worksteal

.PHONY: run check test test-quick test-ray lint lint-scripts format bench dist vsix editors clients oracles codemirror

run: .venv/installed
	$(BIN)/foretype serve $(ARGS)

test: .venv/installed-dev
	$(PYTEST) --numprocesses $(WORKERS) $(ARGS)

check: .venv/installed-dev
	@$(MAKE) --no-print-directory --jobs=2 lint test-quick

# A third worker uses the time in which a test waits. The slow tests, with their real editors, are flaky under that load.
test-quick: .venv/installed-dev
	$(PYTEST) --numprocesses 3 -m 'not slow and not ray' $(ARGS)

test-ray: .venv/installed-dev .venv/installed-ray
	$(BIN)/pytest tests/engine/test_replicas.py -m 'ray or not ray' $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/clang-format --dry-run --Werror $(KERNELS)
	$(BIN)/mypy
	$(BIN)/lint-imports

# The TypeScript, JavaScript and Lua. The templates of `setup` have placeholders, so selene reads them as printed.
lint-scripts: .linters/installed vscode-config/node_modules/installed .venv/installed-dev
	.linters/bin/biome check --error-on-warnings
	cd vscode-config && npx tsc
	.linters/bin/stylua --check cli/commands/setups editors
	for name in neovim minuet sidekick; do $(BIN)/foretype setup $$name || exit; done > .linters/foretype.lua
	.linters/bin/selene --config .ci/selene.toml --no-summary .linters/foretype.lua editors

format: .linters/installed .venv/installed-dev
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(KERNELS)
	.linters/bin/biome check --write
	.linters/bin/stylua cli/commands/setups editors

bench: .venv/installed-bench
	$(BIN)/python bench/speed/side_by_side.py --llama "$(LLAMA)" $(ARGS)

dist: .venv/installed-dist dist/foretype.vsix
	$(BIN)/python -m bundles.build $(ARGS)

vsix: dist/foretype.vsix

dist/foretype.vsix: vscode-config/node_modules/installed $(EXTENSION)
	mkdir -p dist
	cd vscode-config && npm run package

# The editors that the tests drive, and llama.cpp and Ollama as upstreams;
# without them those tests skip. VS Code's also needs Chromium on the PATH.
# Ollama gets an environment of its own, because it fails to load models in one that has llama.cpp.
editors: vsix
	micromamba create --yes --quiet --prefix $(CURDIR)/.editors --channel conda-forge 'nvim=0.12' 'code-server=4.114' llama.cpp
	micromamba create --yes --quiet --prefix $(CURDIR)/.editors/ollama --channel conda-forge 'ollama=0.24=cpu*'
	micromamba create --yes --quiet --prefix $(CURDIR)/.editors/terminal --channel conda-forge 'vim=9.2' 'emacs=30'
	ln -sf ../ollama/bin/ollama $(addprefix ../terminal/bin/,vim emacs emacsclient) .editors/bin/

# Other people's clients, for the tests likewise. They get an environment of their own: the old OpenAI SDK is one.
clients:
	$(PYTHON) -m venv .clients
	.clients/bin/python -m pip install --quiet --constraint constraints.txt transformers
	.clients/bin/python -m pip install --quiet --requirement tests/support/clients/requirements.txt
	cd tests/support/clients && npm install --ignore-scripts --omit=optional

# The language servers that judge our renames, and some real TypeScript for them to read.
oracles:
	micromamba create --yes --quiet --prefix $(CURDIR)/.oracles/go --channel conda-forge 'gopls=0.20' 'go-nocgo=1.26'
	npm install --prefix .oracles --no-save --ignore-scripts --omit=optional \
		pyright@1.1.414 typescript@5.9.3 typescript-language-server@4.4.1 rxjs@7.8.2 mobx@6.13.7

# The page's libraries, CodeMirror and markdown-it. The result is committed, so that installing Foretype needs no Node.js.
codemirror:
	cd web && npm ci --ignore-scripts && node bundle.mjs

vscode-config/node_modules/installed: vscode-config/package-lock.json
	cd vscode-config && npm ci --ignore-scripts
	@touch $@

.linters/installed:
	micromamba create --yes --quiet --prefix $(CURDIR)/.linters --channel conda-forge 'biome=2.4' 'stylua=2.5' 'selene=0.29'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Foretype needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	@echo "Installing Foretype into .venv. The first time takes a few minutes."
	$(PYTHON) -m venv .venv
	@if [ "$$(uname)" = Linux ] && ! command -v nvidia-smi >/dev/null; then ($(CPU_TORCH)) >/dev/null 2>&1 || true; fi

.venv/installed: $(INSTALLED_FROM) | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/installed-%: $(INSTALLED_FROM) | $(BIN)/pip
	$(INSTALL) ".[$*]"
	@touch $@ .venv/installed $(if $(filter dev,$*),.venv/installed-dist)
