"""Follow a kernel's entry point without running it. Start at paths.py."""
