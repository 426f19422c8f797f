"""What every layer uses: errors, settings, threads and redaction."""
