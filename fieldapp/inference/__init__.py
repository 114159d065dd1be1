"""Model packs, and the runtimes that run them."""
