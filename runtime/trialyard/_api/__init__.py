"""The Python front end: `Orchestrator`, and its blocking twins."""
