import os

# Host arrays go to a GPU where there is one. The tests that want it ask for it.
os.environ.setdefault("LANEWISE_DEVICE", "cpu")
os.environ["LANEWISE_CACHE_DIR"] = "off"
