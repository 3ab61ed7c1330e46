PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PROGRAMS := .venv/programs
RIVALS := .venv/rivals

.PHONY: install demo test test-cluster bench lint lint-infra docs constraints

test test-cluster lint-infra: export PATH := $(CURDIR)/$(BIN):$(PATH):$(CURDIR)/$(PROGRAMS)/bin

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(PROGRAMS): | $(INSTALLED)
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge \
		seaweedfs 'llama.cpp=*=cpu*' shellcheck docker-compose

demo: $(INSTALLED)
	$(BIN)/egocast demo

# Most tests wait for processes to start, so two run at once, with a thread each.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

# Two Ray nodes, S3 and MLflow. Like many real ones, the nodes are offline.
test-cluster: $(INSTALLED) $(PROGRAMS)
	$(BIN)/egocast fetch pipeline
	tests/cluster/run

# Kept apart, since transformers would import torchcodec. That is lent PyAV's own FFmpeg.
$(RIVALS): | $(INSTALLED)
	$(BIN)/pip install --quiet --no-deps --target $@ decord==0.6.0 torchcodec==0.13.0
	find $(CURDIR)/.venv/lib -path '*/av.libs/lib[as][vw]*' | while read -r file; do \
		ln -s "$$file" $@/$$(basename "$$file" | sed -E 's/-[0-9a-f]+(\.so\.[0-9]+).*/\1/'); done

bench: $(INSTALLED) $(RIVALS)
	LD_LIBRARY_PATH=$(CURDIR)/$(RIVALS)$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH} \
		$(BIN)/python -m benchmarks.speed $(ROWS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lint-infra: $(INSTALLED) $(PROGRAMS)
	$(BIN)/python infra/check

docs: $(INSTALLED)
	$(BIN)/python docs/settings.py > docs/settings.md

# Pins whatever is installed. A local build tag, as in torch==2.13.0+cpu, is not on PyPI.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt
