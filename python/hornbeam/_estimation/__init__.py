"""What the estimators and the command line both build on a Booster."""
