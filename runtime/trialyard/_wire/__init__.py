"""Generated from proto/trialyard/_wire by `make wire`."""
