"""The resident server, which speaks the spamd protocol, and its small client."""
