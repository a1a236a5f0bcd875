# Each target is a task of scripts/dev.py, which works without make too. ARGS is passed on to it.
# For dist and wheel, TARGET names what to build.
PYTHON ?= python3
TASKS := build setup demo test test-full test-sanitized fuzz simulator gpu-check bench bench-kernels bench-scaling \
  bench-operators bench-bfloat16 bench-diffusion bench-generation bench-llama-cpp bench-plugins bench-gpu-kernels \
  bench-limits bench-doctor bench-python bench-windows dist wheel version lint format

.PHONY: $(TASKS)
$(TASKS):
	@$(PYTHON) scripts/dev.py $@ $(if $(filter dist wheel,$@),$(TARGET)) $(ARGS)
