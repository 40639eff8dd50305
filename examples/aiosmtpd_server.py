"""An SMTP server on loopback that marks each message and delivers it into a Maildir.

python examples/aiosmtpd_server.py MODEL MAILDIR PORT
"""

import asyncio
import sys
from mailbox import Maildir

from aiosmtpd.smtp import SMTP, Envelope, Session

from spamnb import SpamFilter
from spamnb.errors import SpamnbError
from spamnb.mail.marking import mark, summary


class Delivery:
    def __init__(self, spam_filter: SpamFilter, inbox: Maildir) -> None:
        self._filter = spam_filter
        self._inbox = inbox
        self._junk = inbox.add_folder("Junk")

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        message = (envelope.original_content or b"").replace(b"\r\n", b"\n")
        try:
            verdict = await self._filter.classify_async(message)
            said = summary(verdict.label, verdict.probability, verdict.reason)
            marked = mark(message, said, verdict.points)
            folder = self._junk if verdict.label == "spam" else self._inbox
            await asyncio.to_thread(folder.add, marked)
        except SpamnbError, OSError:
            # aiosmtpd would answer 500, and the sender would bounce the mail.
            return "451 4.3.0 Try again later"
        return "250 OK"


async def serve(model: str, maildir: str, port: str) -> None:
    with SpamFilter(model) as spam_filter:
        delivery = Delivery(spam_filter, Maildir(maildir))
        server = await asyncio.get_running_loop().create_server(
            lambda: SMTP(delivery, hostname="localhost"), "127.0.0.1", int(port)
        )
        print(f"listening on 127.0.0.1:{port}", flush=True)
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
