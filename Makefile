# Each target is a task of scripts/dev.py, which works without make too. ARGS is passed on to it.
PYTHON ?= python3
TASKS := build setup demo test test-full bench wheel lint format

.PHONY: $(TASKS)
$(TASKS):
	@$(PYTHON) scripts/dev.py $@ $(ARGS)
