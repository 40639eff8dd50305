"""The main limits on input, with their reasons. docs/limits.md lists them for users.

Past the limits on what is read of a message, the start and the end are read and the middle
is skipped, so that size is no way around the filter.

Those that are Final are built into the compiled reader, so compile again after changing one.
"""

from typing import Final

# The longest message that is held in memory. Mail servers refuse at 10 to 150 MB.
MESSAGE_BYTES = 256 << 20

# Past this, a header block is searched only for the sender, subject and MIME fields.
# Postfix cuts a single header at 100 KB; a block with ARC and vendor headers is about 20 KB.
HEADER_BYTES: Final = 128 << 10

# Lines that look like a MIME boundary, from each end of a message.
BOUNDARY_LINES: Final = 5000

# The same where a message is taken apart and not judged, as for `--attached`.
EXTRACTED_LINES: Final = 200_000

# Attached messages that are opened, however they are nested. Others are read as plain text.
ATTACHED_MESSAGES: Final = 400

# SpamAssassin's reports around one message that are taken off. Each server on the way may add one.
NESTED_REPORTS: Final = 4

# Parts with content that are read. A long digest has about 100.
PARTS: Final = 400

# Subject and Content-* fields that are read of a part whose fields are longer than its share of
# MARKUP_CHARS. Each is cut to that share, which is at least 200.
PART_FIELDS: Final = 10

# Characters of decoded text and HTML that a message's parts share. Webmail clips at 100 KB.
MARKUP_CHARS: Final = 2 << 20

# Elements open at once in HTML. Past this, all are taken as closed. Chromium nests no deeper.
HTML_DEPTH: Final = 512

# URLs kept from one HTML part: this many of its links, of its text and of its images.
HTML_URLS: Final = 200

# Encoded bytes of a part that are decoded, for each character in its share of MARKUP_CHARS.
# Quoted-printable takes nine for a Chinese character.
ENCODED_FACTOR: Final = 9

# Runs of base64 in one part, each ended by padding. Some programs pad every line.
BASE64_RUNS: Final = 100_000

# Encoded bytes at the start of an attachment that tell what it is. No more of an image is read.
SNIFFED_BYTES: Final = 400

# Encoded or signed messages inside each other, and the parts read from each end of one.
# Those in a message of many parts get fewer.
ENCODED_DEPTH: Final = 3
ENCLOSED_PARTS: Final = 20

# Pieces of the content in an S/MIME signature. Signers write 1,000 bytes or more in each.
SIGNED_PIECES: Final = 20_000

# Streams of a PDF that are looked at, and the bytes unpacked from its pages, and again from its
# packed objects. A page of text takes about 10 KB, and what a spammer has to say is on the first.
PDF_STREAMS: Final = 2000
PDF_STREAM_BYTES: Final = 256 << 10

# Bytes of a text without a known charset that the detector sees, from its first one past ASCII.
CHARSET_SAMPLE_BYTES: Final = 1024

# Characters of one part's visible text that become features: two thirds from its start, the rest
# from its end. Twice as many rank mail no better.
TEXT_CHARS: Final = 2700

# Different words that are read from between those ends, in mail. Padding that repeats itself uses
# up none. More would let long padding drown the rest.
MIDDLE_WORDS: Final = 1000

# This many times TEXT_CHARS are searched for those words, or for text where the ends are blank.
SEARCH_FACTOR: Final = 200

# Past this many parts, they share the characters that this many would get.
FULL_PARTS: Final = 20

# Header fields whose encoded words are decoded. Each may need the detector of charsets.
ENCODED_HEADERS: Final = 100

# Characters that become features: of one header, file name or HTML part's hidden text, and of one
# HTML part's source.
HEADER_CHARS: Final = 300
TAG_CHARS: Final = 900

# Layers of encoding that are taken off a link inside a link. Each gateway or tracker adds one.
LINK_DEPTH: Final = 8

# Hosts of one message's links that become features. A newsletter has about ten.
LINK_HOSTS: Final = 30

# Messages taught alone that one owner's model remembers. Past this the oldest go, though those that
# corrected a verdict may fill half of it. A process keeps about 3 KB for each such one.
CORRECTIONS = 5000

# Lessons that the shared model has from its users' agreement, each of which stands for a campaign.
# Past this the oldest go. They take as much memory as corrections, and are not counted among them.
AGREED_LESSONS = 2000

# Kinds of good mail that one owner's model shields from imitations. Past this the oldest go.
ORIGINALS = 500

# The largest `--shared-after`. A lesson may have to find that many votes.
AGREEING_USERS = 1000

# How long a locked model is waited for. Dovecot gives a filter 10 seconds in all.
READ_WAIT_SECONDS = 3
WRITE_WAIT_SECONDS = 60

# The largest model that a read-only account copies, to read it after a learner was killed in
# mid-commit. Each `spamnb filter` makes its own copy until the model is repaired.
RECOVERED_COPY_BYTES = 1 << 30

# PostgreSQL may be silent for READ_WAIT_SECONDS. One statement of a writer may take this long while
# the server shows that it is at work, since a migration copies a whole table in one.
STATEMENT_SECONDS = 600

# One line from an IMAP server. The longest lists a folder, with up to 11 bytes for each message.
IMAP_LINE_BYTES = 64 << 20

# The server. Past any of these, the client gets a protocol error.
SERVER_MESSAGE_BYTES = 128 << 20  # also after decompression
SERVER_HEADER_BYTES = 16 << 10  # of a request; spamc sends about 100
SERVER_HEADERS = 64
SERVER_IDLE_SECONDS = 30
SERVER_REQUEST_SECONDS = 300  # so that a trickle cannot hold a connection for ever
SERVER_CONNECTIONS = 1000  # for each worker
SERVER_BUFFERED_BYTES = 512 << 20  # for each worker

# The milter shares the server's limits on a message, on connections and on buffered bytes.
# It hears nothing while a client uploads a message, however slowly. Sendmail waits an hour a block.
MILTER_IDLE_SECONDS = 2 * 3600
MILTER_PACKET_BYTES = 2 << 20  # a header or a piece of the body; Postfix sends at most 64 KB
MILTER_RECIPIENTS = 10_000  # Postfix takes 1,000
# Each costs Postfix a pass over the header to remove. Mail with more is deferred.
MILTER_FORGED_HEADERS = 1000
MILTER_WAITING_SENT = 1000  # own messages that wait for a locked model, for each worker
MILTER_STOP_SECONDS = 2  # for a message under way, and again for what own mail has yet to teach

# One value in the log, once it is escaped. Message-IDs seldom pass 100, and a whole line must fit
# in the 4,096 bytes that a pipe keeps together.
LOG_FIELD_CHARS = 200

# A connection for metrics is closed when this many newer ones have come.
METRICS_CONNECTIONS = 32

# Personal counts that one process keeps in memory. Past this, those used longest ago are dropped,
# and read again when they are needed. A user with 200 messages takes about 0.25 MB.
PERSONAL_CACHE_BYTES = 320 << 20
