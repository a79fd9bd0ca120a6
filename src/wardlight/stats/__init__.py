"""Statistics on plain arrays: resampling, metrics, intervals and tests."""
