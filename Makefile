PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DEMO_MODEL := build/demo/model.db

.PHONY: demo test lint corpora bench

# --db keeps the demo away from the user's own model.
demo: $(INSTALLED)
	@rm -rf $(dir $(DEMO_MODEL)) && mkdir -p $(dir $(DEMO_MODEL))
	$(BIN)/spamnb --db $(DEMO_MODEL) train --ham corpora/sample/ham.mbox
	$(BIN)/spamnb --db $(DEMO_MODEL) train --spam corpora/sample/spam.mbox
	@for message in corpora/sample/new/*.eml; do \
		printf '\n$$ spamnb filter < %s\n' $$message; \
		$(BIN)/spamnb --db $(DEMO_MODEL) filter < $$message || exit; \
	done

test: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

corpora:
	$(PYTHON) corpora/prepare.py

# For example: make bench ARGS="main_job --only classify"
bench: $(INSTALLED) corpora
	$(BIN)/python -m benchmarks $(ARGS)

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[all,dev]'
	@touch $@
