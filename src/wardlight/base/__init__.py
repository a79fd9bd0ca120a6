"""What every layer needs: errors, settings and progress."""
