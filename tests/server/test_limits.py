import resource
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Barrier

from tests.server.wire import OK, PING, connect, exchange, reply_on, request, started
from tests.servers import SPAM


def test_each_limit_refuses_one_client_and_serves_the_next(db):
    limits = {"SERVER_MESSAGE_BYTES": 50_000, "SERVER_IDLE_SECONDS": 1}
    bomb = zlib.compress(bytes(50_001))
    cases = {
        request(body=bytes(50_001))[:100]: b"65 the message exceeds",
        b"CHECK SPAMC/1.0\r\n\r\n" + bytes(50_001): b"65 the message exceeds",
        request("CHECK", bomb, "Compress: zlib"): b"65 the message exceeds",
        b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 65: b"76 there are more than",
        b"CHECK SPAMC/1.5\r\nA: " + b"b" * 20_000: b"76 the headers exceed",
        request()[:-1]: b"75 the request timed out",
    }
    with started(db, limits=limits) as server:
        for data, error in cases.items():
            offender = connect(server.path, data)
            assert exchange(server.path, request(body=bytes(50_000))).startswith(OK)
            assert reply_on(offender).startswith(b"SPAMD/1.0 " + error)


def test_refused_clients_do_not_use_up_the_connections(db):
    with started(db, limits={"SERVER_CONNECTIONS": 2}) as server, ExitStack() as stack:
        exchange(server.path, PING)
        slow = [connect(server.path, request()[:-1]) for _ in range(2)]
        for _ in range(2):
            refused = stack.enter_context(connect(server.path))
            assert refused.recv(100) == b"SPAMD/1.0 75 too many connections\r\n"
        for client in slow:
            client.sendall(SPAM[-1:])
            assert reply_on(client).startswith(OK)
        assert exchange(server.path, request()).startswith(OK)


def test_a_low_limit_on_open_files_still_gives_an_error(db):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (60, 60))

    with started(db, preexec_fn=few_files) as server, ExitStack() as stack:
        clients = [stack.enter_context(connect(server.path)) for _ in range(80)]
        assert b"too many connections" in clients[-1].recv(100)


def test_200_clients_at_once_with_learning(db):
    everyone = Barrier(200)

    def client(n):
        lesson = request("TELL", b"\nword%d" % n, "Message-class: ham", "Set: local")
        with connect(server.path) as connection:
            everyone.wait()
            connection.sendall(request("PROCESS", SPAM + b"%d" % n) if n % 10 else lesson)
            return reply_on(connection)

    with started(db, workers=2) as server, ThreadPoolExecutor(200) as pool:
        for n, reply in enumerate(pool.map(client, range(200))):
            assert reply.startswith(OK)
            assert reply.endswith(b"\n%d" % n if n % 10 else b"DidSet: local\r\n\r\n")


def test_large_mail_is_refused_when_memory_is_short_but_small_mail_is_not(db):
    with started(db, limits={"SERVER_BUFFERED_BYTES": 1}) as server:
        assert b"75 too much mail" in exchange(server.path, request(body=bytes(1 << 20)))
        assert exchange(server.path, request()).startswith(OK)


def test_a_client_that_does_not_read_holds_up_nobody(server):
    mail = SPAM + b"padding\n" * 60_000
    slow = connect(server.path, request("PROCESS", mail))
    assert exchange(server.path, request()).startswith(OK)
    assert reply_on(slow).endswith(mail.partition(b"\n\n")[2])


def test_verdicts_go_on_while_a_lesson_waits_for_the_model(server):
    exchange(server.path, PING)
    with closing(sqlite3.connect(server.db)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        teacher = connect(server.path, request("TELL", b"\nhi", "Message-class: ham", "Set: local"))
        assert all(exchange(server.path, request()).startswith(OK) for _ in range(20))
    assert b"DidSet" in reply_on(teacher)
