"""Our trials, seen as Gymnasium, PettingZoo or TRL objects."""
