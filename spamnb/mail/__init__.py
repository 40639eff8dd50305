"""Read mailboxes and MIME, identify messages, and write the verdict header."""
