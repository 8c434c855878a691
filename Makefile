# `make run` trains a keeper and compares it with fixed rules, and `make test` runs the tests.
# Each target installs what it needs in .venv.
PYTHON ?= python3
PIP = .venv/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# GEM pins old versions of packages that we use too. The games that we test run without them.
GEM = gem-llm==0.1.0

.PHONY: run quick test lowest lint docs reference benchmarks

run: .venv/base.done
	.venv/bin/jc-envs train keeper JointCore-Stream-v0 --capacity 0.15 --out runs/keeper.zip
	.venv/bin/jc-envs compare JointCore-Stream-v0 --capacity 0.15 --seeds 1 \
		-p trained=keep:runs/keeper.zip -p keep:fifo -p keep:novel -p keep:first-person -p keep:oracle

test: .venv/dev.done
	.venv/bin/pytest -n 2 --dist loadfile $(ARGS)

quick: .venv/lint.done
	.venv/bin/pytest -n 2 --dist loadfile -m 'not slow' $(ARGS)

# The tests, with each dependency at its declared lower bound. That torch is a download of 3 GB.
lowest: .venv/base.done
	$(PIP) uv
	.venv/bin/uv venv --clear .venv/lowest
	.venv/bin/uv pip install -p .venv/lowest --resolution lowest-direct -e '.[all]'
	.venv/bin/uv pip install -p .venv/lowest -e '.[dev]'
	.venv/bin/uv pip install -p .venv/lowest --no-deps $(GEM)
	.venv/lowest/bin/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/lint.done
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy -p jc_envs

docs: .venv/docs.done
	.venv/bin/mkdocs build --strict

reference: .venv/base.done
	.venv/bin/python docs/write_reference.py

benchmarks: .venv/dev.done
	.venv/bin/python -m benchmarks $(ARGS)

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/base.done: pyproject.toml constraints.txt | .venv/bin/python
	$(PIP) -e .
	touch $@

.venv/docs.done: pyproject.toml constraints.txt | .venv/bin/python
	$(PIP) -e '.[docs]'
	touch $@ .venv/base.done

# torch goes first and by its version, so that pip takes a CPU build where one is on offer.
.venv/lint.done: pyproject.toml constraints.txt | .venv/bin/python
	$(PIP) $$(grep '^torch==' constraints.txt)
	$(PIP) -e '.[rl,hf,trl,openenv,webshop,scienceworld,ray,evidence,mem0,langgraph,tensorboard,dev]'
	touch $@ .venv/base.done .venv/docs.done

# The original ALFWorld compiles a planner for minutes. It has no types, so lint need not wait.
.venv/dev.done: .venv/lint.done
	$(PIP) $$(grep '^alfworld==' constraints.txt)
	$(PIP) --no-deps $(GEM)
	touch $@
