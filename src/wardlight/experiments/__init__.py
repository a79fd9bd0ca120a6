"""Questions that need fits of their own."""
