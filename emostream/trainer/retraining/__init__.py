"""The scheduled cycle: gather, retrain, compare, report, and promote only a better model."""
