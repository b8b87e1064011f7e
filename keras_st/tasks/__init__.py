"""The three tasks, and what they share: jobs, estimators, predictors and their files."""
