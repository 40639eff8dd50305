"""Every limit on input, with its reason."""

# The longest message that is held in memory. Mail servers refuse at 10 to 150 MB.
MESSAGE_BYTES = 256 << 20
