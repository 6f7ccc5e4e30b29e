# make screenshots draws screenshots/ from examples/. It needs no GPU.

.PHONY: screenshots
screenshots: all $(B)/tests/programs/screens/live_screen
	@scripts/install-packages screenshots
	/usr/bin/python3 scripts/screenshots.py $(B)

$(B)/tests/programs/screens/live_screen: %: %.o $(B)/libdstop.a
	$(LINK) -o $@ $^ $(LIBS)
