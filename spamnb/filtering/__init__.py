"""SpamFilter: the training policy, thresholds and explanations."""
