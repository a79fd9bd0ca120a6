"""Coverage and false alarms where the truth is known. `make simulate` prints the full tables."""
