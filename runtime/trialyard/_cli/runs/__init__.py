"""What `trialyard run` and `trialyard tournament` share: flags, progress and reports."""
