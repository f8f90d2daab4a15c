import socket
from urllib.parse import urlsplit

import pytest

from tests.inference.servers import completion, scripted_server

BODY = b'{"prompt": "x"}'


@pytest.mark.parametrize("sent", [0, 5, len(BODY)])
def test_the_scripted_server_sees_a_request_only_if_all_of_it_arrives(sent):
    head = b"POST /v1/completions HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(BODY)
    with (
        scripted_server(lambda _: completion("1")) as (address, requests),
        socket.create_connection(("127.0.0.1", urlsplit(address).port)) as client,
    ):
        client.sendall(head + BODY[:sent])
        client.shutdown(socket.SHUT_WR)
        with client.makefile("rb") as response:
            answered = bool(response.read())
    whole = sent == len(BODY)
    assert answered == whole
    assert [request.json for request in requests] == [{"prompt": "x"}] * whole
