"""The ledger of learned messages."""
