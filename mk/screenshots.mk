# make screenshots draws screenshots/ from examples/. It needs no GPU.

.PHONY: screenshots
screenshots: all
	@scripts/install-packages screenshots
	/usr/bin/python3 scripts/screenshots.py $(B)/dstop
