"""Turn a message or a text into a sparse vector."""
