"""The server's sockets."""

import errno
import ipaddress
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from mabsa_tf.errors import MabsaError


def is_loopback(host: str) -> bool:
    """Check whether only this machine can reach an address.

    Args:
        host: A name or an IP address.

    Returns:
        Whether it is a loopback address.
    """
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def open_listeners(host: str, port: int) -> Iterator[list[socket.socket]]:
    """Listen on every address of a host. Uvicorn would log a failure and exit the process, with code 3.

    Args:
        host: A name or an IP address.
        port: The TCP port.

    Yields:
        The sockets. A busy port or an unusable `host` raises MabsaError.
    """

    def make_error(reason: str) -> MabsaError:
        return MabsaError(f"Cannot listen on {host} port {port}: {reason}. Set `port` (--port) or `host` (--host).")

    try:
        addresses = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    except OSError, UnicodeError:
        raise make_error("the host name is unknown") from None
    with ExitStack() as stack:
        listeners = []
        for family, *_, address in dict.fromkeys(addresses):
            try:
                listeners.append(stack.enter_context(socket.create_server(address, family=family)))
            except OSError as error:
                if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):  # as ::1 gives without IPv6
                    raise make_error(os.strerror(error.errno or 0).lower()) from None
            else:
                # Connections inherit it. asyncio sets it only on the sockets that it creates.
                listeners[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not listeners:
            raise make_error("this machine does not have that address")
        yield listeners
