# NVTX_FLAGS finds <nvtx3/nvToolsExt.h> for test programs. dstop itself needs no NVTX headers, so
# the search runs only when a recipe uses the flags, and then once.

NVTX_FOLDER = $(or $(shell scripts/find-nvtx $(B)/nvtx),$(error no NVTX headers))
NVTX_FLAGS = $(eval NVTX_FLAGS := -isystem $(NVTX_FOLDER))$(NVTX_FLAGS)
TIDY_FLAGS += $(NVTX_FLAGS)
