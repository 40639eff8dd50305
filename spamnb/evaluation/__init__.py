"""Online evaluation: replay labelled mail, measure the verdicts, and report them."""
