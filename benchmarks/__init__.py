import os

# A compile that is timed must really happen.
os.environ.setdefault("LANEWISE_CACHE_DIR", "off")
